/* SPDX-License-Identifier: BSD-3-Clause */
/* Passes one trace point with TRACE() and with TRACE_FP(), under the EAL options that it is given.
 */
#include <stdio.h>

#include <rte_eal.h>

#include "common/trace.h"
#include "o2_eal.h"

int
main(int argc, char **argv)
{
	struct o2_error error;
	int evaluated = 0;

	if (o2_eal_init(argc, argv, NULL, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}
	TRACE(tx_state, NULL, 42, "slow path", ++evaluated);
	TRACE_FP(tx_state, NULL, 43, "fast path", ++evaluated);
#if defined(O2_TRACE_FP) || defined(RTE_ENABLE_TRACE_FP)
	printf("2 compiled in, %d evaluated\n", evaluated);
#else
	printf("1 compiled in, %d evaluated\n", evaluated);
#endif
	return rte_eal_cleanup() != 0;
}
