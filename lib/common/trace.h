/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recording DPDK trace events, which EAL's --trace option turns on. trace_points.h lists them.
 *
 * DPDK's trace API is experimental in 22.11. Only trace.c and trace_register.c see it, so no other
 * file is compiled with ALLOW_EXPERIMENTAL_API or can come to depend on it.
 */
#ifndef O2_COMMON_TRACE_H
#define O2_COMMON_TRACE_H

#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_config.h>

/* DPDK sets this bit in a trace point's handle while the point is on. */
#define TRACE_ON (UINT64_C(1) << 63)

/*
 * Records an event, as in TRACE(tx_state, tx, nid, "posted", 0). While the point is off, this costs
 * one load and one branch, and the arguments are not evaluated.
 */
#define TRACE(name, ...)                                                                     \
	do {                                                                                 \
		if (unlikely(__atomic_load_n(&__trace_##name, __ATOMIC_RELAXED) & TRACE_ON)) \
			trace_emit_##name(__VA_ARGS__);                                      \
	} while (0)

/*
 * TRACE() for the data path. It compiles to nothing, though its arguments are still type-checked,
 * unless o2pmd is configured with -Dtrace_fp=true or DPDK was built with its own such points.
 */
#if defined(O2_TRACE_FP) || defined(RTE_ENABLE_TRACE_FP)
#define TRACE_FP(name, ...) TRACE(name, __VA_ARGS__)
#else
#define TRACE_FP(name, ...)                             \
	do {                                            \
		if (0)                                  \
			trace_emit_##name(__VA_ARGS__); \
	} while (0)
#endif

/* Each point has a handle, whose name DPDK's macros dictate, and a function that records it. */
#define TRACE_POINT(name, label, parameters, ...) \
	extern uint64_t __trace_##name;           \
	extern void(*const trace_emit_##name) parameters; /* NOLINT(bugprone-macro-parentheses) */
#include "trace_points.h"
#undef TRACE_POINT

#endif /* O2_COMMON_TRACE_H */
