/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells DPDK each trace point's name and fields, before main(). This cannot share a file with
 * trace.c, because DPDK's header for registering redefines the macros that record a field.
 */
#ifndef ALLOW_EXPERIMENTAL_API
#define ALLOW_EXPERIMENTAL_API
#endif
#include <rte_trace_point_register.h>

#define TRACE_POINT(name, label, parameters, ...)              \
	RTE_TRACE_POINT(trace_##name, parameters, __VA_ARGS__) \
	RTE_TRACE_POINT_REGISTER(trace_##name, label)
#include "trace_points.h"
