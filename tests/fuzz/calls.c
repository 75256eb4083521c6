/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes calls. A node that is both a client and a server faces a stranger, who sends whatever the
 * input says to the portals of calls. The stranger starts from the handles, ids and addresses that
 * it has seen, so that its messages get past the first checks.
 */
#include <errno.h>

#include "fuzz.h"
#include "lnet/cluster.h"
#include "o2_rpc.h"
#include "rpc/wire.h"

#define MAX_LINES 48
#define CALLS 4
#define BUFFER_SIZE 9000

/* seeds.py has the same numbers. */
enum action {
	STRANGER_CALLS,   /* any message, in the session that the node opened for it */
	STRANGER_ANSWERS, /* any message, about the node's latest message to it */
	STRANGER_REPLIES,
	STRANGER_MOVES_BULK,
	NODE_CALLS,
	NODE_CANCELS,
	NODE_REPLIES,
	TIME_PASSES,
	ACTIONS,
};

struct line {
	uint8_t action;
	uint8_t kind; /* or the action's own argument */
	uint16_t length;
	uint64_t match_change, id_change; /* added to what the stranger has seen */
	uint8_t data[sizeof(struct rpc_bulk_header)];
} __attribute__((packed));

static struct world {
	struct member *node, *stranger;
	struct o2_rpc *rpc;
	struct o2_rpc_queue *rq;
	uint64_t handle;                  /* the stranger's session */
	uint64_t match, id, bulk_address; /* from the node's latest messages */
	struct o2_call calls[CALLS];      /* user is set while one is in flight */
	uint8_t buffer[BUFFER_SIZE];      /* for the server's transfers, and the stranger's */
	uint8_t payloads[MAX_LINES][BUFFER_SIZE];
} world;

static void
broken(struct sim_clock *clock __rte_unused, const char *text)
{
	fuzz_fail(__FILE__, __LINE__, text);
}

static void
stranger_receives(void *arg __rte_unused, struct o2_queue *queue, struct o2_rx *rxs,
                  unsigned int count)
{
	for (const struct o2_rx *rx = rxs; rx < rxs + count; rx++) {
		uint8_t kind = rpc_word_kind(rx->offset);
		struct o2_tx *tx;

		if (rx->portal == RPC_PORTAL_MESSAGES && kind == RPC_OPENED) {
			world.handle = ((const struct rpc_opened *)rx->data)->handle;
		} else if (rx->portal == RPC_PORTAL_MESSAGES && kind < RPC_TO_CLIENT) {
			world.match = rx->match_bits;
			world.id = rx->hdr_data;
			if (kind == RPC_BULK_CALL && rx->data != NULL)
				world.bulk_address =
					((const struct rpc_bulk_header *)rx->data)->address;
		}
		if (rx->data != NULL || o2_tx_alloc(o2_queue_port(queue), &tx, 1) != 0) {
			o2_rx_release(queue, rx, 1);
			continue;
		}
		*tx = (struct o2_tx){.buf = world.buffer, .length = BUFFER_SIZE};
		o2_rx_accept(queue, rx, tx);
	}
}

static void
stranger_sends(const struct line *line, uint8_t *payload, struct o2_tx message)
{
	struct o2_tx *tx;

	if (o2_tx_alloc(o2_lnet_port(world.stranger->lnet), &tx, 1) != 0)
		return;
	*tx = message;
	tx->nid = world.node->nid;
	tx->match_bits += line->match_change;
	tx->hdr_data += line->id_change;
	tx->buf = memcpy(payload, line->data, sizeof(line->data));
	tx->length = line->length % BUFFER_SIZE;
	REQUIRE(o2_lnet_tx_burst(world.stranger->threads[0].lq, &tx, 1) == 1);
}

/* Service 0 moves bulk if the call offers any, and otherwise echoes. Service 9 is collected. */
static void
handle(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg __rte_unused)
{
	const struct o2_bulk local = {.buf = world.buffer,
	                              .length = request->bulk_length % BUFFER_SIZE};

	if (request->flags == 0)
		REQUIRE(o2_rpc_reply(rq, request, 0, request->data, request->length) == 0);
	else
		REQUIRE((request->flags == O2_CALL_SINK ? o2_rpc_bulk_write : o2_rpc_bulk_read)(
				rq, request, 0, &local, NULL, NULL) == 0);
}

/* The buffers are freed here, so that ASan reports whatever touches them afterwards. */
static void
call_done(struct o2_rpc_queue *rq __rte_unused, struct o2_call *call)
{
	REQUIRE(call->user != NULL);
	REQUIRE(call->outcome == O2_CALL_REPLIED || call->status < 0);
	call->user = NULL;
	free(call->reply);
	free(call->bulk.buf);
}

static void
node_calls(const struct line *line)
{
	struct o2_call *call = &world.calls[line->kind % CALLS];
	uint32_t length = line->length % BUFFER_SIZE;

	if (call->user != NULL)
		return;
	*call = (struct o2_call){
		.nid = world.stranger->nid,
		.flags = line->kind >> 4 & 7,
		.timeout_ms = (uint16_t)line->id_change,
		.reply = malloc(length / 2 + 1),
		.reply_size = length / 2 + 1,
		.bulk = {calloc(1, length + 1), length + 1},
		.done = call_done,
		.user = call,
	};
	REQUIRE(o2_rpc_call_burst(world.rq, &call, 1) == 1);
}

static void
perform(const struct line *line, uint8_t *payload)
{
	enum action action = line->action % ACTIONS;
	struct o2_tx message = {.match_bits = world.match, .hdr_data = world.id};
	struct o2_rpc_request *request;

	if (action == STRANGER_CALLS)
		message = (struct o2_tx){.match_bits = world.handle};
	if (action <= STRANGER_REPLIES) {
		message.portal =
			action == STRANGER_REPLIES ? RPC_PORTAL_REPLIES : RPC_PORTAL_MESSAGES;
		message.offset = rpc_word(line->kind, line->action / ACTIONS * 9 % 72, 0);
		stranger_sends(line, payload, message);
	} else if (action == STRANGER_MOVES_BULK) {
		message.portal = RPC_PORTAL_BULK - (line->kind >> 1 & 1);
		message.op = line->kind & 1;
		message.match_bits = world.bulk_address;
		message.offset = world.id + line->id_change;
		stranger_sends(line, payload, message);
	} else if (action == NODE_CALLS) {
		node_calls(line);
	} else if (action == NODE_CANCELS) {
		o2_rpc_cancel(world.rq, &world.calls[line->kind % CALLS]);
	} else if (action == NODE_REPLIES && o2_rpc_requests(world.rq, &request, 1) == 1) {
		REQUIRE(o2_rpc_reply(world.rq, request, 0, payload, line->length % BUFFER_SIZE) ==
		        0);
	}
	cluster_run(world.node->cluster,
	            action == TIME_PASSES ? line->length % 3000 * MILLISECOND : 2 * MILLISECOND);
}

int
LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
	REQUIRE(cluster_prepare(128) == 0);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct o2_rpc_conf conf = {.slots = 4,
	                                 .max_requests = 4,
	                                 .max_clients = 3,
	                                 .memory_mb = 1,
	                                 .client_timeout_ms = 2000};
	const o2_nid_t nids[] = {cluster_nid(0, 1, 0), cluster_nid(0, 2, 0)};
	struct cluster *cluster = cluster_create(1, broken);

	memset(&world, 0, offsetof(struct world, buffer));
	world.node = member_open(cluster, &nids[0], 1, size % 2 != 0 ? "queues=2" : "", NULL);
	world.stranger = member_open(cluster, &nids[1], 1, "", NULL);
	world.stranger->app.receive = stranger_receives;
	REQUIRE(o2_rpc_create(world.node->lnet, &conf, &world.rpc, NULL) == 0);
	REQUIRE(o2_rpc_serve(world.rpc, 0,
	                     &(struct o2_rpc_service){.handler = handle, .flags = O2_RPC_SPREAD},
	                     NULL) == 0);
	REQUIRE(o2_rpc_serve(world.rpc, 9, &(struct o2_rpc_service){0}, NULL) == 0);
	world.rq = o2_rpc_queue(world.rpc, 0);
	for (size_t i = 0; i < MAX_LINES && i < size / sizeof(struct line); i++)
		perform((const struct line *)data + i, world.payloads[i]);
	cluster_destroy(cluster);
	for (unsigned int i = 0; i < CALLS; i++)
		REQUIRE(world.calls[i].user == NULL);
	return 0;
}
