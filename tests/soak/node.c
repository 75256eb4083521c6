/* SPDX-License-Identifier: BSD-3-Clause */
/* A node of the soak: paced, mixed traffic to the other three, checked against the ledger. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_memory.h>

#include "common/eal_heap.h"
#include "o2pmd.h"
#include "soak.h"

#define SENDS_PER_PEER 6U
#define SENDS (SENDS_PER_PEER * (NODES - 1))
#define SLOTS (2 * SENDS) /* the others answer peers */
#define PORTAL 9
#define BURST 16U
#define FRAGMENTS 3
#define POISON 0xa5
#define POISONED 256U /* bytes at the start of a buffer, while the library does not own it */

/* A loop that took longer was stopped or not scheduled, which excuses a late completion. */
#define STEP_MAX_MS 20U

struct slot {
	struct o2_tx *tx;
	struct o2_mem *mem; /* NULL for plain memory, which the library bounces */
	uint8_t *data;
	struct iovec iov[FRAGMENTS];
	bool busy;
	bool is_sink;
	unsigned int author; /* who numbered the message */
	uint64_t number;
	uint32_t length;
	uint64_t since_ms; /* on the node's own clock */
};

struct node {
	struct ledger *ledger;
	const struct settings *settings;
	unsigned int self;
	uint64_t random;
	struct o2_port *port;
	struct o2_queue *queue;
	uint64_t clock_ms;  /* time spent running */
	uint64_t allowance; /* thousandths of a message */
	struct slot slots[SLOTS];
};

#define REQUIRE(node, condition, format, ...)                                       \
	do {                                                                        \
		if (!(condition))                                                   \
			soak_fail("node %u: " format, (node)->self, ##__VA_ARGS__); \
	} while (0)

static uint64_t
pattern(unsigned int author, uint64_t number, uint32_t offset)
{
	return ((number * NODES + author) << 20 | offset) * 0x9e3779b97f4a7c15U;
}

static void
fill(const struct slot *slot)
{
	for (uint32_t offset = 0; offset < slot->length; offset += 8) {
		uint64_t word = pattern(slot->author, slot->number, offset);

		memcpy(slot->data + offset, &word, sizeof(word));
	}
}

static void
verify(struct node *node, const uint8_t *data, uint32_t length, unsigned int author,
       uint64_t number)
{
	for (uint32_t offset = 0; offset < length; offset += 8) {
		uint64_t word = pattern(author, number, offset);
		int differs = length - offset >= 8 ? memcmp(data + offset, &word, 8)
		                                   : memcmp(data + offset, &word, length - offset);

		REQUIRE(node, !differs, "message %u/%" PRIu64 " is corrupt at byte %u of %u",
		        author, number, offset, length);
	}
}

/* Add flags to a message's entry, and return those that it had. */
static uint32_t
mark(struct node *node, unsigned int author, uint64_t number, uint32_t flags)
{
	uint32_t entry =
		atomic_fetch_or(&node->ledger->of[author].entries[number % LEDGER_SPAN], flags);

	REQUIRE(node, entry >> ENTRY_LAP_SHIFT == number / LEDGER_SPAN,
	        "message %u/%" PRIu64 " is not a recent one", author, number);
	REQUIRE(node, ~(entry | flags) & (ENTRY_ACKED | ENTRY_SINK_FAILED),
	        "message %u/%" PRIu64 " was acknowledged, but its sink failed", author, number);
	return entry;
}

static void
give_memory(struct node *node, struct slot *slot)
{
	struct o2_error error = {.text = "no memory"};

	if (slot->mem == NULL)
		free(slot->data);
	o2_mem_free(slot->mem);
	slot->mem = NULL;
	/* Each slot keeps its kind of memory, so that the process's size can level off. */
	if ((slot - node->slots) % 3 == 0)
		slot->data = malloc(O2_MTU);
	else if (o2_mem_alloc(node->port, O2_MTU, 0, &slot->mem, &error) == 0)
		slot->data = o2_mem_addr(slot->mem);
	else
		slot->data = NULL;
	REQUIRE(node, slot->data != NULL, "%s", error.text);
	memset(slot->data, POISON, O2_MTU);
}

/* Hand the slot's buffer to its descriptor, whole or in fragments. */
static void
occupy(struct node *node, struct slot *slot)
{
	struct o2_tx *tx = slot->tx;

	for (uint32_t i = 0; i < POISONED; i++)
		REQUIRE(node, slot->data[i] == POISON, "a buffer was written after its completion");
	if (slot->mem != NULL && draw(&node->random, 4 * (uint64_t)node->settings->rate) == 0)
		give_memory(node, slot);
	if (!slot->is_sink)
		fill(slot);
	*tx = (struct o2_tx){
		.buf = slot->data, .length = slot->length, .mem = slot->mem, .user = slot};
	if (slot->length >= FRAGMENTS && draw(&node->random, 4) == 0) {
		size_t part = slot->length / FRAGMENTS;

		for (size_t i = 0; i < FRAGMENTS; i++)
			slot->iov[i] = (struct iovec){slot->data + i * part, part};
		slot->iov[FRAGMENTS - 1].iov_len += slot->length % FRAGMENTS;
		tx->buf = slot->iov;
		tx->iovcnt = FRAGMENTS;
	}
	slot->busy = true;
	slot->since_ms = node->clock_ms;
}

static uint32_t
draw_length(struct node *node)
{
	if (draw(&node->random, 8) > 0)
		return draw(&node->random, 1 + (O2_INLINE_MAX >> draw(&node->random, 10)));

	uint32_t length =
		O2_INLINE_MAX + draw(&node->random, 2 * O2_MTU >> draw(&node->random, 12));

	return RTE_MIN(length, O2_MTU);
}

static void
send_one(struct node *node)
{
	unsigned int index = draw(&node->random, SENDS);
	unsigned int peer = (node->self + 1 + index / SENDS_PER_PEER) % NODES;
	struct account *account = &node->ledger->of[node->self];
	struct slot *slot = &node->slots[index];
	struct o2_tx *tx = slot->tx;

	if (slot->busy)
		return;
	slot->author = node->self;
	slot->number = account->next_number++;
	slot->length = draw_length(node);
	slot->is_sink = draw(&node->random, 4) == 0;
	account->entries[slot->number % LEDGER_SPAN] = slot->number / LEDGER_SPAN
	                                               << ENTRY_LAP_SHIFT;
	occupy(node, slot);
	tx->nid = o2_port_info(node->port)->nid - node->self + peer;
	tx->portal = PORTAL;
	tx->match_bits = slot->number;
	tx->hdr_data = slot->length;
	tx->op = slot->is_sink ? O2_GET : O2_PUT;
	tx->flags = !slot->is_sink && draw(&node->random, 2) == 0 ? O2_TX_ACK : 0;
	REQUIRE(node, o2_tx_burst(node->queue, &tx, 1) == 1, "a descriptor was not accepted");
}

static void
serve(struct node *node, const struct o2_rx *rx)
{
	unsigned int author = o2_nid_addr(rx->nid) - FIRST_ADDRESS;
	struct slot *slot = &node->slots[SENDS];

	REQUIRE(node,
	        author < NODES && rx->portal == PORTAL &&
	                (rx->op == O2_GET || rx->hdr_data == rx->length),
	        "a message has a corrupt header");
	REQUIRE(node, !(mark(node, author, rx->match_bits, ENTRY_SEEN) & ENTRY_SEEN),
	        "message %u/%" PRIu64 " came twice", author, rx->match_bits);
	if (rx->data != NULL) {
		verify(node, rx->data, rx->length, author, rx->match_bits);
		o2_rx_release(node->queue, rx, 1);
		return;
	}
	while (slot < &node->slots[SLOTS] && slot->busy)
		slot++;
	if (slot == &node->slots[SLOTS]) {
		mark(node, author, rx->match_bits, ENTRY_SINK_FAILED);
		o2_rx_drop(node->queue, rx, 1);
		return;
	}
	slot->author = author;
	slot->number = rx->match_bits;
	slot->length = rx->length;
	slot->is_sink = rx->op == O2_PUT;
	occupy(node, slot);
	o2_rx_accept(node->queue, rx, slot->tx);
}

static void
settle_own(struct node *node, const struct slot *slot)
{
	struct account *account = &node->ledger->of[node->self];
	const struct o2_tx *tx = slot->tx;

	if (tx->status != 0) {
		account->tallies[TALLY_FAILED]++;
		return;
	}
	if (tx->op == O2_GET || tx->flags & O2_TX_ACK) {
		REQUIRE(node, mark(node, node->self, slot->number, ENTRY_ACKED) & ENTRY_SEEN,
		        "message %" PRIu64 " was acknowledged but never delivered", slot->number);
		REQUIRE(node, tx->actual == slot->length,
		        "message %" PRIu64 " moved %u of %u bytes", slot->number, tx->actual,
		        slot->length);
		account->reached[o2_nid_addr(tx->nid) - FIRST_ADDRESS]++;
	}
	account->tallies[tx->op == O2_GET               ? TALLY_GETS
	                 : slot->length > O2_INLINE_MAX ? TALLY_BULK_PUTS
	                                                : TALLY_SMALL_PUTS]++;
	account->tallies[TALLY_BYTES] += slot->length;
}

static void
complete(struct node *node, const struct o2_tx *tx)
{
	struct slot *slot = tx->user;

	REQUIRE(node, slot->busy, "a descriptor completed twice");
	REQUIRE(node, tx->status != -EINVAL && tx->status != -EFAULT && tx->status != -EPROTO,
	        "a descriptor failed: %s", o2_strerror(tx->status));
	if (slot->is_sink && tx->status == 0)
		verify(node, slot->data, slot->length, slot->author, slot->number);
	if (slot->author == node->self)
		settle_own(node, slot);
	else if (slot->is_sink && tx->status != 0)
		mark(node, slot->author, slot->number, ENTRY_SINK_FAILED);
	/* A peer that still read this source would now deliver poison. */
	memset(slot->data, POISON, POISONED);
	slot->busy = false;
}

/* Returns whether every descriptor is back. */
static bool
check_deadlines(struct node *node)
{
	bool drained = true;

	for (const struct slot *slot = node->slots; slot < &node->slots[SLOTS]; slot++) {
		REQUIRE(node,
		        !slot->busy || node->clock_ms - slot->since_ms <=
		                               (node->settings->timeout_s + 1) * 1000 + STEP_MAX_MS,
		        "message %u/%" PRIu64 " of %u bytes is over a second past its deadline",
		        slot->author, slot->number, slot->length);
		drained &= !slot->busy;
	}
	return drained;
}

static bool
is_alone(const struct node *node)
{
	struct o2_peer_info peers[NODES];
	uint32_t cursor = 0;

	for (unsigned int i = o2_peer_list(node->port, &cursor, peers, NODES); i-- > 0;)
		if (peers[i].state != O2_PEER_DOWN || peers[i].dead_dials > 0)
			return false;
	return true;
}

/* Returns whether there was anything to do. */
static bool
step(struct node *node)
{
	unsigned int work = o2_port_poll(node->port);
	struct o2_tx *txs[BURST];
	struct o2_rx rxs[BURST];
	unsigned int count = o2_tx_done(node->queue, txs, BURST);

	for (unsigned int i = 0; i < count; i++)
		complete(node, txs[i]);
	count = o2_rx_burst(node->queue, rxs, BURST);
	for (unsigned int i = 0; i < count; i++)
		serve(node, &rxs[i]);
	return work > 0;
}

static void
set(struct node *node, struct o2_conf *conf, const char *name, const char *value)
{
	struct o2_error error;

	REQUIRE(node, o2_conf_set(conf, name, value, &error) == 0, "%s", error.text);
}

#define PICK(node, ...)    \
	((const char *[]){ \
		__VA_ARGS__})[draw(&(node)->random, RTE_DIM(((const char *[]){__VA_ARGS__})))]

/* Each life has other settings. */
static void
open_port(struct node *node)
{
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error;
	char text[32];

	REQUIRE(node, conf != NULL, "no memory");
	snprintf(text, sizeof(text), "192.0.2.%u@o2ib", node->self + 1);
	set(node, conf, "nid", text);
	snprintf(text, sizeof(text), "%u", node->settings->timeout_s);
	set(node, conf, "timeout", text);
	set(node, conf, "driver", node->settings->driver);
	set(node, conf, "memory_mb", "32");
	set(node, conf, "ntx", "1024");
	set(node, conf, "peer_credits", PICK(node, "2", "8", "128"));
	set(node, conf, "conns_per_peer", PICK(node, "1", "1", "2"));
	set(node, conf, "packing", PICK(node, "on", "on", "off"));
	set(node, conf, "srq", PICK(node, "0", "256"));
	REQUIRE(node,
	        o2_eal_init(0, NULL, conf, &error) >= 0 &&
	                o2_port_open(conf, &node->port, &error) == 0,
	        "%s", error.text);
	o2_conf_free(conf);
	node->queue = o2_port_queue(node->port, 0);
	for (struct slot *slot = node->slots; slot < &node->slots[SLOTS]; slot++) {
		REQUIRE(node, o2_tx_alloc(node->port, &slot->tx, 1) == 0, "no descriptors");
		give_memory(node, slot);
	}
}

void
node_run(struct ledger *ledger, const struct settings *settings, unsigned int self, uint64_t seed)
{
	struct node node = {.ledger = ledger, .settings = settings, .self = self, .random = seed};
	struct account *account = &ledger->of[self];
	enum order order;

	open_port(&node);
	for (uint64_t last = now_ms(); (order = ledger->order) != ORDER_EXIT;) {
		uint64_t now = now_ms(), passed = RTE_MIN(now - last, (uint64_t)STEP_MAX_MS);

		last = now;
		node.clock_ms += passed;
		node.allowance = order == ORDER_SEND ? node.allowance + passed * settings->rate : 0;
		for (; node.allowance >= 1000; node.allowance -= 1000)
			send_one(&node);
		if (!step(&node))
			o2_port_wait(node.port, STEP_MAX_MS / 2);
		account->drained = check_deadlines(&node) && order == ORDER_PAUSE;
		if (account->drained)
			account->eal_bytes = eal_bytes_in_use();
		account->alone = account->drained && is_alone(&node);
	}
	o2_port_close(node.port);
	for (const struct slot *slot = node.slots; slot < &node.slots[SLOTS]; slot++)
		if (slot->mem == NULL)
			free(slot->data);
}
