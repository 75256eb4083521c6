/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The list of trace points. trace.h, trace.c and trace_register.c each define TRACE_POINT() in
 *their own way and then include this file, so it has no include guard. An entry is
 *
 *	TRACE_POINT(name in C, name for EAL's --trace option, (parameters), fields)
 *
 * Each field records one parameter with DPDK's rte_trace_point_emit_TYPE(), whose type must have
 * the parameter's size. A string is cut to 31 characters.
 */
/* clang-format off */

/* A connection between our NI `nid` and `peer` changes state. */
TRACE_POINT(conn_state, o2.conn.state,
	(uint64_t nid, uint64_t peer, const void *conn, const char *from, const char *cause,
	 const char *to),
	rte_trace_point_emit_u64(nid);
	rte_trace_point_emit_u64(peer);
	rte_trace_point_emit_ptr(conn);
	rte_trace_point_emit_string(from);
	rte_trace_point_emit_string(cause);
	rte_trace_point_emit_string(to);
)

/* A descriptor for `peer` enters a state. This one is on the data path: use TRACE_FP(). */
TRACE_POINT(tx_state, o2.tx.state,
	(const void *tx, uint64_t peer, const char *state, int status),
	rte_trace_point_emit_ptr(tx);
	rte_trace_point_emit_u64(peer);
	rte_trace_point_emit_string(state);
	rte_trace_point_emit_int(status);
)

/* clang-format on */
