/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking another o2-testpmd's server a question, by a GET or by a call. */
#include "query.h"

#include <errno.h>

#include <rte_string_fns.h>

static void
fail(struct query *query, int status, const char *text)
{
	query->busy = false;
	rte_strscpy(query->answer.text, text, sizeof(query->answer.text));
	query->answered(query, status);
}

static void
finish(struct query *query, int status, uint32_t length)
{
	struct answer *answer = &query->answer;

	query->busy = false;
	answer->text[sizeof(answer->text) - 1] = '\0';
	if (query->by_call && (status == -ENODATA || status == -ENOSYS))
		fail(query, status,
		     "it does not run an o2-testpmd that takes calls, as 0.2 and later do");
	else if (status == -ENODATA)
		fail(query, status, "it does not run o2-testpmd; try --op ping");
	else if (status < 0)
		fail(query, status, o2_strerror(status));
	else if (length != sizeof(*answer) || answer->magic != ANSWER_MAGIC)
		fail(query, -EPROTO, "it runs another version of o2-testpmd");
	else
		query->answered(query, answer->status);
}

static void
on_call_done(struct o2_rpc_queue *rq __rte_unused, struct o2_call *call)
{
	finish(container_of(call, struct query, call), call->status, call->reply_length);
}

static void
send_call(struct query *query, o2_nid_t nid)
{
	query->call = (struct o2_call){
		.nid = nid,
		.service = CALL_SERVICE,
		.op = CALL_QUERY,
		.request = &query->arguments,
		.request_length = sizeof(query->arguments),
		.reply = &query->answer,
		.reply_size = sizeof(query->answer),
		.done = on_call_done,
	};
	if (o2_rpc_call_burst(query->worker->rpc, &(struct o2_call *){&query->call}, 1) == 0)
		fail(query, -ENOBUFS, "too many calls wait for it; lower --window");
}

static void
on_get_done(struct task *task)
{
	struct query *query = container_of(task, struct query, task);
	uint32_t length = task->tx->actual;
	int status = task->tx->status;

	o2_tx_free(query->worker->node->port, &task->tx, 1);
	finish(query, status, length);
}

static void
send_get(struct query *query, o2_nid_t nid)
{
	struct node *node = query->worker->node;

	if (task_init(&query->task, node->port, on_get_done) < 0) {
		fail(query, -ENOBUFS, "no descriptors are left here; raise ntx");
		return;
	}

	struct o2_tx *tx = query->task.tx;

	tx->nid = nid;
	tx->via = query->task.queue != NULL ? node_via(node, nid) : 0;
	tx->op = O2_GET;
	tx->portal = PORTAL_QUERY;
	tx->match_bits = query->arguments.bits;
	tx->offset = query->arguments.offset;
	tx->buf = &query->answer;
	tx->length = sizeof(query->answer);
	worker_submit(query->worker, &query->task);
}

void
query_send(struct query *query, o2_nid_t nid, uint64_t bits, uint32_t offset)
{
	query->arguments = (struct query_arguments){bits, offset};
	query->busy = true;
	if (query->by_call)
		send_call(query, nid);
	else
		send_get(query, nid);
}
