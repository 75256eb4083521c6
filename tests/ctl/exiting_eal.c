/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts an EAL that calls exit(STATUS), as a recent one does on a bad option: exiting-eal STATUS
 */
#include <stdlib.h>

#include "o2_eal.h"

int __wrap_rte_eal_init(int argc, char **argv);

static int status;

int
__wrap_rte_eal_init(int argc, char **argv)
{
	(void)argc;
	(void)argv;
	exit(status);
}

int
main(int argc, char **argv)
{
	status = (int)strtol(argv[argc - 1], NULL, 10);
	return o2_eal_init(0, NULL, NULL, NULL) < 0;
}
