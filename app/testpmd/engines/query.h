/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking another o2-testpmd's server a question. model/protocol.h lists the questions. */
#ifndef TESTPMD_QUERY_H
#define TESTPMD_QUERY_H

#include "model/protocol.h"
#include "runtime/worker.h"

struct query {
	struct task task;
	struct worker *worker; /* The caller sets this and the callback. */
	/* If the status is an error, the answer's text says why. */
	void (*answered)(struct query *query, int status);
	/* The query goes as a call, which outlives a failed rail. Release 0.1 takes only GETs. */
	bool by_call;
	struct o2_call call;
	struct query_arguments arguments;
	bool busy; /* The query is in flight. */
	struct answer answer;
};

/* Call this on the worker's lcore. The callback runs exactly once, perhaps before this returns. */
void query_send(struct query *query, o2_nid_t nid, uint64_t bits, uint32_t offset);

#endif /* TESTPMD_QUERY_H */
