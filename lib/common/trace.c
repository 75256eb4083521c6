/* SPDX-License-Identifier: BSD-3-Clause */
/* The function that records each trace point. It is out of line, to keep its callers small. */
#ifndef ALLOW_EXPERIMENTAL_API
#define ALLOW_EXPERIMENTAL_API
#endif
#include "trace.h"

#include <string.h>

#include <rte_trace_point.h>

_Static_assert(TRACE_ON == __RTE_TRACE_FIELD_ENABLE_MASK, "TRACE() must test DPDK's enable bit");

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-redundant-declaration) */
#define TRACE_POINT(name, label, parameters, ...)              \
	RTE_TRACE_POINT(trace_##name, parameters, __VA_ARGS__) \
	void(*const trace_emit_##name) parameters = trace_##name;
#include "trace_points.h"
/* NOLINTEND(bugprone-macro-parentheses, readability-redundant-declaration) */
