/* SPDX-License-Identifier: BSD-3-Clause */
/* The wire: performing a QP's operations in order, some time after they were flushed. */
#include <errno.h>
#include <string.h>

#include "objects.h"

#define RNR_UNLIMITED 7
#define RNR_INTERVAL (10 * MILLISECOND)

/* Nothing comes back from the peer: try again, and in the end give up. */
static void
hear_nothing(struct sim_qp *qp, struct sim_timer *timer)
{
	struct sim_net *net = qp->dev->net;

	if (qp->silent_since == 0)
		qp->silent_since = net->clock.now;
	if (net->clock.now - qp->silent_since >= net->faults.retry_time)
		sim_qp_fail(qp, -ECONNRESET);
	else
		sim_timer_set(&net->clock, timer, net->clock.now + net->faults.retry_time / 4);
}

/* Receiver not ready. Endless retries slow down, or waiting for a deadline would take ages. */
static void
wait_for_buffer(struct sim_qp *qp, struct sim_qp *peer)
{
	struct sim_net *net = qp->dev->net;
	bool shared = peer->cq->shared.size != 0;
	uint8_t limit = shared ? RNR_UNLIMITED : peer->dev->conf.rnr_retry_count;
	uint64_t pause = RNR_INTERVAL;

	if (qp->rnr_tries++ == 0) {
		RECORD(qp->dev, "c%ld receiver not ready", qp->link->serial, 0, 0);
		peer->dev->totals.rnr_waits++;
		if (!shared && net->observer.overran != NULL)
			net->observer.overran(qp);
	}
	if (limit == RNR_UNLIMITED) {
		pause = sim_between(&net->clock, 1,
		                    20 * MICROSECOND << RTE_MIN(qp->rnr_tries, 14U));
	} else if (qp->rnr_tries > limit) {
		sim_qp_fail(qp, -ECONNRESET);
		return;
	}
	sim_timer_set(&net->clock, &qp->transmit, net->clock.now + pause);
}

static uint8_t *
inside(uint8_t *start, uint64_t start_addr, size_t length, const struct sim_op *op)
{
	uint64_t offset = op->remote_addr - start_addr;

	return offset <= length && op->length <= length - offset ? start + offset : NULL;
}

/* Where a write lands, or NULL if its key does not allow it. */
static uint8_t *
find_sink(const struct sim_qp *peer, const struct sim_op *op)
{
	const struct sim_window *window;
	const struct sim_mr *mr;

	LIST_FOREACH(window, &peer->windows, entry)
		if (window->key.rkey == op->rkey && window->live)
			return inside(window->sink, window->key.addr, window->length, op);
	TAILQ_FOREACH(mr, &peer->dev->mrs, entry)
		if (mr->fab.rkey == op->rkey && op->rkey != 0)
			return inside(mr->fab.addr, (uintptr_t)mr->fab.addr, mr->fab.length, op);
	return NULL;
}

static bool
perform_write(struct sim_qp *qp, struct sim_qp *peer, struct sim_op *op)
{
	uint8_t *sink = find_sink(peer, op);

	if (sink == NULL) {
		if (qp->dev->net->observer.denied != NULL)
			qp->dev->net->observer.denied(qp);
		sim_qp_fail(qp, -EACCES);
		sim_qp_fail(peer, -EACCES);
		return false;
	}
	memcpy(sink, op->source, op->length);
	op->mr->users--;
	return true;
}

/* Returns false if the operation must wait, or has failed the QP. */
static bool
perform(struct sim_qp *qp, struct sim_op *op)
{
	struct sim_qp *peer = sim_qp_peer(qp);

	if (op->type == SIM_OP_BIND) {
		op->window->live = true;
		return true;
	}
	if (op->type == SIM_OP_REVOKE) {
		sim_window_kill(op->window);
		return true;
	}
	if (peer == NULL || peer->failed || !peer->ep->answered || !sim_dev_online(qp->dev) ||
	    !sim_dev_hears(peer->dev, qp->dev->host)) {
		hear_nothing(qp, &qp->transmit);
		return false;
	}
	qp->silent_since = 0;
	sim_ep_saw_data(peer->ep);
	if (op->type == SIM_OP_WRITE)
		return perform_write(qp, peer, op);
	CONTRACT(qp->dev, op->length <= fab_message_max(&peer->dev->fab), "too long for the peer");
	if (!sim_receive(peer, op->message, op->length)) {
		wait_for_buffer(qp, peer);
		return false;
	}
	op->message = NULL;
	qp->rnr_tries = 0;
	return true;
}

/* Take a link, in one direction, for the time that length bytes need. Returns when that ends. */
static uint64_t
take_link(uint64_t *taken_until, uint64_t bandwidth, uint64_t now, uint32_t length)
{
	if (bandwidth == 0)
		return now;
	return *taken_until = RTE_MAX(*taken_until, now) + length * SECOND / bandwidth;
}

/* Whether the next operation has crossed the links at both ends. If not, the QP waits for that. */
static bool
has_crossed(struct sim_qp *qp)
{
	struct sim_host *from = qp->dev->host, *to = qp->link->hosts[!qp->side];
	struct sim_clock *clock = &qp->dev->net->clock;
	const struct sim_op *op = qp->next_op;

	if (op->type != SIM_OP_SEND && op->type != SIM_OP_WRITE)
		return true;
	if (qp->crossing_until == 0) {
		uint64_t sent = take_link(&from->sending_until, from->traits.bandwidth, clock->now,
		                          op->length);
		uint64_t received = take_link(&to->receiving_until, to->traits.bandwidth,
		                              clock->now, op->length);

		qp->crossing_until = RTE_MAX(sent, received);
	}
	if (qp->crossing_until <= clock->now)
		return true;
	sim_timer_set(clock, &qp->transmit, qp->crossing_until);
	return false;
}

void
sim_transmit(struct sim_timer *timer)
{
	struct sim_qp *qp = container_of(timer, struct sim_qp, transmit);
	struct sim_net *net = qp->dev->net;

	for (uint64_t left = sim_spread(&net->clock, 64); qp->performed != qp->flushed; left--) {
		if (left == 0) {
			sim_timer_set(&net->clock, timer, net->clock.now + sim_delay(net) / 4);
			return;
		}
		if (!has_crossed(qp) || !perform(qp, qp->next_op))
			return;
		qp->crossing_until = 0;
		qp->next_op = STAILQ_NEXT(qp->next_op, entry);
		qp->performed++;
		if (qp->acknowledge.place == 0)
			sim_timer_set(&net->clock, &qp->acknowledge,
			              net->clock.now + sim_delay(net) +
			                      qp->dev->host->traits.ack_delay);
	}
}

/* If the path breaks first, a QP fails although its message has arrived. */
void
sim_acknowledge(struct sim_timer *timer)
{
	struct sim_qp *qp = container_of(timer, struct sim_qp, acknowledge);
	struct sim_traits *traits = &qp->dev->host->traits;
	struct sim_net *net = qp->dev->net;

	if (!sim_dev_hears(qp->dev, qp->link->hosts[!qp->side])) {
		hear_nothing(qp, timer);
		return;
	}
	if (traits->lose_acks != 0 || sim_chance(&net->clock, net->faults.lost_acks)) {
		traits->lose_acks -= traits->lose_acks != 0;
		RECORD(qp->dev, "FAULT c%ld acknowledgement lost", qp->link->serial, 0, 0);
		sim_qp_fail(qp, -ECONNRESET);
		return;
	}
	if (qp->performed == qp->flushed)
		qp->silent_since = 0;
	qp->completed = qp->performed;
	sim_cq_push(qp, (struct fab_wc){.type = FAB_WC_SENT, .done = qp->completed});
}
