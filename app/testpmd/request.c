/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking another o2-testpmd's server a question. */
#include "request.h"

#include <errno.h>

#include <rte_string_fns.h>

#include "node.h"
#include "worker.h"

static void
fail(struct request *request, int status, const char *text)
{
	rte_strscpy(request->answer.text, text, sizeof(request->answer.text));
	request->answered(request, status);
}

static void
on_done(struct task *task)
{
	struct request *request = container_of(task, struct request, task);
	struct answer *answer = &request->answer;
	bool whole = task->tx->actual == sizeof(*answer);
	int status = task->tx->status;

	o2_tx_free(request->worker->node->port, &task->tx, 1);
	request->busy = false;
	answer->text[sizeof(answer->text) - 1] = '\0';
	if (status == -ENODATA)
		fail(request, status, "it does not run o2-testpmd; try --op ping");
	else if (status < 0)
		fail(request, status, o2_strerror(status));
	else if (!whole || answer->magic != ANSWER_MAGIC)
		fail(request, -EPROTO, "it runs another version of o2-testpmd");
	else
		request->answered(request, answer->status);
}

void
request_send(struct request *request, o2_nid_t nid, uint64_t bits, uint32_t offset)
{
	struct node *node = request->worker->node;

	if (task_init(&request->task, node->port, on_done) < 0) {
		fail(request, -ENOBUFS, "no descriptors are left here; raise ntx");
		return;
	}

	struct o2_tx *tx = request->task.tx;

	tx->nid = nid;
	tx->via = node_via(node, nid);
	tx->op = O2_GET;
	tx->portal = PORTAL_REQUEST;
	tx->match_bits = bits;
	tx->offset = offset;
	tx->buf = &request->answer;
	tx->length = sizeof(request->answer);
	request->busy = true;
	worker_submit(request->worker, &request->task);
}
