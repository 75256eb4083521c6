/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping a test apart from every other user of shm on the host. */
#ifndef O2_TESTS_SHM_NAMESPACE_H
#define O2_TESTS_SHM_NAMESPACE_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Devices that open from now on, in children too, reach only each other. Returns 0 or -1. */
static inline int
enter_new_shm_namespace(void)
{
	static unsigned int entered;
	char name[32];

	snprintf(name, sizeof(name), "test-%d-%u", getpid(), entered++);
	return setenv("O2_SHM_NAMESPACE", name, 1);
}

#endif /* O2_TESTS_SHM_NAMESPACE_H */
