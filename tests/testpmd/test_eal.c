/* SPDX-License-Identifier: BSD-3-Clause */
/* What o2_eal_init() leaves behind for its caller. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <infiniband/verbs.h>
#include <rte_common.h>
#include <rte_eal.h>
#include <rte_lcore.h>

#include <o2_eal.h>

/* As on a kernel from 5.12 on with RDMA loaded, whatever this one is. */
enum ibv_fork_status
ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

static void
test_start(void **state __rte_unused)
{
	char *argv[] = {"program", "--no-huge", "-m", "32", "--", "--own", NULL};

	unsetenv("RDMAV_FORK_SAFE");
	unsetenv("IBV_FORK_SAFE");
	assert_int_equal(o2_eal_init(6, argv, NULL, NULL), 4);
	assert_string_equal(argv[4], "program");
	assert_string_equal(argv[5], "--own");
	assert_int_equal(rte_lcore_count(), 1);
	/* This succeeds if one of DPDK's drivers has turned fork safety on, or still could. */
	assert_int_equal(ibv_fork_init(), EINVAL);
	assert_int_equal(rte_eal_cleanup(), 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(test_start)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
