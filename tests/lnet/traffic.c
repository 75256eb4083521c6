/* SPDX-License-Identifier: BSD-3-Clause */
/* Checked traffic between simulated nodes, and a plain gateway. See traffic.h. */
#include "traffic.h"

#include "lnet/ni.h"
#include "lnet/service.h"
#include "queue/transit.h"
#include "sim/objects.h"

#define MAX_MESSAGES (1U << 18)
#define NO_BUFFER UINT8_MAX

enum tag {
	TAG_SENT,
	TAG_ACCEPTED
};

/* What is known of a message. Its index is in its match bits, and its payload repeats that. */
static struct record {
	struct flow *flow;
	uint64_t deadline;
	uint64_t word; /* the payload of a message of 8 bytes */
	uint32_t timeout_ms;
	uint8_t buffer;
	bool delivered, completed, failed, unsent;
} records[MAX_MESSAGES];
static uint32_t record_count;

#define CHECK(endpoint, ...) SIM_REQUIRE(&(endpoint)->member->cluster->net.clock, __VA_ARGS__)

void
traffic_reset(void)
{
	record_count = 0;
}

uint64_t
traffic_failed_but_delivered(void)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < record_count; i++)
		count += records[i].failed && records[i].delivered;
	return count;
}

/* A payload has its message's number in the first word of each KiB, and in its last word. */
static void
stamp(void *payload, uint32_t length, uint64_t number)
{
	for (uint32_t at = 0; at + sizeof(number) <= length; at += 1024)
		memcpy((char *)payload + at, &number, sizeof(number));
	if (length >= sizeof(number))
		memcpy((char *)payload + length - sizeof(number), &number, sizeof(number));
}

static void
check_stamp(struct endpoint *endpoint, const void *payload, uint32_t length, uint64_t number)
{
	for (uint32_t at = 0; at + sizeof(number) <= length; at += 1024)
		CHECK(endpoint,
		      memcmp((const char *)payload + at, &number, sizeof(number)) == 0 &&
		              memcmp((const char *)payload + length - sizeof(number), &number,
		                     sizeof(number)) == 0,
		      "message %lu is damaged", number);
}

/* Give the descriptor a buffer from the region. Returns its index, or NO_BUFFER. */
static uint8_t
take_buffer(struct endpoint *endpoint, struct o2_tx *tx)
{
	struct o2_error error;

	if (endpoint->region == NULL)
		CHECK(endpoint,
		      o2_mem_alloc(o2_lnet_port(endpoint->lnet), TRAFFIC_BUFFERS * TRAFFIC_MAX_SIZE,
		                   0, &endpoint->region, &error) == 0,
		      "%s", error.text);
	if (endpoint->free_count == 0)
		return NO_BUFFER;

	uint8_t index = endpoint->free_buffers[--endpoint->free_count];

	tx->mem = endpoint->region;
	tx->buf = (char *)o2_mem_addr(endpoint->region) + index * TRAFFIC_MAX_SIZE;
	return index;
}

static void
put_buffer(struct endpoint *endpoint, uint8_t index)
{
	if (index != NO_BUFFER)
		endpoint->free_buffers[endpoint->free_count++] = index;
}

static void
count_arrival(struct endpoint *endpoint, o2_nid_t from, o2_nid_t to)
{
	struct arrivals *pair = endpoint->arrivals;

	while (pair->count != 0 && (pair->from != from || pair->to != to))
		CHECK(endpoint, ++pair != endpoint->arrivals + RTE_DIM(endpoint->arrivals),
		      "too many pairs");
	*pair = (struct arrivals){from, to, pair->count + 1};
}

uint64_t
arrived(const struct endpoint *endpoint, o2_nid_t from, o2_nid_t to)
{
	uint64_t count = 0;

	for (size_t i = 0; i < RTE_DIM(endpoint->arrivals); i++)
		if ((from == 0 || endpoint->arrivals[i].from == from) &&
		    (to == 0 || endpoint->arrivals[i].to == to))
			count += endpoint->arrivals[i].count;
	return count;
}

static void
accept_bulk(struct endpoint *endpoint, struct o2_queue *queue, const struct o2_rx *rx)
{
	struct o2_tx *tx;

	CHECK(endpoint, o2_tx_alloc(o2_lnet_port(endpoint->lnet), &tx, 1) == 0, "no descriptor");

	uint8_t buffer = take_buffer(endpoint, tx);

	CHECK(endpoint, buffer != NO_BUFFER, "no buffer for a message");
	tx->length = rx->length;
	tx->tag = TAG_ACCEPTED;
	tx->user = (void *)(uintptr_t)(rx->match_bits << 16 | rx->op << 8 | buffer);
	stamp(tx->buf, tx->length, rx->op == O2_GET ? rx->match_bits : UINT64_MAX);
	o2_rx_accept(queue, rx, tx);
}

static void
receive(void *arg, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	struct endpoint *endpoint = arg;

	for (const struct o2_rx *rx = rxs; rx != rxs + count; rx++) {
		CHECK(endpoint, rx->portal == TRAFFIC_PORTAL && rx->match_bits < record_count,
		      "the application gets a message that nobody sent");

		struct record *record = &records[rx->match_bits];

		CHECK(endpoint, !record->delivered, "message %lu arrives twice", rx->match_bits);
		CHECK(endpoint, !record->unsent, "message %lu arrives unsent", rx->match_bits);
		record->delivered = true;
		count_arrival(endpoint, rx->nid, o2_port_info(o2_queue_port(queue))->nid);
		if (rx->data == NULL) {
			accept_bulk(endpoint, queue, rx);
			continue;
		}
		check_stamp(endpoint, rx->data, rx->length, rx->match_bits);
		o2_rx_release(queue, rx, 1);
	}
}

static void
count_outcome(struct flow *flow, int status, uint64_t now)
{
	flow->in_flight--;
	if (status != 0) {
		flow->failed++;
		flow->last_error = status;
		return;
	}
	flow->succeeded++;
	if (flow->last_success != 0)
		flow->longest_pause = RTE_MAX(flow->longest_pause, now - flow->last_success);
	flow->last_success = now;
}

static void
sent(struct endpoint *endpoint, const struct o2_tx *tx)
{
	struct record *record = &records[tx->match_bits];
	uint64_t number = tx->match_bits, now = cluster_now(endpoint->member->cluster);

	CHECK(endpoint, !record->completed, "message %lu completes twice", number);
	CHECK(endpoint, now <= record->deadline + SECOND, "message %lu completes late", number);
	CHECK(endpoint,
	      tx->nid == record->flow->to && tx->via == 0 && tx->timeout_ms == record->timeout_ms,
	      "the descriptor of message %lu comes back changed", number);
	record->completed = true;
	record->failed = tx->status != 0;
	record->unsent = record->failed && (tx->fault & O2_FAULT_UNSENT);
	CHECK(endpoint, !(record->unsent && record->delivered), "message %lu arrived unsent",
	      number);
	if (tx->status == 0 && (tx->op == O2_GET || (tx->flags & O2_TX_ACK)))
		CHECK(endpoint, record->delivered, "message %lu succeeds and has not arrived",
		      number);
	if (tx->status == 0 && tx->op == O2_GET)
		check_stamp(endpoint, tx->buf, tx->length, number);
	put_buffer(endpoint, record->buffer);
	count_outcome(record->flow, tx->status, now);
}

static void
complete(void *arg, struct o2_tx **txs, unsigned int count)
{
	struct endpoint *endpoint = arg;

	for (unsigned int i = 0; i < count; i++) {
		uintptr_t user = (uintptr_t)txs[i]->user;

		if (txs[i]->tag == TAG_SENT) {
			sent(endpoint, txs[i]);
			continue;
		}
		if (txs[i]->status == 0 && (uint8_t)(user >> 8) == O2_PUT)
			check_stamp(endpoint, txs[i]->buf, txs[i]->length, user >> 16);
		put_buffer(endpoint, user);
	}
	o2_tx_free(o2_lnet_port(endpoint->lnet), txs, count);
}

static void
prepare(struct endpoint *endpoint, struct flow *flow, struct o2_tx *tx)
{
	struct record *record = &records[record_count];
	uint64_t timeout = flow->timeout_ms != 0 ? flow->timeout_ms * MILLISECOND
	                                         : endpoint->lnet->options->timeout * SECOND;

	CHECK(endpoint, record_count < MAX_MESSAGES, "too many messages");
	*record = (struct record){
		.flow = flow,
		.deadline = cluster_now(endpoint->member->cluster) + timeout,
		.timeout_ms = flow->timeout_ms,
		.buffer = NO_BUFFER,
	};
	tx->nid = flow->to;
	tx->portal = TRAFFIC_PORTAL;
	tx->match_bits = record_count++;
	tx->op = flow->op;
	tx->flags = flow->op == O2_PUT && !flow->no_ack ? O2_TX_ACK : 0;
	tx->length = flow->size;
	tx->timeout_ms = flow->timeout_ms;
	tx->buf = &record->word;
	if (flow->size > sizeof(record->word)) {
		record->buffer = take_buffer(endpoint, tx);
		CHECK(endpoint, record->buffer != NO_BUFFER, "no buffer to send from");
	}
	stamp(tx->buf, tx->length, flow->op == O2_PUT ? tx->match_bits : UINT64_MAX);
}

static unsigned int
send_more(struct endpoint *endpoint, struct flow *flow, struct o2_lnet_queue *lq)
{
	struct o2_port *port = o2_lnet_port(endpoint->lnet);
	uint32_t window = flow->window ?: 1;
	struct o2_tx *txs[O2_LNET_BURST];
	unsigned int count = RTE_MIN(RTE_MIN(flow->left, RTE_DIM(txs)),
	                             (uint64_t)(window - RTE_MIN(window, flow->in_flight)));

	if (count == 0 || o2_tx_alloc(port, txs, count) != 0)
		return 0;
	for (unsigned int i = 0; i < count; i++)
		prepare(endpoint, flow, txs[i]);

	unsigned int taken = o2_lnet_tx_burst(lq, txs, count);

	for (unsigned int i = taken; i < count; i++)
		put_buffer(endpoint, records[--record_count].buffer);
	o2_tx_free(port, txs + taken, count - taken);
	flow->left -= taken;
	flow->in_flight += taken;
	return taken;
}

static int
work(void *arg, struct o2_lnet_queue *lq)
{
	struct endpoint *endpoint = arg;
	int started = 0;

	for (unsigned int i = 0; i < endpoint->flow_count && !lnet_stopping(endpoint->lnet); i++)
		if (endpoint->flows[i].queue == lq->index)
			started += send_more(endpoint, &endpoint->flows[i], lq);
	return started;
}

static void
check_all_completed(struct member *member)
{
	struct endpoint *endpoint = member->app.arg;

	for (unsigned int i = 0; i < endpoint->flow_count; i++) {
		CHECK(endpoint, endpoint->flows[i].in_flight == 0, "%u descriptors never complete",
		      endpoint->flows[i].in_flight);
		endpoint->flows[i].left = 0;
	}
	endpoint->lnet = NULL;
}

struct endpoint *
endpoint_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count,
              const char *options)
{
	struct endpoint *endpoint = sim_alloc_lasting(&cluster->net, sizeof(*endpoint));

	endpoint->member = member_open(cluster, nids, count, options, NULL);
	endpoint->lnet = endpoint->member->lnet;
	endpoint->member->app = (struct o2_lnet_app){
		.receive = receive, .complete = complete, .work = work, .arg = endpoint};
	endpoint->member->closed = check_all_completed;
	for (; endpoint->free_count < TRAFFIC_BUFFERS; endpoint->free_count++)
		endpoint->free_buffers[endpoint->free_count] = endpoint->free_count;
	return endpoint;
}

struct flow *
flow_start(struct endpoint *endpoint, struct flow model)
{
	struct flow *flow = endpoint->flows;

	/* A flow that is done gives up its place once all are taken. */
	if (endpoint->flow_count < TRAFFIC_MAX_FLOWS)
		flow += endpoint->flow_count++;
	else
		while (!flow_is_done(flow))
			CHECK(endpoint, ++flow != endpoint->flows + TRAFFIC_MAX_FLOWS,
			      "too many flows");
	*flow = model;
	member_wake(endpoint->member);
	return flow;
}

/* Returns false if the first message cannot go on. */
static bool
forward_one(struct member *member, struct o2_lnet_queue *lq, struct o2_queue *queue,
            struct o2_rx *rx)
{
	uint64_t near = lnet_active_nis(lq->lnet, o2_nid_net(transit_destination(rx)));
	struct lnet_fields header;
	struct o2_tx *tx;

	if (rx->data == NULL || near == 0 || o2_tx_alloc(lq->lnet->port, &tx, 1) != 0)
		return false;
	transit_header(queue, rx, &header);
	transit_prepare(tx, header.dst_nid, &header);
	tx->buf = sim_alloc_lasting(&member->cluster->net, tx->length + 1);
	transit_take(queue, rx, tx->buf);
	if (o2_tx_burst(lq->queues[__builtin_ctzll(near)], &tx, 1) == 0)
		o2_tx_free(lq->lnet->port, &tx, 1);
	return true;
}

static void
forward(void *arg, struct o2_lnet_queue *lq, struct o2_queue *queue, struct o2_rx *rxs,
        unsigned int count)
{
	for (struct o2_rx *rx = rxs; rx != rxs + count; rx++) {
		while (transit_count(rx) != 0 && forward_one(arg, lq, queue, rx))
			continue;
		o2_rx_drop(queue, rx, transit_count(rx) != 0);
	}
}

void
gateway_advertise(struct member *gateway, bool routing)
{
	lnet_lock(gateway->lnet);
	gateway->lnet->advertises_routing = routing;
	lnet_publish(gateway->lnet);
	lnet_unlock(gateway->lnet);
}

struct member *
gateway_open(struct cluster *cluster, const o2_nid_t *nids, unsigned int count, const char *options)
{
	static const struct lnet_service_ops ops = {.transit = forward};
	struct member *member = member_open(cluster, nids, count, options, NULL);
	uint16_t tag;

	SIM_REQUIRE(&cluster->net.clock, lnet_service_add(member->lnet, &ops, member, 0, &tag) == 0,
	            "cannot add a service");
	gateway_advertise(member, true);
	return member;
}
