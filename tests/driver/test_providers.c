/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The verbs driver on stand-ins for other makers' devices. Each stand-in has the traits that its
 * provider's source shows (doc/providers.md), on top of the mlx5 model or Soft-RoCE.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "contract.h"
#include "logs.h"
#include "stingy.h"
#include "verbs/verbs.h"

#define BULK 100000U
#define OMNI_PATH_MTU_10K 7
#define LOSSLESS_TOS 106

static int
restore(void **state)
{
	tear_down(state);
	stingy = (struct stingy){0};
	logs_end();
	return unsetenv("MLX5_SINGLE_THREADED");
}

static bool
on_soft_roce(void)
{
	return ((struct verbs_dev *)fix.a->dev)->soft_roce;
}

/* Messages of every size class and a bulk write cross intact, by a window if there are any. */
static void
assert_moves_data(void)
{
	bool windows = fix.b->dev->windows;
	struct fab_key key;

	/* A failed call may have left anything here. */
	errno = ENOENT;
	link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
	for (uint32_t length = 8; length <= FAB_MESSAGE_MAX; length *= 2) {
		send_filled(fix.ab, length, length);
		expect_filled(fix.ba, length, length);
	}
	fix.source = end_alloc(fix.a, BULK, 0);
	fix.sink = end_alloc(fix.b, BULK, windows ? 0 : FAB_MR_REMOTE_WRITE);
	key = windows ? link_bind(fix.ba, fix.sink, fix.sink->addr, BULK)
	              : (struct fab_key){.addr = (uintptr_t)fix.sink->addr, .rkey = fix.sink->rkey};
	link_settle(fix.ba);
	fill(fix.source->addr, BULK, 9);
	link_write(fix.ab, fix.source, fix.source->addr, BULK, key.addr, key.rkey);
	assert_works(fix.ab, fix.ba);
	assert_filled(fix.sink->addr, BULK, 9);
}

static void
test_bnxt_re_advertises_windows_it_lacks_and_forgets_errno(void **state)
{
	stingy = (struct stingy){.cannot_alloc_mw = true,
	                         .limits_inline = true,
	                         .max_inline = 96,
	                         .forgets_errno = true};
	opened(state);
	assert_false(fix.a->dev->windows);
	assert_moves_data();
}

static void
test_hfi1_paths_have_a_larger_mtu_than_the_port(void **state)
{
	stingy = (struct stingy){.link_layer = IBV_LINK_LAYER_INFINIBAND,
	                         .path_mtu = OMNI_PATH_MTU_10K,
	                         .hides_windows = true,
	                         .limits_inline = true};
	opened(state);
	assert_moves_data();
}

static void
test_roce_refuses_a_path_mtu_above_the_ports(void **state)
{
	struct link *out, *in;

	stingy = (struct stingy){.link_layer = IBV_LINK_LAYER_ETHERNET,
	                         .path_mtu = OMNI_PATH_MTU_10K};
	opened(state);
	out = link_resolve(fix.a, fix.b->addr);
	link_equip(out, SENDS, RECEIVES);
	assert_int_equal(fix.a->ops->connect(out->ep, "?", 1), 0);
	in = link_await_request(fix.b);
	link_equip(in, SENDS, RECEIVES);
	assert_int_equal(fix.b->ops->accept(in->ep, "!", 1), -EMSGSIZE);
}

/* The inline limits of irdma's two generations, and of erdma. */
static void
test_irdma_and_erdma_have_no_windows_and_no_shared_queue(void **state)
{
	static const uint32_t inline_limits[] = {48, 101, 96};
	const struct fab_cq_conf shared = {.shared_receives = SHARED_RECEIVES};
	struct o2_error error;
	struct fab_cq *cq;

	for (size_t i = 0; i < RTE_DIM(inline_limits); i++) {
		stingy = (struct stingy){.hides_windows = true,
		                         .no_srq = true,
		                         .limits_inline = true,
		                         .max_inline = inline_limits[i]};
		opened(state);
		assert_false(fix.a->dev->windows);
		assert_moves_data();
		assert_int_equal(fix.a->ops->cq_create(fix.a->dev, &shared, &cq, &error),
		                 -EOPNOTSUPP);
		assert_contains(error.text, "srq=0");
		tear_down(state);
	}
}

static int
try_open(const char *addr, struct o2_error *error)
{
	struct fab_dev_conf conf = end_dev_conf(end_parse_addr(addr));
	struct fab_dev *dev;
	int status = fab_driver_find("verbs", 0)->open(&conf, &dev, error);

	if (status == 0)
		dev->ops->close(dev);
	return status;
}

/* rdma_cm binds the wildcard to no device, as it does every address of a host with only an EFA. */
static void
test_efa_is_refused_with_the_cause(void **state __rte_unused)
{
	struct o2_error error;

	stingy.unusable = "efa_0";
	assert_int_equal(try_open("0.0.0.0", &error), -ENODEV);
	assert_contains(error.text, "efa_0");
	assert_contains(error.text, "reliable connections");
}

static void
test_libmlx5_without_its_locks_is_refused(void **state __rte_unused)
{
	struct o2_error error;

	/* librdmacm's own context must not be the one that reads the variable. */
	assert_int_equal(try_open("192.0.2.1", &error), 0);
	setenv("MLX5_SINGLE_THREADED", "1", 1);
	stingy.vendor_id = VERBS_VENDOR_MELLANOX;
	assert_int_equal(try_open("192.0.2.1", &error), -EINVAL);
	assert_contains(error.text, "MLX5_SINGLE_THREADED");
	stingy.vendor_id = 0x14e4;
	assert_int_equal(try_open("192.0.2.1", &error), 0);
}

static void
test_an_accepted_roce_connection_sends_in_our_traffic_class(void **state)
{
	struct link *out, *in;

	stingy.link_layer = IBV_LINK_LAYER_ETHERNET;
	opened(state);
	((struct verbs_dev *)fix.b->dev)->conf.tos = LOSSLESS_TOS;
	out = link_resolve(fix.a, fix.b->addr);
	link_equip(out, SENDS, RECEIVES);
	assert_int_equal(fix.a->ops->connect(out->ep, "?", 1), 0);
	in = link_await_request(fix.b);
	link_equip(in, SENDS, RECEIVES);
	assert_int_equal(fix.b->ops->accept(in->ep, "!", 1), 0);
	assert_int_equal(stingy.traffic_class, LOSSLESS_TOS);
	END_WAIT(fix.a, out->saw[FAB_EV_ESTABLISHED] && in->saw[FAB_EV_ESTABLISHED]);
	assert_int_equal(stingy.traffic_class, 0);
	assert_works(out, in);
}

static void
test_every_region_asks_for_relaxed_ordering(void **state)
{
	opened(state);
	assert_moves_data();
	assert_int_not_equal(stingy.relaxed_regions, 0);
	assert_int_equal(stingy.strict_regions, 0);
}

static void
test_a_refused_work_request_is_logged_with_its_cause(void **state)
{
	struct verbs_mr unregistered;
	struct fab_key key;

	with_memory(state);
	key = link_bind(fix.ba, fix.sink, fix.sink->addr, 4096);
	link_settle(fix.ba);
	unregistered = *(struct verbs_mr *)fix.source;
	unregistered.region.lkey ^= 0x7700;
	logs_begin();
	link_write(fix.ab, &unregistered.base, fix.source->addr, 4096, key.addr, key.rkey);
	END_WAIT(fix.a, fix.ab->error != 0 && fix.ab->error != -ECANCELED);
	assert_int_equal(fix.ab->error, on_soft_roce() ? -EINVAL : -EFAULT);
	link_close(fix.ab);
	assert_contains(logs_text(), "failed RDMA WRITE 1 on QP");
	assert_contains(
		logs_text(),
		on_soft_roce() ? "to 192.0.2.2: local QP operation error (status 2, vendor error 0x"
			       : "to 192.0.2.2: local protection error (status 4, vendor error 0x");
}

/* The model takes a memfd for a dma-buf. The caller of the driver never maps it. */
static struct fab_dmabuf
make_dmabuf(void)
{
	struct fab_dmabuf dmabuf = {memfd_create("dma-buf", MFD_CLOEXEC), 4096 + 24, BULK,
	                            UINT64_C(0x7e0000000000) + 24};

	assert_int_equal(ftruncate(dmabuf.fd, MIB), 0);
	return dmabuf;
}

static void
assert_dmabuf_takes_a_write(int fd, const struct fab_dmabuf *dmabuf, uint32_t seed)
{
	static uint8_t landed[BULK];
	struct fab_key key;

	link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
	key = link_bind(fix.ba, fix.sink, fix.sink->addr, BULK);
	link_settle(fix.ba);
	fill(fix.source->addr, BULK, seed);
	link_write(fix.ab, fix.source, fix.source->addr, BULK, key.addr, key.rkey);
	assert_works(fix.ab, fix.ba);
	assert_int_equal(pread(fd, landed, BULK, (off_t)dmabuf->offset), BULK);
	assert_filled(landed, BULK, seed);
	link_close(fix.ab);
	link_close(fix.ba);
}

static void
test_a_dmabuf_outlives_its_fd_and_the_device(void **state)
{
	struct fab_dmabuf dmabuf = make_dmabuf();
	int kept = dup(dmabuf.fd), status;
	struct o2_error error;

	opened(state);
	status = fix.b->ops->mr_create_dmabuf(fix.b->dev, &dmabuf, 0, &fix.sink, &error);
	close(dmabuf.fd);
	if (on_soft_roce()) {
		assert_int_equal(status, -EOPNOTSUPP);
		assert_contains(error.text, "cannot register a dma-buf");
	} else {
		assert_int_equal(status, 0);
		assert_int_equal((uintptr_t)fix.sink->addr, dmabuf.iova);
		fix.source = end_alloc(fix.a, BULK, 0);
		assert_dmabuf_takes_a_write(kept, &dmabuf, 1);
		fix.b->ops->suspend(fix.b->dev);
		assert_int_equal(fix.b->ops->resume(fix.b->dev), 0);
		assert_dmabuf_takes_a_write(kept, &dmabuf, 2);
	}
	close(kept);
}

static void
test_a_dmabuf_is_refused_with_the_cause(void **state)
{
	struct fab_dmabuf good = make_dmabuf(), closed = good, skewed = good;
	struct o2_error error;
	struct fab_mr *mr;

	stingy.vendor_id = 0x1dd8;
	opened(state);
	closed.fd = -1;
	assert_int_equal(fix.a->ops->mr_create_dmabuf(fix.a->dev, &closed, 0, &mr, &error), -EBADF);
	skewed.iova++;
	assert_int_equal(fix.a->ops->mr_create_dmabuf(fix.a->dev, &skewed, 0, &mr, &error),
	                 -EINVAL);
	assert_contains(error.text, "equally far into a page");
	/* Only a ConnectX binds windows to one. */
	assert_int_equal(fix.a->ops->mr_create_dmabuf(fix.a->dev, &good, 0, &mr, &error),
	                 -EOPNOTSUPP);
	assert_contains(error.text, "dma-buf");
	close(good.fd);
}

#define PROVIDER_CASE(test) cmocka_unit_test_teardown(test, restore)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		PROVIDER_CASE(test_bnxt_re_advertises_windows_it_lacks_and_forgets_errno),
		PROVIDER_CASE(test_hfi1_paths_have_a_larger_mtu_than_the_port),
		PROVIDER_CASE(test_roce_refuses_a_path_mtu_above_the_ports),
		PROVIDER_CASE(test_irdma_and_erdma_have_no_windows_and_no_shared_queue),
		PROVIDER_CASE(test_efa_is_refused_with_the_cause),
		PROVIDER_CASE(test_libmlx5_without_its_locks_is_refused),
		PROVIDER_CASE(test_an_accepted_roce_connection_sends_in_our_traffic_class),
		PROVIDER_CASE(test_every_region_asks_for_relaxed_ordering),
		PROVIDER_CASE(test_a_refused_work_request_is_logged_with_its_cause),
		PROVIDER_CASE(test_a_dmabuf_outlives_its_fd_and_the_device),
		PROVIDER_CASE(test_a_dmabuf_is_refused_with_the_cause),
	};

	use_test_addresses("verbs");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
