/* SPDX-License-Identifier: BSD-3-Clause */
/* The server answers the queries that open, report on and close streams. */
#include "server.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include "common/process.h"
#include "common/ticks.h"
#include "data.h"
#include "model/protocol.h"

#define MAX_DIALS 64
#define ANSWER_BUFFERS 8
#define MAX_DIAL_DELAY_US 10000000U

struct server {
	struct activity activity;
	struct data_path data;
	struct pool answers;
	uint32_t dial_count;
	struct {
		o2_nid_t nid;
		uint64_t at;
	} dials[MAX_DIALS]; /* The dials that peers have asked for, to race with their own. */
};

static int
open_for_peer(struct server *server, const struct o2_rx *rx, struct answer *answer,
              struct o2_error *error)
{
	uint16_t flags = (uint16_t)(rx->match_bits >> 32);
	struct stream *stream = data_open(&server->data, rx->nid, flags, error);
	struct served *served = &server->data.streams.closed;
	struct o2_peer_info info;

	if (stream == NULL)
		return error->code;
	stream->echo_to = (uint32_t)rx->match_bits;
	answer->value = stream->handle;
	if (served->first == 0)
		served->first = ticks_now();
	served->size = rx->offset;
	served->get = (flags & OPEN_GET) != 0;
	if (node_peer_info(server->data.worker->node, rx->nid, &info))
		served->queue_depth = least_depth(served->queue_depth, info.queue_depth);
	return 0;
}

static int
report(struct server *server, const struct o2_rx *rx, struct answer *answer, struct o2_error *error)
{
	struct stream *stream =
		stream_find(&server->data.streams, (uint32_t)rx->match_bits, rx->nid);

	if (stream == NULL || stream->owner != NULL)
		return explain(error, -ESTALE, "it has restarted since the run began");
	answer->tally = stream->tally;
	if (rx->match_bits >> 48 != QUERY_CLOSE)
		return 0;

	uint32_t missing = rx->offset - (uint32_t)stream->tally.n[DELIVERED];

	if ((rx->match_bits >> 32 & CLOSE_EXACT) != 0 && missing <= INT32_MAX)
		stream->tally.n[LOST] = missing;
	stream_close(&server->data.streams, stream);
	return 0;
}

static int
plan_dial(struct server *server, const struct o2_rx *rx, struct o2_error *error)
{
	uint32_t delay_us = RTE_MIN((uint32_t)rx->match_bits, MAX_DIAL_DELAY_US);

	if (server->dial_count == MAX_DIALS)
		return explain(error, -ENOBUFS, "it races with %d nodes already", MAX_DIALS);
	server->dials[server->dial_count].nid = rx->nid;
	server->dials[server->dial_count++].at = ticks_after(delay_us / 1e6);
	return 0;
}

static int
carry_out(struct server *server, const struct o2_rx *rx, struct answer *answer,
          struct o2_error *error)
{
	switch (rx->match_bits >> 48) {
	case QUERY_OPEN:
		return open_for_peer(server, rx, answer, error);
	case QUERY_REPORT:
	case QUERY_CLOSE:
		return report(server, rx, answer, error);
	case QUERY_WANTED:
		answer->value = node_wants(server->data.worker->node, rx->nid);
		return 0;
	case QUERY_DIAL:
		return plan_dial(server, rx, error);
	default:
		return explain(error, -ENOTSUP, "it runs another version of o2-testpmd");
	}
}

static void
on_answered(struct task *task)
{
	pool_put(container_of(task, struct buffer, task));
}

static void
serve_query(struct buffer *buffer, const struct o2_rx *rx)
{
	struct server *server = buffer->pool->owner;
	struct answer *answer = buffer->task.tx->buf;
	struct o2_error error;

	*answer = (struct answer){.magic = ANSWER_MAGIC};
	answer->status = carry_out(server, rx, answer, &error);
	if (answer->status < 0)
		rte_strscpy(answer->text, error.text, sizeof(answer->text));
	buffer->task.tx->length = sizeof(*answer);
	buffer->task.done = on_answered;
	o2_rx_accept(server->data.worker->queue, rx, buffer->task.tx);
}

static unsigned int
receive_query(void *context, struct worker *worker, const struct o2_rx *rx,
              unsigned int count __rte_unused)
{
	struct server *server = context;

	if (rx->op == O2_GET)
		pool_serve(&server->answers, rx);
	else
		o2_rx_drop(worker->queue, rx, 1);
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
		server->activity.tick = tick;
		LIST_INSERT_HEAD(&worker->activities, &server->activity, entry);
		worker->receivers[PORTAL_QUERY] = (struct receiver){receive_query, server};
		if (pool_fill(&server->answers, node->port, sizeof(struct answer), ANSWER_BUFFERS,
		              error) < 0)
			return error->code;
	}
	return 0;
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
servers_sum(struct node *node, struct served *served)
{
	struct o2_selftest_stats selftest;

	*served = (struct served){0};
	for (uint32_t i = 0; i < node->worker_count; i++)
		worker_run(node->workers[i], add_served,
		           &(struct summing){node->workers[i], served});
	o2_selftest_stats(node->selftest, &selftest);
	served->tally.n[DELIVERED] += selftest.served;
	served->tally.n[BYTES] += selftest.served_bytes;
	served->tally.n[CORRUPT] += selftest.corrupt;
}
