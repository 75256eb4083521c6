/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking another o2-testpmd's server a question. */
#include "query.h"

#include <errno.h>

#include <rte_string_fns.h>

static void
fail(struct query *query, int status, const char *text)
{
	rte_strscpy(query->answer.text, text, sizeof(query->answer.text));
	query->answered(query, status);
}

static void
on_done(struct task *task)
{
	struct query *query = container_of(task, struct query, task);
	struct answer *answer = &query->answer;
	bool whole = task->tx->actual == sizeof(*answer);
	int status = task->tx->status;

	o2_tx_free(query->worker->node->port, &task->tx, 1);
	query->busy = false;
	answer->text[sizeof(answer->text) - 1] = '\0';
	if (status == -ENODATA)
		fail(query, status, "it does not run o2-testpmd; try --op ping");
	else if (status < 0)
		fail(query, status, o2_strerror(status));
	else if (!whole || answer->magic != ANSWER_MAGIC)
		fail(query, -EPROTO, "it runs another version of o2-testpmd");
	else
		query->answered(query, answer->status);
}

void
query_send(struct query *query, o2_nid_t nid, uint64_t bits, uint32_t offset)
{
	struct node *node = query->worker->node;

	if (task_init(&query->task, node->port, on_done) < 0) {
		fail(query, -ENOBUFS, "no descriptors are left here; raise ntx");
		return;
	}

	struct o2_tx *tx = query->task.tx;

	tx->nid = nid;
	tx->via = node_via(node, nid);
	tx->op = O2_GET;
	tx->portal = PORTAL_QUERY;
	tx->match_bits = bits;
	tx->offset = offset;
	tx->buf = &query->answer;
	tx->length = sizeof(query->answer);
	query->busy = true;
	worker_submit(query->worker, &query->task);
}
