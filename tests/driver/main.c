/* SPDX-License-Identifier: BSD-3-Clause */
/* The contract of lib/fabric, checked between any two drivers that can reach each other. */
#include <stdio.h>

#include "common/shm_namespace.h"
#include "contract.h"

int
main(int argc, char **argv)
{
	int failures = 0;

	if (argc != 5 && argc != 6) {
		fprintf(stderr, "usage: %s DRIVER ADDRESS DRIVER ADDRESS [PATTERN]\n", argv[0]);
		return 2;
	}
	fix.specs[0] = (struct end_spec){argv[1], end_parse_addr(argv[2])};
	fix.specs[1] = (struct end_spec){argv[3], end_parse_addr(argv[4])};
	if (argc == 6)
		cmocka_set_test_filter(argv[5]);
	enter_new_shm_namespace();

	for (int shared = 0; shared <= 1; shared++) {
		fix.shared = shared;
		printf("With %s receive queues\n", shared ? "shared" : "private");
		failures += test_connections() + test_messages() + test_keys() + test_closing();
	}
	return failures > 0;
}
