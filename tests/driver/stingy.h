/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the device give less than it advertises, by wrapping libibverbs at link time. */
#ifndef O2_TESTS_STINGY_H
#define O2_TESTS_STINGY_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it changes nothing. */
struct stingy {
	uint32_t max_receives; /* a QP with more fails with qp_errno */
	int qp_errno;
	bool limits_inline;
	uint32_t max_inline;
	/* These lower what the device advertises. */
	int max_qp_wr;
	int max_cqe;
	uint64_t max_mr_size;
};
extern struct stingy stingy;

#endif /* O2_TESTS_STINGY_H */
