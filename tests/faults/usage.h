/* SPDX-License-Identifier: BSD-3-Clause */
/* What this process and the RDMA devices have in use, and commands that change the host. */
#ifndef O2_TESTS_USAGE_H
#define O2_TESTS_USAGE_H

#include <stddef.h>

size_t mapped_bytes(void);

/* The devices' counts of PDs, CQs, QPs, CM ids and regions, by "rdma resource". */
struct resources {
	char text[512];
};
struct resources rdma_resources(void);
/* Polls the nodes until the counts are these. */
void await_resources(const struct resources *expected);

/* Runs a bash command, which must succeed, and polls the nodes meanwhile. */
void shell(const char *command);
/* The same, while the nodes stand still. */
void shell_alone(const char *command);

#endif /* O2_TESTS_USAGE_H */
