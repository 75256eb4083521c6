/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs driver on a device that gives less than asked, or misbehaves. */
#include <rdma/rdma_cma.h>
#include <rte_common.h>

#include "contract.h"
#include "stingy.h"
#include "verbs/verbs.h"

static struct ibv_context_ops real_ops;

static int
restore(void **state)
{
	stingy = (struct stingy){0};
	if (fix.a != NULL && real_ops.poll_cq != NULL)
		((struct verbs_dev *)fix.a->dev)->context->ops = real_ops;
	real_ops.poll_cq = NULL;
	fix.shared = false;
	return tear_down(state);
}

/* Posting and polling are inline calls through this table. */
static struct ibv_context_ops *
tamper_with_a(void)
{
	struct ibv_context_ops *ops = &((struct verbs_dev *)fix.a->dev)->context->ops;

	real_ops = *ops;
	return ops;
}

static void
send_burst(struct link *from, struct link *to, uint32_t count, uint32_t length)
{
	uint8_t data[FAB_MESSAGE_MAX];

	for (uint32_t i = 0; i < count; i++) {
		fill(data, length, i);
		assert_true(link_try_send(from, data, length));
	}
	link_flush(from);
	for (uint32_t i = 0; i < count; i++)
		expect_filled(to, length, i);
	link_settle(from);
}

static void
test_f41_less_inline_data_or_none(void **state __rte_unused)
{
	static const uint32_t limits[] = {128, 70, 0};

	for (size_t i = 0; i < RTE_DIM(limits); i++) {
		stingy = (struct stingy){.limits_inline = true, .max_inline = limits[i]};
		link_pair(fix.a, 12, RECEIVES, &fix.ab, &fix.ba);
		assert_true(verbs_qp_of(fix.ab->qp)->inline_max <= limits[i]);
		for (uint32_t length = 8; length < 200; length += 28)
			send_burst(fix.ab, fix.ba, 12, length);
	}
}

static void
test_f41_fewer_requests_than_asked(void **state)
{
	struct link *link;

	stingy.max_qp_wr = RECEIVES;
	connected(state);
	send_burst(fix.ab, fix.ba, RECEIVES, 8);
	link = link_resolve(fix.a, fix.b->addr);
	assert_int_equal(link_create_qp(link, SENDS, RECEIVES + 1), -ENOMEM);
}

static void
test_f03_f41_a_smaller_qp_may_work(void **state __rte_unused)
{
	static const int errors[][2] = {{ENOMEM, -ENOMEM}, {EINVAL, -ENOMEM}, {EPERM, -EPERM}};
	struct link *link = link_resolve(fix.a, fix.b->addr);

	for (size_t i = 0; i < RTE_DIM(errors); i++) {
		stingy = (struct stingy){.max_receives = 8, .qp_errno = errors[i][0]};
		assert_int_equal(link_create_qp(link, SENDS, 9), errors[i][1]);
	}
	link_equip(link, SENDS, 8);
}

static void
test_f26_small_cqs_are_added_as_needed(void **state)
{
	struct link *outs[6], *ins[6];
	const struct verbs_cq *cq;

	stingy.max_cqe = 63;
	opened(state);
	cq = verbs_cq_of(fix.a->cq);
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < RTE_DIM(outs); i++)
			link_pair(fix.a, SENDS, RECEIVES, &outs[i], &ins[i]);
		for (size_t i = 0; i < RTE_DIM(outs); i++) {
			assert_works(outs[i], ins[i]);
			link_close(outs[i]);
			link_close(ins[i]);
		}
		assert_int_equal(cq->hw_cq_count, RTE_DIM(outs));
	}
	assert_int_equal(link_create_qp(link_resolve(fix.a, fix.b->addr), 60, 60), -ENOMEM);
}

static void
test_f32_region_larger_than_the_device_takes(void **state)
{
	struct o2_error error;
	struct fab_mr *mr;

	stingy.max_mr_size = MIB;
	opened(state);
	assert_int_equal(fix.a->ops->mr_create(fix.a->dev, NULL, MIB + 1, 0, &mr, &error), -E2BIG);
	assert_contains(error.text, "1048576");
	fix.source = end_alloc(fix.a, MIB, 0);
}

static unsigned int doorbells, requests, signalled;

static int
counting_post(struct ibv_qp *qp, struct ibv_send_wr *chain, struct ibv_send_wr **bad)
{
	doorbells++;
	for (const struct ibv_send_wr *wr = chain; wr != NULL; wr = wr->next) {
		requests++;
		signalled += (wr->send_flags & IBV_SEND_SIGNALED) != 0;
		assert_true(wr->send_flags & IBV_SEND_INLINE);
	}
	return real_ops.post_send(qp, chain, bad);
}

static void
test_a_burst_is_one_doorbell_and_one_completion(void **state __rte_unused)
{
	tamper_with_a()->post_send = counting_post;
	send_burst(fix.ab, fix.ba, RECEIVES, 128);
	assert_int_equal(requests, RECEIVES);
	assert_int_equal(doorbells, 1);
	assert_int_equal(signalled, 1);
}

static int
failing_post(struct ibv_qp *qp __rte_unused, struct ibv_send_wr *chain, struct ibv_send_wr **bad)
{
	*bad = chain;
	return EINVAL;
}

static void
test_f28_failed_post_fails_the_qp(void **state __rte_unused)
{
	struct ibv_context_ops *ops = tamper_with_a();

	ops->post_send = failing_post;
	send_filled(fix.ab, FAB_MESSAGE_MAX, 1);
	END_WAIT(fix.a, fix.ab->error != 0);
	assert_int_equal(fix.ab->error, -EINVAL);
	assert_false(link_try_send(fix.ab, "", 1));
	link_close(fix.ab);
	assert_int_equal(verbs_cq_of(fix.a->cq)->free_buffer_count, SENDS);
}

/* Each real completion comes with a repeat, one for an unknown QP, and one from an older QP. */
static int
noisy_poll(struct ibv_cq *cq, int count, struct ibv_wc *wcs)
{
	if (count < 4 || real_ops.poll_cq(cq, 1, wcs) == 0)
		return 0;
	wcs[1] = wcs[2] = wcs[3] = wcs[0];
	wcs[0].wr_id ^= UINT64_C(1) << 40;
	wcs[1].qp_num += 1000;
	return 4;
}

static void
test_f28_stray_completions_are_counted_and_dropped(void **state __rte_unused)
{
	tamper_with_a()->poll_cq = noisy_poll;
	assert_works(fix.ab, fix.ba);
	assert_int_equal(fix.ab->arrived, 1);
	assert_int_equal(fix.a->cq->stray, 2 * 3);
}

static int
failing_poll(struct ibv_cq *cq __rte_unused, int count __rte_unused,
             struct ibv_wc *wcs __rte_unused)
{
	return -1;
}

static void
test_f28_poll_error_is_reported(void **state __rte_unused)
{
	struct fab_wc wc;

	tamper_with_a()->poll_cq = failing_poll;
	assert_int_equal(fix.a->burst->cq_poll(fix.a->cq, &wc, 1), -EIO);
}

/* A held message and a region stay valid throughout, and every shared buffer serves again. */
static void
test_f38_suspend_and_resume(void **state)
{
	struct fab_wc held;
	struct fab_key key;

	fix.shared = true;
	with_memory(state);
	send_filled(fix.ab, 100, 1);
	held = link_receive(fix.ba);
	link_bind(fix.ba, fix.sink, fix.sink->addr, 8);
	link_destroy(fix.ba);
	link_close(fix.ab);

	fix.b->ops->suspend(fix.b->dev);
	assert_filled(held.buffer, 100, 1);
	link_release(fix.ba, &held);
	link_close(fix.ba);
	fix.b->link_up = false;
	strcpy(fix.b->dev->name, "former");
	assert_int_equal(fix.b->ops->resume(fix.b->dev), 0);
	assert_string_not_equal(fix.b->dev->name, "former");
	END_WAIT(fix.b, fix.b->link_up);

	link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
	for (int i = 0; i < WINDOWS; i++)
		key = link_bind(fix.ba, fix.sink, fix.sink->addr, 100);
	link_settle(fix.ba);
	fill(fix.source->addr, 100, 2);
	link_write(fix.ab, fix.source, fix.source->addr, 100, key.addr, key.rkey);
	for (int i = 0; i < SHARED_RECEIVES; i++)
		send_filled(fix.ab, 8, i);
	END_WAIT(fix.b, fix.ba->arrived == SHARED_RECEIVES);
	assert_filled(fix.sink->addr, 100, 2);
}

static void
test_a_wildcard_holder_of_one_low_port_leaves_the_others(void **state)
{
	struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(1023)};
	struct rdma_cm_id *holder;

	assert_int_equal(rdma_create_id(NULL, &holder, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_bind_addr(holder, (struct sockaddr *)&any), 0);
	connected(state);
	rdma_destroy_id(holder);
	assert_int_equal(fix.ba->events[FAB_EV_REQUEST].port, 1022);
}

#define STINGY_CASE(test, set_up) cmocka_unit_test_setup_teardown(test, set_up, restore)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		STINGY_CASE(test_f41_less_inline_data_or_none, opened),
		STINGY_CASE(test_f41_fewer_requests_than_asked, NULL),
		STINGY_CASE(test_f03_f41_a_smaller_qp_may_work, opened),
		STINGY_CASE(test_f26_small_cqs_are_added_as_needed, NULL),
		STINGY_CASE(test_f32_region_larger_than_the_device_takes, NULL),
		STINGY_CASE(test_a_burst_is_one_doorbell_and_one_completion, connected),
		STINGY_CASE(test_f28_failed_post_fails_the_qp, connected),
		STINGY_CASE(test_f28_stray_completions_are_counted_and_dropped, connected),
		STINGY_CASE(test_f28_poll_error_is_reported, connected),
		STINGY_CASE(test_f38_suspend_and_resume, NULL),
		STINGY_CASE(test_a_wildcard_holder_of_one_low_port_leaves_the_others, NULL),
	};

	use_test_addresses("verbs");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
