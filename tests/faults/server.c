/* SPDX-License-Identifier: BSD-3-Clause */
/* A node in a process of its own, for tests to kill. It prints a line once it listens. */
#include <stdio.h>

#include "node.h"

int
main(int argc, char **argv)
{
	nodes_init(argc, argv);
	/* Soft-RoCE takes seconds to resend a lost packet. */
	node_open(2, "timeout=60");
	puts("listening");
	fflush(stdout);
	for (;;)
		nodes_poll();
}
