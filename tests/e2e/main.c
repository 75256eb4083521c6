/* SPDX-License-Identifier: BSD-3-Clause */
/* The whole library, end to end, between any two drivers that can reach each other. */
#include <stdio.h>
#include <string.h>

#include <rte_eal.h>

#include "common/shm_namespace.h"
#include "pair.h"

int
main(int argc, char **argv)
{
	struct o2_error error;

	if (argc != 5 && argc != 6) {
		fprintf(stderr, "usage: %s DRIVER NID DRIVER NID [PATTERN]\n", argv[0]);
		return 2;
	}
	pair.a = (struct side){.driver = argv[1], .nid_text = argv[2]};
	pair.b = (struct side){.driver = argv[3], .nid_text = argv[4]};
	pair.fast = strcmp(argv[1], "shm") == 0;
	if (argc == 6)
		cmocka_set_test_filter(argv[5]);
	enter_new_shm_namespace();
	if (o2_eal_init(1, argv, NULL, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}

	int failures = test_transfers() + test_receiving() + test_bursts() + test_failures() +
	               test_misuse() + test_threads();

	rte_eal_cleanup();
	return failures > 0;
}
