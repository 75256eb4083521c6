/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes the device give less than it advertises, or stand in for another maker's, by wrapping
 * libibverbs and librdmacm at link time.
 */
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
	bool hides_windows;
	bool no_srq;

	uint32_t vendor_id;
	bool forgets_errno;   /* it refuses an inline size and leaves errno as it was */
	bool cannot_alloc_mw; /* whatever it advertises */
	uint8_t link_layer;
	int path_mtu;         /* what rdma_cm reports, as an enum ibv_mtu */
	const char *unusable; /* the host also has a device of this name, without rdma_cm */

	/* What the driver has asked of it. */
	int traffic_class;           /* in the latest move to RTR */
	unsigned int strict_regions; /* registered without relaxed ordering */
	unsigned int relaxed_regions;
};
extern struct stingy stingy;

#endif /* O2_TESTS_STINGY_H */
