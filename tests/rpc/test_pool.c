/* SPDX-License-Identifier: BSD-3-Clause */
/* Pools of registered buffers. */
#include "pair.h"

static void
keep(void *arg, struct o2_buf *buf)
{
	*(struct o2_buf **)arg = buf;
}

static void
test_waiters_get_buffers_in_their_order(void **state __rte_unused)
{
	struct o2_buf *got[5] = {0};
	struct o2_buf_waiter waiters[RTE_DIM(got)];
	struct o2_buf_pool *pool;

	assert_int_equal(o2_buf_pool_create(pair.server.port, 100, 2, 0, &pool, NULL), 0);
	for (unsigned int i = 0; i < RTE_DIM(got); i++)
		o2_buf_wait(pool, &waiters[i], keep, &got[i]);
	assert_true(got[0] != NULL && got[1] != NULL && got[2] == NULL);
	assert_null(o2_buf_get(pool));
	assert_int_equal(o2_buf_cancel(pool, &waiters[1]), -ENOENT);
	assert_int_equal(o2_buf_cancel(pool, &waiters[2]), 0);
	assert_int_equal(o2_buf_put(got[1]), 0);
	assert_true(got[2] == NULL && got[3] == got[1] && got[4] == NULL);
	assert_int_equal(o2_buf_put(got[0]), 0);
	assert_int_equal(o2_buf_put(got[4]), 0);
	assert_int_equal(o2_buf_put(got[4]), -EALREADY);
	assert_int_equal(o2_buf_pool_available(pool), 1);

	struct o2_buf *buf = o2_buf_get(pool);

	assert_true(buf == got[0] && buf->size == 100 && buf->addr == o2_mem_addr(buf->mem));
	assert_ptr_equal(got[3]->addr, RTE_PTR_ADD(buf->addr, 128));
	o2_buf_pool_free(pool);
}

static void
give_back(void *arg, struct o2_buf *buf)
{
	++*(unsigned int *)arg;
	o2_buf_put(buf);
}

static void
test_a_long_line_needs_no_deep_stack(void **state __rte_unused)
{
	static struct o2_buf_waiter waiters[500000];
	struct o2_buf_pool *pool;
	unsigned int served = 0;

	assert_int_equal(o2_buf_pool_create(pair.server.port, 0, 1, 0, &pool, NULL), -EINVAL);
	assert_int_equal(o2_buf_pool_create(pair.server.port, SIZE_MAX / 2, 3, 0, &pool, NULL),
	                 -EINVAL);
	assert_int_equal(o2_buf_pool_create(pair.server.port, 1, 1, 0, &pool, NULL), 0);

	struct o2_buf *buf = o2_buf_get(pool);

	for (unsigned int i = 0; i < RTE_DIM(waiters); i++)
		o2_buf_wait(pool, &waiters[i], give_back, &served);
	o2_buf_put(buf);
	assert_int_equal(served, RTE_DIM(waiters));
}

int
test_pool(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(test_waiters_get_buffers_in_their_order),
		PAIR_TEST(test_a_long_line_needs_no_deep_stack),
	};

	return cmocka_run_group_tests_name("pool", tests, NULL, NULL);
}
