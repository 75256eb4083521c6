/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls through the public API, on any driver. */
#include <stdio.h>

#include <rte_eal.h>

#include "common/shm_namespace.h"
#include "o2_eal.h"
#include "pair.h"

int
main(int argc, char **argv)
{
	struct o2_error error;

	if (argc != 2 && argc != 3) {
		fprintf(stderr, "usage: %s DRIVER [PATTERN]\n", argv[0]);
		return 2;
	}
	pair.driver = argv[1];
	if (argc == 3)
		cmocka_set_test_filter(argv[2]);
	enter_new_shm_namespace();
	if (o2_eal_init(1, argv, NULL, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}

	int failures = test_calls() + test_bulk() + test_failures() + test_queues() + test_pool();

	rte_eal_cleanup();
	return failures > 0;
}
