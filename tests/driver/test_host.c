/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The verbs driver against a real kernel's rights, limits, listeners and pages. It runs as root in
 * the guest, whose job sets the scene: see tests/guest/jobs/host.sh.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_common.h>

#include "contract.h"

#define NOBODY 65534
#define HUGE_PAGE (2 * MIB)
#define KERNEL_ADDR "192.0.2.7"

/* Leaving effective root clears the effective capabilities. */
static void
drop_root(void)
{
	assert_int_equal(seteuid(NOBODY), 0);
}

static void
limit_memlock(rlim_t bytes)
{
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, RLIM_INFINITY}), 0);
}

static int
restore(void **state)
{
	tear_down(state);
	limit_memlock(RLIM_INFINITY);
	return seteuid(0);
}

static int
try_open(const struct fab_dev_conf *conf, bool listens, struct o2_error *error)
{
	struct fab_dev *dev;
	int status = fab_driver_find("verbs", 0)->open(conf, &dev, error);

	if (status != 0)
		return status;
	if (listens)
		status = dev->ops->listen(dev, error);
	dev->ops->close(dev);
	return status;
}

static struct fab_dev_conf
conf_on_987(const char *addr)
{
	struct fab_dev_conf conf = end_dev_conf(end_parse_addr(addr));

	conf.service = 987;
	return conf;
}

/* It must run first, while librdmacm has yet to find the devices. */
static void
test_a_lack_of_file_descriptors_is_not_a_lack_of_devices(void **state __rte_unused)
{
	struct fab_dev_conf conf = end_dev_conf(fix.specs[0].addr);
	struct rlimit usual, low;
	struct o2_error error;
	int status = -EMFILE, refusals = -1;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
	for (low = (struct rlimit){3, usual.rlim_max}; status != 0; low.rlim_cur++, refusals++) {
		const char *chosen;

		assert_int_equal(setrlimit(RLIMIT_NOFILE, &low), 0);
		chosen = fab_driver_find("auto", conf.addr)->name;
		status = try_open(&conf, true, &error);
		assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
		assert_string_not_equal(chosen, "shm");
		if (status != 0) {
			assert_contains(error.text, "ulimit -n");
			assert_int_equal(status, -EMFILE);
		}
	}
	assert_true(refusals >= 5);
}

static void
test_f14_service_port_needs_a_capability(void **state __rte_unused)
{
	struct fab_dev_conf conf = conf_on_987("192.0.2.1");
	struct o2_error error;

	assert_int_equal(try_open(&conf, true, &error), 0);
	drop_root();
	assert_int_equal(try_open(&conf, false, &error), 0);
	assert_int_equal(try_open(&conf, true, &error), -EACCES);
	assert_contains(error.text, "987");
	assert_contains(error.text, "CAP_NET_BIND_SERVICE");
}

static void
test_f14_source_port_is_low_if_it_may_be(void **state)
{
	struct link *out, *in;

	connected(state);
	link_pair(fix.a, SENDS, RECEIVES, &out, &in);
	assert_true(fix.ba->events[FAB_EV_REQUEST].port < 1024);
	assert_true(in->events[FAB_EV_REQUEST].port < 1024);
	tear_down(state);

	drop_root();
	connected(state);
	assert_true(fix.ba->events[FAB_EV_REQUEST].port >= 1024);
	assert_works(fix.ab, fix.ba);
}

static void
test_the_kernels_nid_is_refused_with_or_without_root(void **state __rte_unused)
{
	struct fab_dev_conf taken = conf_on_987(KERNEL_ADDR), spare = conf_on_987("192.0.2.8");
	struct fab_dev_conf other_port = end_dev_conf(taken.addr);
	struct o2_error error;

	assert_int_equal(try_open(&spare, true, &error), 0);
	for (int round = 0; round < 2; round++) {
		assert_int_equal(try_open(&taken, false, &error), -EADDRINUSE);
		assert_contains(error.text, "nvmet_rdma");
		assert_contains(error.text, "service=");
		assert_contains(error.text, "spare address");
		assert_int_equal(try_open(&other_port, true, &error), 0);
		drop_root();
	}
}

static void
test_f31_memlock_is_too_low(void **state __rte_unused)
{
	struct fab_dev_conf conf = end_dev_conf(fix.specs[0].addr);
	struct o2_error error;

	conf.locked_bytes = 20 * MIB;
	limit_memlock(8 * MIB);
	assert_int_equal(try_open(&conf, true, &error), 0);
	drop_root();
	assert_int_equal(try_open(&conf, true, &error), -ENOMEM);
	assert_contains(error.text, "memlock");
	assert_contains(error.text, "8192 KiB");
	assert_contains(error.text, "20480 KiB");
}

static void
test_f31_memlock_runs_out_later(void **state)
{
	struct o2_error error;
	struct fab_mr *mr;

	limit_memlock(3 * MIB);
	drop_root();
	connected(state);
	assert_int_equal(fix.a->ops->mr_create(fix.a->dev, NULL, 4 * MIB, 0, &mr, &error), -ENOMEM);
	assert_contains(error.text, "memlock");
	assert_int_equal(link_create_qp(link_resolve(fix.a, fix.b->addr), SENDS, 1000), -ENOMEM);
	assert_works(fix.ab, fix.ba);
}

static void
test_f32_range_with_a_hole(void **state __rte_unused)
{
	uint8_t *pages =
		mmap(NULL, 12288, PROT_WRITE | PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct o2_error error;
	struct fab_mr *mr;

	assert_int_equal(munmap(pages + 4096, 4096), 0);
	assert_int_equal(fix.a->ops->mr_create(fix.a->dev, pages, 12288, 0, &mr, &error), -EFAULT);
	assert_contains(error.text, "not all mapped");
	munmap(pages, 12288);
}

/* Odd bytes across the seam of two huge pages. */
static uint8_t *
register_on_huge_pages(struct end *end, size_t length, struct fab_mr **mr)
{
	uint8_t *pages = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
	                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	struct o2_error error;

	assert_ptr_not_equal(pages, MAP_FAILED);
	if (end->ops->mr_create(end->dev, pages + HUGE_PAGE - 70001, length, 0, mr, &error) != 0)
		fail_msg("%s", error.text);
	return (*mr)->addr;
}

/* The job runs it with and without RDMAV_FORK_SAFE. */
static void
test_f32_f33_huge_pages_and_a_fork(void **state __rte_unused)
{
	const uint32_t length = 200000;
	uint8_t *source = register_on_huge_pages(fix.a, length, &fix.source);
	uint8_t *sink = register_on_huge_pages(fix.b, length, &fix.sink);
	struct fab_key key = link_bind(fix.ba, fix.sink, sink, length);
	int gate[2];
	pid_t child;

	link_settle(fix.ba);
	fill(source, length, 1);
	link_write(fix.ab, fix.source, source, length, key.addr, key.rkey);
	assert_int_equal(pipe(gate), 0);
	child = fork();
	if (child == 0)
		_exit(close(gate[1]) + (int)read(gate[0], &gate[1], 1));
	assert_works(fix.ab, fix.ba);
	assert_filled(sink, length, 1);

	/* Copy-on-write would now part us from the pages that the device knows. */
	fill(source, length, 2);
	memset(sink, 0, length);
	link_write(fix.ab, fix.source, source, length, key.addr, key.rkey);
	assert_works(fix.ab, fix.ba);
	assert_filled(sink, length, 2);
	close(gate[0]);
	close(gate[1]);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void
test_f36_each_address_has_its_own_gid(void **state __rte_unused)
{
	assert_contains(fix.a->dev->detail, "RoCE v2, GID ::ffff:192.0.2.1, MTU 4096");
	assert_contains(fix.b->dev->detail, "RoCE v2, GID ::ffff:192.0.2.2, MTU 4096");
	assert_string_equal(fix.a->dev->name, "rxe0");
}

static void
test_f40_address_with_no_device(void **state __rte_unused)
{
	/* Loopback, no address, an interface without RDMA, and no interface. */
	static const char *const addrs[] = {"127.0.0.1", "0.0.0.0", "203.0.113.1", "192.0.2.99"};
	struct o2_error error;

	for (size_t i = 0; i < RTE_DIM(addrs); i++) {
		struct fab_dev_conf conf = end_dev_conf(end_parse_addr(addrs[i]));

		assert_false(fab_driver_find("verbs", 0)->probe(conf.addr));
		assert_int_equal(try_open(&conf, false, &error), -ENODEV);
		assert_contains(error.text, addrs[i]);
	}
}

static void
test_f41_mlx5_is_used_only_on_its_own_devices(void **state __rte_unused)
{
	struct fab_dev_conf conf = end_dev_conf(fix.specs[0].addr);
	const struct fab_driver *mlx5 = fab_driver_find("mlx5", 0);
	struct o2_error error;
	struct fab_dev *dev;

	assert_string_equal(fab_driver_find("auto", conf.addr)->name, "verbs");
	if (mlx5 != NULL) {
		assert_int_equal(mlx5->open(&conf, &dev, &error), -ENODEV);
		assert_contains(error.text, "rxe0");
	}
}

#define HOST_CASE(test, set_up) cmocka_unit_test_setup_teardown(test, set_up, restore)

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		HOST_CASE(test_a_lack_of_file_descriptors_is_not_a_lack_of_devices, NULL),
		HOST_CASE(test_f36_each_address_has_its_own_gid, opened),
		HOST_CASE(test_f14_service_port_needs_a_capability, NULL),
		HOST_CASE(test_f14_source_port_is_low_if_it_may_be, NULL),
		HOST_CASE(test_the_kernels_nid_is_refused_with_or_without_root, NULL),
		HOST_CASE(test_f31_memlock_is_too_low, NULL),
		HOST_CASE(test_f31_memlock_runs_out_later, NULL),
		HOST_CASE(test_f32_range_with_a_hole, opened),
		HOST_CASE(test_f32_f33_huge_pages_and_a_fork, connected),
		HOST_CASE(test_f40_address_with_no_device, NULL),
		HOST_CASE(test_f41_mlx5_is_used_only_on_its_own_devices, NULL),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	use_test_addresses("verbs");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
