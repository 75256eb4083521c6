/* SPDX-License-Identifier: BSD-3-Clause */
/* What only the mlx5 data path can get wrong, beyond the driver contract. Runs on the model. */
#include <stdio.h>
#include <stdlib.h>

#include "driver/contract.h"
#include "mlx5-model/control.h"
#include "mlx5/mlx5.h"

#define THREAD_DOMAINS_MAX 1024

static const struct mlx5_send_queue *
send_queue_of(const struct link *link)
{
	return &mlx5_qp_of(link->qp)->sq;
}

static void
test_auto_picks_mlx5_with_blueflame(void **state)
{
	(void)state;
	assert_string_equal(fab_driver_find("auto", fix.a->addr)->name, "mlx5");
	assert_int_equal(send_queue_of(fix.ab)->blueflame_max, MLX5_WQE_MAX);
}

/* WQEs of one to four blocks drift, so that each kind straddles the queue's end at each place. */
static void
test_every_kind_of_wqe_wraps(void **state)
{
	uint8_t *sink = fix.sink->addr;

	(void)state;
	for (uint32_t round = 0; round < 700; round++) {
		uint32_t length = 1 + round * 37 % MLX5_INLINE_MAX;
		struct fab_key key = link_bind(fix.ba, fix.sink, sink, length);

		send_filled(fix.ba, length, round);
		expect_filled(fix.ab, length, round);
		fill(fix.source->addr, length, ~round);
		link_write(fix.ab, fix.source, fix.source->addr, length, key.addr, key.rkey);
		link_settle(fix.ab);
		assert_filled(sink, length, ~round);
		link_revoke(fix.ba, &key);
		link_settle(fix.ba);
	}
}

/* The send, receive and completion counters all pass 65,536. */
static void
test_counters_wrap(void **state)
{
	uint64_t message[8] = {0}, expected = 0;

	(void)state;
	while (expected < 70000) {
		for (int i = 0; i < RECEIVES; i++, message[0]++)
			assert_true(link_try_send(fix.ab, message, sizeof(message)));
		link_flush(fix.ab);
		for (int i = 0; i < RECEIVES; i++, expected++) {
			struct fab_wc wc = link_receive(fix.ba);

			assert_memory_equal(wc.buffer, &expected, sizeof(expected));
			link_release(fix.ba, &wc);
		}
		link_settle(fix.ab);
	}
}

/* Nothing polls between the old QP's flushes and the new QP's start. */
static void
test_stale_cqes_do_not_reach_a_qp_with_the_same_number(void **state)
{
	struct link *old = fix.ab, *heir = link_resolve(fix.a, fix.b->addr);
	uint32_t number = verbs_qp_of(old->qp)->number;
	struct end *end = fix.a;

	(void)state;
	end->ops->disconnect(old->ep);
	assert_true(link_try_send(old, "", 1));
	link_flush(old);
	end->burst->qp_detach(old->qp);
	end->ops->qp_destroy(old->qp);
	link_equip(heir, SENDS, RECEIVES);
	assert_int_equal(verbs_qp_of(heir->qp)->number, number);

	END_WAIT(end, end->burst->qp_reclaim(old->qp));
	assert_int_equal(heir->error, 0);
	end->ops->ep_destroy(old->ep);
	end->ops->qp_free(old->qp);
	*old = (struct link){0};
}

static void
test_f41_works_without_a_register_of_its_own(void **state)
{
	const struct fab_cq_conf conf = {.shared_receives = fix.shared ? SHARED_RECEIVES : 0};
	struct ibv_context *context = ((struct verbs_dev *)fix.a->dev)->context;
	struct ibv_td *taken[THREAD_DOMAINS_MAX];
	struct link *links[8][2];
	unsigned int count = 0;

	(void)state;
	fix.a->ops->cq_destroy(fix.a->cq);
	while ((taken[count] = ibv_alloc_td(context, &(struct ibv_td_init_attr){0})) != NULL)
		assert_true(++count < THREAD_DOMAINS_MAX);
	assert_int_equal(fix.a->ops->cq_create(fix.a->dev, &conf, &fix.a->cq, NULL), 0);
	while (count > 0)
		ibv_dealloc_td(taken[--count]);

	for (size_t i = 0; i < RTE_DIM(links); i++)
		link_pair(fix.a, SENDS, RECEIVES, &links[i][0], &links[i][1]);
	for (size_t i = 0; i < 3 * RTE_DIM(links); i++) {
		assert_int_equal(send_queue_of(links[i % RTE_DIM(links)][0])->blueflame_max, 0);
		assert_works(links[i % RTE_DIM(links)][0], links[i % RTE_DIM(links)][1]);
	}
}

static void
test_f41_auto_takes_verbs_for_an_unknown_wqe_layout(void **state)
{
	const struct fab_driver *driver;

	(void)state;
	setenv("MLX5_QP_SIGNATURE", "1", 1);
	driver = fab_driver_find("auto", fix.a->addr);
	unsetenv("MLX5_QP_SIGNATURE");
	assert_string_equal(driver->name, "verbs");
}

/* DPDK's own mlx5 driver sets this variable if built for 128-byte cache lines, as on arm64. */
static void
test_runs_where_dpdk_asks_for_128_byte_cqes(void **state)
{
	setenv("MLX5_CQE_SIZE", "128", 1);
	assert_string_equal(fab_driver_find("auto", fix.specs[0].addr)->name, "mlx5");
	connected(state);
	unsetenv("MLX5_CQE_SIZE");
	/* With 128-byte CQEs, the card would put up to 64 bytes of a message in the CQE. */
	for (uint32_t length = 1; length <= 80; length++) {
		send_filled(fix.ab, length, length);
		expect_filled(fix.ba, length, length);
	}
	link_settle(fix.ab);
}

/* Waits for the connection to fail and closes it, which is when the driver logs the cause. */
static void
expect_logged(struct link *link, const char *work, enum ibv_wc_status status, uint8_t syndrome)
{
	char log[1024] = "", vendor[32];
	FILE *stream = fmemopen(log, sizeof(log) - 1, "w");

	END_WAIT(link->end, link->error != 0);
	rte_openlog_stream(stream);
	link_close(link);
	rte_openlog_stream(NULL);
	fclose(stream);
	snprintf(vendor, sizeof(vendor), "%#x", MLX5_MODEL_VENDOR_SYNDROME(syndrome));
	assert_contains(log, work);
	assert_contains(log, ibv_wc_status_str(status));
	assert_contains(log, vendor);
}

static void
test_a_refused_write_is_logged_with_its_syndromes(void **state __rte_unused)
{
	uint8_t unregistered[8];

	/* This message takes the send queue's blocks 0 and 1. */
	send_filled(fix.ab, 100, 0);
	link_write(fix.ab, fix.source, unregistered, sizeof(unregistered), 0, 0);
	expect_logged(fix.ab, "RDMA WRITE WQE 2 ", IBV_WC_LOC_PROT_ERR,
	              MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
}

static void
test_a_refused_bind_is_logged_with_its_syndromes(void **state __rte_unused)
{
	link_bind(fix.ba, fix.sink, fix.sink->addr, fix.sink->length + 1);
	expect_logged(fix.ba, "UMR WQE 0 ", IBV_WC_MW_BIND_ERR, MLX5_CQE_SYNDROME_MW_BIND_ERR);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(test_auto_picks_mlx5_with_blueflame, connected),
		CASE(test_every_kind_of_wqe_wraps, with_memory),
		CASE(test_counters_wrap, connected),
		CASE(test_stale_cqes_do_not_reach_a_qp_with_the_same_number, connected),
		CASE(test_f41_works_without_a_register_of_its_own, opened),
		CASE(test_f41_auto_takes_verbs_for_an_unknown_wqe_layout, opened),
		CASE(test_runs_where_dpdk_asks_for_128_byte_cqes, NULL),
		CASE(test_a_refused_write_is_logged_with_its_syndromes, with_memory),
		CASE(test_a_refused_bind_is_logged_with_its_syndromes, with_memory),
	};
	int failures = 0;

	use_test_addresses("mlx5");
	for (int shared = 0; shared <= 1; shared++) {
		fix.shared = shared;
		failures += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failures > 0;
}
