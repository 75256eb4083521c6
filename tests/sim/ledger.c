/* SPDX-License-Identifier: BSD-3-Clause */
/* The ledger: what was sent, what arrived and what was reported must agree. */
#include <errno.h>
#include <string.h>

#include "config/conf.h"
#include "world.h"

#define LIE(message, condition, what)                                                     \
	REQUIRE((message)->from->world, condition, "message %u from %08x to %08x: " what, \
	        (message)->id, o2_nid_addr((message)->from->nid), o2_nid_addr((message)->to))

struct message *
ledger_open(struct node *from, o2_nid_t to, struct order order)
{
	struct world *world = from->world;
	struct sim_clock *clock = node_clock(from);

	if (world->message_count + 1 >= world->message_capacity) {
		struct message **old = world->messages;

		world->message_capacity = 2 * world->message_capacity + 256;
		world->messages = sim_alloc(clock, world->message_capacity * sizeof(*old));
		if (old != NULL)
			memcpy(world->messages, old, (world->message_count + 1) * sizeof(*old));
		sim_free(clock, old);
	}

	struct message *message = sim_alloc_lasting(&world->net, sizeof(*message));

	*message = (struct message){++world->message_count, from, to, .order = order,
	                            .submitted = clock->now};
	world->messages[message->id] = message;
	world->unfinished++;
	NOTE(from,
	     order.op == O2_GET ? "m%ld GET of %ld bytes from %08lx"
	     : order.ack        ? "m%ld PUT of %ld bytes to %08lx, with ACK"
	                        : "m%ld PUT of %ld bytes to %08lx",
	     message->id, order.length, o2_nid_addr(to));
	return message;
}

void
ledger_withdraw(struct world *world)
{
	NOTE(world->messages[world->message_count]->from, "m%ld is pushed back",
	     world->message_count, 0, 0);
	world->message_count--;
	world->unfinished--;
}

/*
 * Every header field follows from the id. The portals are clear of LNet's own, and neighbours share
 * one, so that a burst has runs of like messages.
 */
void
ledger_label(const struct message *message, struct o2_tx *tx)
{
	tx->nid = message->to;
	tx->via = message->order.via;
	tx->op = message->order.op;
	tx->match_bits = message->id;
	tx->hdr_data = message->order.op == O2_PUT ? ~(uint64_t)message->id : 0;
	tx->portal = 1 + message->id / 8 % 40;
	tx->offset = message->id * 8;
	tx->flags = message->order.ack && message->order.op == O2_PUT ? O2_TX_ACK : 0;
}

/* Whether guarantee 3 covers the message. */
static bool
is_ordered(const struct message *message)
{
	const struct o2_port *port = message->from->port;

	return port != NULL && o2_port_conf(port)->conns_per_peer == 1 &&
	       message->order.op == O2_PUT && message->order.length <= O2_INLINE_MAX;
}

static bool
same_stream(const struct message *a, const struct message *b)
{
	return a->from == b->from && a->to == b->to && a->order.queue == b->order.queue &&
	       a->order.by_ring == b->order.by_ring;
}

/* Being overtaken is excused by a failure that may be reported later, so the verdict waits. */
static void
note_order(struct world *world, struct message *message)
{
	if (!is_ordered(message))
		return;
	for (uint32_t id = message->id + 1; id <= RTE_MIN(world->message_count, message->id + 256);
	     id++) {
		const struct message *later = world->messages[id];

		if (later->receiver == message->receiver && same_stream(later, message) &&
		    is_ordered(later)) {
			message->overtaken = id;
			return;
		}
	}
}

struct message *
ledger_arrive(struct node *node, const struct o2_rx *rx)
{
	struct world *world = node->world;
	struct o2_tx label;

	REQUIRE(world, rx->match_bits >= 1 && rx->match_bits <= world->message_count,
	        "guarantee 2: %08x got a message that nobody sent", o2_nid_addr(node->nid));

	struct message *message = world->messages[rx->match_bits];

	NOTE(node, "m%ld arrives", message->id, 0, 0);
	ledger_label(message, &label);
	LIE(message, message->fate == FATE_UNSEEN, "guarantee 2: delivered twice");
	LIE(message, node->nid == message->to, "guarantee 2: delivered to another node");
	LIE(message,
	    rx->nid == message->from->nid && rx->via == 0 && rx->pid == O2_PID &&
	            rx->op == label.op && rx->length == message->order.length &&
	            (rx->op == O2_GET || rx->hdr_data == label.hdr_data) &&
	            rx->portal == label.portal && rx->offset == label.offset &&
	            ((rx->flags & O2_RX_ACK) != 0) == (label.flags != 0),
	    "guarantee 2: its header changed");
	LIE(message, rx->data == NULL || memcmp(rx->data, payload_of(message->id), rx->length) == 0,
	    "guarantee 2: its payload changed");
	message->fate = FATE_SEEN;
	message->receiver = node;
	note_order(world, message);
	return message;
}

void
ledger_check_status(struct node *node, int status)
{
	switch (-status) {
	case EPROTO:
	case EMSGSIZE:
		REQUIRE(node->world, node->world->misbehaving, "%08x blames a sound peer: %s",
		        o2_nid_addr(node->nid), o2_strerror(status));
		break;
	case 0:
	case ENETDOWN:
	case EHOSTUNREACH:
	case ECONNREFUSED:
	case ECONNRESET:
	case ESTALE:
	case ECONNABORTED:
	case ETIMEDOUT:
	case ENODATA:
	case EREMOTEIO:
	case ENOBUFS:
	case ENOMEM:
	case ESHUTDOWN:
		break;
	default:
		sim_fail(node_clock(node), "%08x reports %d, which o2_tx.h does not allow here",
		         o2_nid_addr(node->nid), status);
	}
}

void
ledger_complete(struct message *message, int status, uint32_t actual)
{
	struct world *world = message->from->world;
	bool answered = message->order.op == O2_GET || message->order.ack;

	NOTE(message->from, "m%ld completes: %ld, %ld bytes", message->id, status,
	     status == 0 ? actual : 0);
	LIE(message, message->finished == 0, "guarantee 1: it completes twice");
	message->finished = world_now(world);
	message->status = status;
	world->unfinished--;
	if (status == 0 && answered) {
		LIE(message, message->fate == FATE_TAKEN, "guarantee 2: success without delivery");
		LIE(message, actual == message->taken, "it reports the wrong length");
	}
}

static bool
stream_failed_by(const struct world *world, const struct message *message)
{
	for (uint32_t id = 1; id <= message->overtaken; id++)
		if (same_stream(world->messages[id], message) && world->messages[id]->status != 0 &&
		    world->messages[id]->status != -ENODATA)
			return true;
	return false;
}

void
ledger_close(struct world *world)
{
	for (uint32_t id = 1; id <= world->message_count; id++) {
		const struct message *message = world->messages[id];

		LIE(message, message->finished != 0, "guarantee 1: it never completes");
		LIE(message,
		    message->status != -ENODATA || message->fate != FATE_TAKEN ||
		            message->answer_failed || message->cut_by_kernel,
		    "it is reported as unmatched, but was taken");
		LIE(message, !message->unsent || message->fate == FATE_UNSEEN,
		    "it is reported as never posted, but arrived");
		LIE(message, !message->refused || message->status != 0,
		    "its answer was refused, yet it succeeded");
		LIE(message, message->overtaken == 0 || stream_failed_by(world, message),
		    "guarantee 3: overtaken, though nothing failed");
	}
	sim_free(&world->net.clock, world->messages);
}
