/* SPDX-License-Identifier: BSD-3-Clause */
/* A node in a process of its own, for tests to kill. It prints a line once it listens. */
#include <stdio.h>
#include <stdlib.h>

#include "node.h"

int
main(int argc, char **argv)
{
	const char *options = getenv("O2_SERVER_OPTIONS");

	nodes_init(argc, argv);
	node_open(2, options != NULL ? options : "timeout=5");
	puts("listening");
	fflush(stdout);
	for (;;)
		nodes_poll();
}
