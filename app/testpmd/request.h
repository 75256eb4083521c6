/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking another o2-testpmd's server a question. */
#ifndef TESTPMD_REQUEST_H
#define TESTPMD_REQUEST_H

#include "protocol.h"
#include "task.h"

struct worker;

struct request {
	struct task task;
	struct worker *worker;
	/* With a status, the answer's text says why. */
	void (*answered)(struct request *request, int status);
	bool busy;
	struct answer answer;
};

/* On the worker's lcore. The callback runs exactly once, perhaps before this returns. */
void request_send(struct request *request, o2_nid_t nid, uint64_t bits, uint32_t offset);

#endif /* TESTPMD_REQUEST_H */
