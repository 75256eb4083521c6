/* SPDX-License-Identifier: BSD-3-Clause */
/* The server answers the queries that open, report on and close streams. */
#include "server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_string_fns.h>

#include "calls.h"
#include "common/process.h"
#include "common/ticks.h"
#include "entries.h"
#include "model/protocol.h"
#include "model/spec.h"

#define MAX_DIALS 64
#define ANSWER_BUFFERS 8
#define MAX_DIAL_DELAY_US 10000000U

struct server {
	struct activity activity;
	struct data_path data;
	struct pool answers;
	struct entries entries;
	uint32_t dial_count;
	struct {
		o2_nid_t nid;
		uint64_t at;
	} dials[MAX_DIALS]; /* The dials that peers have asked for, to race with their own. */
	struct calls calls;
};

/* A query, whether it came as a GET or as a call. */
struct asked {
	o2_nid_t nid;
	uint64_t bits;
	uint32_t offset;
};

static enum op
op_of(uint16_t flags)
{
	if ((flags & OPEN_BULK) != 0)
		return (flags & OPEN_GET) != 0 ? OP_CALL_READ : OP_CALL_WRITE;
	if ((flags & OPEN_CALLS) != 0)
		return OP_CALL;
	return (flags & OPEN_GET) != 0 ? OP_GET : OP_PUT;
}

static int
open_for_peer(struct server *server, const struct asked *asked, struct answer *answer,
              struct o2_error *error)
{
	uint16_t flags = (uint16_t)(asked->bits >> 32);
	struct stream *stream = data_open(&server->data, asked->nid, flags, error);
	struct served *served = &server->data.streams.closed;
	struct o2_peer_info info;

	if (stream == NULL)
		return error->code;
	stream->echo_to = (uint32_t)asked->bits;
	answer->value = stream->handle;
	if (served->first == 0)
		served->first = ticks_now();
	stream->size = asked->offset;
	stream->op = op_of(flags);
	if (node_peer_info(server->data.worker->node, asked->nid, &info))
		served->queue_depth = least_depth(served->queue_depth, info.queue_depth);
	return 0;
}

static int
report(struct server *server, const struct asked *asked, struct answer *answer,
       struct o2_error *error)
{
	struct stream *stream =
		stream_find(&server->data.streams, (uint32_t)asked->bits, asked->nid);

	if (stream == NULL || stream->owner != NULL)
		return explain(error, -ESTALE, "it has restarted since the run began");
	answer->tally = stream->tally;
	if (asked->bits >> 48 != QUERY_CLOSE)
		return 0;

	uint32_t missing = asked->offset - (uint32_t)stream->tally.n[DELIVERED];

	/* The receiver of a GET's data is the sender, which does its own counting. */
	if (stream->op != OP_GET && (asked->bits >> 32 & CLOSE_EXACT) != 0 && missing <= INT32_MAX)
		stream->tally.n[LOST] = missing;
	stream_close(&server->data.streams, stream);
	return 0;
}

static int
prepare(struct server *server, const struct asked *asked, struct o2_error *error)
{
	struct streams *streams = &server->data.streams;
	struct stream *stream = stream_find(streams, (uint32_t)asked->bits, asked->nid);

	if (stream == NULL || stream->owner != NULL || stream->set != NULL)
		return explain(error, -ESTALE, "it has restarted since the run began");
	if ((asked->bits >> 32 & PREPARE_ENTRIES) != 0 &&
	    entries_post(&server->entries, &server->data, error) < 0)
		return error->code;
	if (asked->offset == 0)
		return 0;
	if ((uint64_t)asked->offset * stream->size > MAX_WORKING_SET)
		return explain(error, -ERANGE,
		               "a stream's buffers may take 64 GiB at most; lower --window");
	stream->set = working_set_create(streams->node->port, stream->size, asked->offset, error);
	if (stream->set == NULL)
		return error->code;
	LIST_INSERT_HEAD(&streams->sets, stream->set, entry);
	return 0;
}

static int
plan_dial(struct server *server, const struct asked *asked, struct o2_error *error)
{
	uint32_t delay_us = RTE_MIN((uint32_t)asked->bits, MAX_DIAL_DELAY_US);

	if (server->dial_count == MAX_DIALS)
		return explain(error, -ENOBUFS, "it races with %d nodes already", MAX_DIALS);
	server->dials[server->dial_count].nid = asked->nid;
	server->dials[server->dial_count++].at = ticks_after(delay_us / 1e6);
	return 0;
}

static int
carry_out(struct server *server, const struct asked *asked, struct answer *answer,
          struct o2_error *error)
{
	switch (asked->bits >> 48) {
	case QUERY_OPEN:
		return open_for_peer(server, asked, answer, error);
	case QUERY_REPORT:
	case QUERY_CLOSE:
		return report(server, asked, answer, error);
	case QUERY_WANTED:
		answer->value = node_wants(server->data.worker->node, asked->nid);
		return 0;
	case QUERY_DIAL:
		return plan_dial(server, asked, error);
	case QUERY_PREPARE:
		return prepare(server, asked, error);
	default:
		return explain(error, -ENOTSUP, "it runs another version of o2-testpmd");
	}
}

static void
on_answered(struct task *task)
{
	o2_buf_put(container_of(task, struct buffer, task)->buf);
}

static void
answer_query(struct server *server, const struct asked *asked, struct answer *answer)
{
	struct o2_error error;

	*answer = (struct answer){.magic = ANSWER_MAGIC};
	answer->status = carry_out(server, asked, answer, &error);
	if (answer->status < 0)
		rte_strscpy(answer->text, error.text, sizeof(answer->text));
}

static void
serve_query(struct buffer *buffer, const struct o2_rx *rx)
{
	answer_query(buffer->pool->owner, &(struct asked){rx->nid, rx->match_bits, rx->offset},
	             buffer->task.tx->buf);
	buffer->task.tx->length = sizeof(struct answer);
	buffer->task.done = on_answered;
	o2_rx_accept(buffer->task.queue, rx, buffer->task.tx);
}

static void
serve_query_call(struct server *server, struct o2_rpc_queue *rq, struct o2_rpc_request *request)
{
	struct query_arguments arguments = {0};
	struct answer answer;

	memcpy(&arguments, request->data, RTE_MIN(sizeof(arguments), (size_t)request->length));
	answer_query(server, &(struct asked){request->nid, arguments.bits, arguments.offset},
	             &answer);
	o2_rpc_reply(rq, request, 0, &answer, sizeof(answer));
}

static void
handle_call(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg)
{
	const struct node *node = arg;
	struct server *server =
		node->workers[o2_rpc_queue_index(rq)]->receivers[PORTAL_QUERY].context;

	if (request->op == CALL_QUERY)
		serve_query_call(server, rq, request);
	else
		calls_handle(&server->calls, rq, request);
}

static unsigned int
receive_query(void *context, struct o2_queue *queue, const struct o2_rx *rx,
              unsigned int count __rte_unused)
{
	struct server *server = context;

	if (rx->op == O2_GET)
		pool_serve(&server->answers, queue, rx);
	else
		o2_rx_drop(queue, rx, 1);
	return 1;
}

static uint64_t
tick(struct activity *activity, uint64_t now)
{
	struct server *server = container_of(activity, struct server, activity);
	uint64_t next = NEVER;

	for (uint32_t i = server->dial_count; i-- > 0;) {
		if (server->dials[i].at > now) {
			next = RTE_MIN(next, server->dials[i].at);
			continue;
		}
		o2_peer_connect(server->data.worker->node->port, server->dials[i].nid);
		server->dials[i] = server->dials[--server->dial_count];
	}
	return next;
}

int
servers_create(struct node *node, struct o2_error *error)
{
	for (uint32_t i = 0; i < node->worker_count; i++) {
		struct worker *worker = node->workers[i];
		struct server *server = allocate(1, sizeof(*server));

		data_init(&server->data, worker);
		server->answers = (struct pool){.owner = server, .serve = serve_query};
		server->calls.streams = &server->data.streams;
		server->activity.tick = tick;
		LIST_INSERT_HEAD(&worker->activities, &server->activity, entry);
		worker->receivers[PORTAL_QUERY] = (struct receiver){receive_query, server};
		if (pool_fill(&server->answers, node->port, sizeof(struct answer), ANSWER_BUFFERS,
		              error) < 0)
			return error->code;
	}

	const struct o2_rpc_service service = {
		.handler = handle_call, .arg = node, .name = "testpmd"};
	int ret = o2_portal_open(node->lnet, PORTAL_ENTRIES,
	                         &(struct o2_portal_conf){.flags = O2_PORTAL_LAZY});

	if (ret < 0)
		return explain(error, ret, "cannot open a portal: %s", strerror(-ret));
	return o2_rpc_serve(node->rpc, CALL_SERVICE, &service, error);
}

void
servers_free(struct node *node)
{
	for (uint32_t i = 0; i < node->worker_count; i++) {
		struct server *server = node->workers[i]->receivers[PORTAL_QUERY].context;

		if (server == NULL)
			break;
		data_fini(&server->data);
		pool_fini(&server->answers);
		free(server);
	}
}

struct summing {
	const struct worker *worker;
	struct served *served;
};

static void
add_served(void *arg)
{
	struct summing *summing = arg;

	streams_sum(&data_path_of(summing->worker)->streams, summing->served);
}

void
servers_add(struct node *node, struct served *served)
{
	struct o2_selftest_stats selftest;

	for (uint32_t i = 0; i < node->worker_count; i++)
		worker_run(node->workers[i], add_served,
		           &(struct summing){node->workers[i], served});
	o2_selftest_stats(node->selftest, &selftest);
	served->tally.n[DELIVERED] += selftest.served;
	served->tally.n[BYTES] += selftest.served_bytes;
	served->tally.n[CORRUPT] += selftest.corrupt;
	/* Selftest opens no stream, so the sizes of its RPCs are not known here. */
	if (selftest.served > 0)
		served_note(served,
		            (selftest.bulk_in != 0) << OP_LST_WRITE |
		                    (selftest.bulk_out != 0) << OP_LST_READ |
		                    (selftest.served_bytes == 0) << OP_LST_PING,
		            0, selftest.served_bytes != 0 ? O2_MTU : 0);
}
