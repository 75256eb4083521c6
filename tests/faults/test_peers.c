/* SPDX-License-Identifier: BSD-3-Clause */
/* A port against misbehaving peers and hosts, on any driver. */
#include "groups.h"
#include "node.h"

int
main(int argc, char **argv)
{
	nodes_init(argc, argv);
	return test_bad_messages() + test_bad_conduct() + test_one_nid() + test_numa() > 0;
}
