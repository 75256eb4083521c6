/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's streams, and the requests that open, report on and close them. */
#include "server.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include "common/process.h"
#include "common/ticks.h"
#include "node.h"
#include "protocol.h"
#include "worker.h"

#define MAX_STREAMS 16384
#define ANSWER_SLOTS 8
#define MAX_DIAL_DELAY_US 10000000U

static const uint32_t pool_slots[DATA_POOLS] = {128, 128, 64, 16, 4};

static pool_serve_fn serve_request;

int
server_init(struct server *server, struct worker *worker, struct o2_error *error)
{
	server->worker = worker;
	for (unsigned int i = 0; i < DATA_POOLS; i++)
		server->data[i] = (struct pool){.server = server, .serve = server_serve_data};
	server->answers = (struct pool){.server = server, .serve = serve_request};
	return pool_fill(&server->answers, worker->node->port, sizeof(struct answer), ANSWER_SLOTS,
	                 error);
}

void
server_fini(struct server *server)
{
	for (uint32_t i = 0; i < server->room; i++)
		free(server->streams[i]);
	free(server->streams);
	for (unsigned int i = 0; i < DATA_POOLS; i++)
		pool_fini(&server->data[i]);
	pool_fini(&server->answers);
}

void
server_close(struct server *server, struct stream *stream)
{
	if (stream->owner == NULL) {
		tally_add(&server->closed.tally, &stream->tally);
		server->closed.last = ticks_now();
	}
	server->streams[(uint16_t)stream->handle] = NULL;
	free(stream);
}

/* A sender that dies leaves its stream open. */
static void
close_orphans(struct server *server)
{
	for (uint32_t i = 0; i < server->room; i++) {
		struct stream *stream = server->streams[i];
		struct o2_peer_info info;

		if (stream->owner == NULL &&
		    (!node_next_hop(server->worker->node, stream->nid, &info) || info.conns == 0))
			server_close(server, stream);
	}
}

static uint32_t
first_free(const struct server *server)
{
	uint32_t index = 0;

	while (index < server->room && server->streams[index] != NULL)
		index++;
	return index;
}

static int
find_place(struct server *server)
{
	if (first_free(server) == server->room)
		close_orphans(server);

	uint32_t index = first_free(server);

	if (index == MAX_STREAMS)
		return -ENOBUFS;
	if (index == server->room) {
		uint32_t room = RTE_MAX(2 * server->room, 16U);
		struct stream **streams = allocate(room, sizeof(*streams));

		for (uint32_t i = 0; i < server->room; i++)
			streams[i] = server->streams[i];
		free(server->streams);
		server->streams = streams;
		server->room = room;
	}
	return (int)index;
}

struct stream *
server_open(struct server *server, o2_nid_t nid, uint16_t flags, struct o2_error *error)
{
	struct node *node = server->worker->node;

	for (unsigned int i = 0; i < DATA_POOLS; i++)
		if ((flags >> OPEN_POOLS_SHIFT & 1U << i) != 0 && server->data[i].slots == NULL &&
		    pool_fill(&server->data[i], node->port, 4096U << 2 * i, pool_slots[i], error) <
		            0)
			return NULL;

	int index = find_place(server);

	if (index < 0) {
		explain(error, index, "it has %d streams open already", MAX_STREAMS);
		return NULL;
	}

	struct stream *stream = allocate(1, sizeof(*stream));

	server->generation = server->generation % UINT16_MAX + 1;
	stream->handle = (uint32_t)server->generation << 16 | index;
	stream->nid = nid;
	stream->verify = (flags & OPEN_VERIFY) != 0;
	stream->ordered = (flags & OPEN_ORDERED) != 0 && node->ordered;
	server->streams[index] = stream;
	return stream;
}

static int
open_for_peer(struct server *server, const struct o2_rx *rx, struct answer *answer,
              struct o2_error *error)
{
	uint16_t flags = (uint16_t)(rx->match_bits >> 32);
	struct stream *stream = server_open(server, rx->nid, flags, error);
	struct served *served = &server->closed;
	struct o2_peer_info info;

	if (stream == NULL)
		return error->code;
	stream->echo_to = (uint32_t)rx->match_bits;
	answer->value = stream->handle;
	if (served->first == 0)
		served->first = ticks_now();
	served->size = rx->offset;
	served->get = (flags & OPEN_GET) != 0;
	if (node_next_hop(server->worker->node, rx->nid, &info))
		served->queue_depth = least_depth(served->queue_depth, info.queue_depth);
	return 0;
}

static int
report(struct server *server, const struct o2_rx *rx, struct answer *answer, struct o2_error *error)
{
	struct stream *stream = server_stream(server, (uint32_t)rx->match_bits, rx->nid);

	if (stream == NULL || stream->owner != NULL)
		return explain(error, -ESTALE, "it has restarted since the run began");
	answer->tally = stream->tally;
	if (rx->match_bits >> 48 != REQUEST_CLOSE)
		return 0;

	uint32_t missing = rx->offset - (uint32_t)stream->tally.n[DELIVERED];

	if ((rx->match_bits >> 32 & CLOSE_EXACT) != 0 && missing <= INT32_MAX)
		stream->tally.n[LOST] = missing;
	server_close(server, stream);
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
	case REQUEST_OPEN:
		return open_for_peer(server, rx, answer, error);
	case REQUEST_REPORT:
	case REQUEST_CLOSE:
		return report(server, rx, answer, error);
	case REQUEST_WANTED:
		answer->value = node_wants(server->worker->node, rx->nid);
		return 0;
	case REQUEST_DIAL:
		return plan_dial(server, rx, error);
	default:
		return explain(error, -ENOTSUP, "it runs another version of o2-testpmd");
	}
}

static void
on_answered(struct task *task)
{
	pool_put(container_of(task, struct slot, task));
}

static void
serve_request(struct slot *slot, const struct o2_rx *rx)
{
	struct server *server = slot->pool->server;
	struct answer *answer = slot->task.tx->buf;
	struct o2_error error;

	*answer = (struct answer){.magic = ANSWER_MAGIC};
	answer->status = carry_out(server, rx, answer, &error);
	if (answer->status < 0)
		rte_strscpy(answer->text, error.text, sizeof(answer->text));
	slot->task.tx->length = sizeof(*answer);
	slot->task.done = on_answered;
	o2_rx_accept(server->worker->queue, rx, slot->task.tx);
}

void
server_request(struct server *server, const struct o2_rx *rx)
{
	if (rx->op == O2_GET)
		pool_serve(&server->answers, rx);
	else
		o2_rx_drop(server->worker->queue, rx, 1);
}

uint64_t
server_tick(struct server *server, uint64_t now)
{
	uint64_t next = NEVER;

	for (uint32_t i = server->dial_count; i-- > 0;) {
		if (server->dials[i].at > now) {
			next = RTE_MIN(next, server->dials[i].at);
			continue;
		}
		o2_peer_connect(server->worker->node->port, server->dials[i].nid);
		server->dials[i] = server->dials[--server->dial_count];
	}
	return next;
}

void
server_sum(const struct server *server, struct served *sum)
{
	const struct served *closed = &server->closed;
	uint64_t last = closed->last;

	tally_add(&sum->tally, &closed->tally);
	for (uint32_t i = 0; i < server->room; i++) {
		if (server->streams[i] != NULL && server->streams[i]->owner == NULL) {
			tally_add(&sum->tally, &server->streams[i]->tally);
			last = ticks_now();
		}
	}
	if (closed->first == 0)
		return;
	sum->first = sum->first == 0 ? closed->first : RTE_MIN(sum->first, closed->first);
	sum->queue_depth = least_depth(sum->queue_depth, closed->queue_depth);
	if (last > sum->last) {
		sum->last = last;
		sum->size = closed->size;
		sum->get = closed->get;
	}
}
