/* SPDX-License-Identifier: BSD-3-Clause */
/* One step of a queue: giving each message and completion to whoever it is for, and then timers. */
#include "step.h"

#include <limits.h>

#include <rte_ring.h>

#include "ni.h"
#include "ping.h"
#include "ports.h"
#include "queue/queue.h"
#include "send.h"
#include "service.h"

/* Upkeep holds the lock, so one step does only this much of it. */
#define UPKEEP_PER_STEP 64

static inline bool
is_push(const struct o2_rx *rx)
{
	return rx->portal == O2_PING_PORTAL && rx->match_bits == O2_PING_MATCH_BITS;
}

/* How many messages from the first on have its portal. count is not 0. */
static inline size_t
count_same_portal(const struct o2_rx *rxs, size_t count)
{
	const struct o2_rx *rx = rxs, *const end = rxs + count;
	const uint8_t portal = rxs->portal;

	while (++rx != end && rx->portal == portal)
		continue;
	return rx - rxs;
}

/* Give the first message, and those like it that follow, to their portal. Returns how many. */
static inline unsigned int
take_run(struct o2_lnet_queue *lq, uint32_t ni, struct o2_rx *rxs, unsigned int count)
{
	const struct lnet_service *service = lq->lnet->portals[rxs->portal].service;

	if (service == NULL) {
		lnet_msg_take(lq, ni, rxs);
		return 1;
	}

	/* On the ping portal, the next one may be a push. */
	const size_t length =
		likely(rxs->portal != O2_PING_PORTAL) ? count_same_portal(rxs, count) : 1;

	service->ops->receive(service->arg, lq, lq->queues[ni], rxs, length);
	return length;
}

/* Take the node's own messages out. Returns how many are left for the application. */
static __rte_noinline unsigned int
take_local(struct o2_lnet_queue *lq, uint32_t ni, struct o2_rx *rxs, unsigned int count)
{
	const uint64_t open = atomic_load_explicit(&lq->lnet->open_portals, memory_order_acquire);
	const uint64_t watched = open | (uint64_t)lq->lnet->multi_rail << O2_PING_PORTAL;
	size_t at = 0, left;

	/* The application's first messages stay where they are. */
	while (at < count && (watched >> rxs[at].portal % O2_PORTALS & 1) == 0)
		at += count_same_portal(&rxs[at], count - at);
	for (left = at; at < count;) {
		if (unlikely(is_push(&rxs[at])))
			lnet_take_push(lq, ni, &rxs[at++]);
		else if (open >> rxs[at].portal & 1)
			at += take_run(lq, ni, &rxs[at], count - at);
		else
			rxs[left++] = rxs[at++];
	}
	return left;
}

/* As take_local(), where some may be for other networks. */
static __rte_noinline unsigned int
take_with_transit(struct o2_lnet_queue *lq, uint32_t ni, struct o2_rx *rxs, unsigned int count)
{
	const struct lnet_service *router = lq->lnet->transit;
	unsigned int local = 0;

	for (unsigned int at = 0, end; at < count; at = end) {
		for (end = at; end < count && rxs[end].op == OP_TRANSIT;)
			end++;
		if (end != at)
			router->ops->transit(router->arg, lq, lq->queues[ni], rxs + at, end - at);
		else
			rxs[local++] = rxs[end++];
	}
	return take_local(lq, ni, rxs, local);
}

static __rte_always_inline unsigned int
take_messages(struct o2_lnet_queue *lq, uint32_t ni, struct o2_rx *rxs, unsigned int count)
{
	const struct o2_lnet *lnet = lq->lnet;

	if (unlikely(lnet->forwards))
		return take_with_transit(lq, ni, rxs, count);
	return lnet->multi_rail || lnet->open_portals != 0 ? take_local(lq, ni, rxs, count) : count;
}

unsigned int
o2_lnet_take_rx(struct o2_lnet_queue *lq, struct o2_rx *rxs, unsigned int count)
{
	return take_messages(lq, 0, rxs, count);
}

/* Give the first completion, and those with its tag that follow, to their owner. Returns how many.
 */
static inline unsigned int
take_tagged(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count)
{
	const uint16_t tag = txs[0]->tag;
	size_t length = 1;

	if (tag == O2_LNET_TAG) {
		lnet_op_completed(lq, txs[0]);
		return 1;
	}
	while (length < count && txs[length]->tag == tag)
		length++;

	const struct lnet_service *service = &lq->lnet->services[tag - O2_LNET_TAG - 1];

	service->ops->complete(service->arg, lq, txs, length);
	return length;
}

/* Take out the completions of ops and services. Returns how many are left for the application. */
static __rte_noinline unsigned int
take_own(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count)
{
	const uint32_t services = lq->lnet->service_count;
	size_t at = 0, left;

#pragma GCC unroll 8
	for (; at < count; at++)
		if (txs[at]->tag >= O2_LNET_TAG)
			break;
	for (left = at; at < count;) {
		if (txs[at]->tag >= O2_LNET_TAG && txs[at]->tag <= O2_LNET_TAG + services)
			at += take_tagged(lq, txs + at, count - at);
		else
			txs[left++] = txs[at++];
	}
	return left;
}

static __rte_always_inline unsigned int
take_completions(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count)
{
	if (lq->tracked != 0)
		count = lnet_sends_completed(lq, txs, count);
	return (lq->ops | lq->lnet->service_count) != 0 ? take_own(lq, txs, count) : count;
}

unsigned int
o2_lnet_take_done(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count)
{
	return take_completions(lq, txs, count);
}

static __rte_always_inline unsigned int
collect_completions(struct o2_lnet_queue *lq, struct o2_queue *queue, const struct o2_lnet_app *app)
{
	struct o2_tx *txs[O2_LNET_BURST];
	unsigned int done = o2_tx_done(queue, txs, RTE_DIM(txs));
	unsigned int left = take_completions(lq, txs, done);

	if (left == 0)
		return done;
	if (likely(app != NULL) && likely(app->complete != NULL))
		app->complete(app->arg, txs, left);
	else
		o2_tx_free(lq->lnet->port, txs, left);
	return done;
}

static __rte_always_inline unsigned int
collect_messages(struct o2_lnet_queue *lq, uint32_t ni, const struct o2_lnet_app *app)
{
	struct o2_queue *queue = lq->queues[ni];
	struct o2_rx rxs[O2_LNET_BURST];
	unsigned int received = o2_rx_burst(queue, rxs, RTE_DIM(rxs));
	unsigned int left = received != 0 ? take_messages(lq, ni, rxs, received) : 0;

	if (left == 0)
		return received;
	if (likely(app != NULL) && likely(app->receive != NULL)) {
		app->receive(app->arg, queue, rxs, left);
	} else {
		o2_rx_drop(queue, rxs, left);
		LNET_COUNT(lq->stats.dropped, left);
	}
	return received;
}

/* Collect from one port's queue. Completions come first, since they free buffers. */
static __rte_always_inline unsigned int
collect(struct o2_lnet_queue *lq, uint32_t ni, const struct o2_lnet_app *app)
{
	struct o2_queue *queue = lq->queues[ni];
	unsigned int done = queue_has_completions(queue) ? collect_completions(lq, queue, app) : 0;

	return done + (queue_may_have_messages(queue) ? collect_messages(lq, ni, app) : 0);
}

static __rte_noinline unsigned int
run_upkeep(struct o2_lnet_queue *lq)
{
	struct o2_lnet *lnet = lq->lnet;
	struct lnet_timer *timer;
	unsigned int count = 0;

	lnet_lock(lnet);
	while (count < UPKEEP_PER_STEP &&
	       (timer = lnet_timers_take(&lnet->upkeep, lq->now)) != NULL) {
		if (!lnet_stopping(lnet))
			timer->expired(timer);
		count++;
	}
	lnet->upkeep_due = lnet_timers_next(&lnet->upkeep);
	lnet_unlock(lnet);
	/* A ping that upkeep has started may be for a port that is new to this queue. */
	if (lnet_ports_are_stale(lnet, &lq->ports))
		lnet_queue_update(lq);
	return count;
}

static __rte_noinline unsigned int
run_timers(struct o2_lnet_queue *lq)
{
	struct lnet_timer *timer;
	unsigned int count = 0;

	for (; (timer = lnet_timers_take(&lq->timers, lq->now)) != NULL; count++)
		timer->expired(timer);
	return count;
}

static inline bool
has_backlog(const struct o2_lnet_queue *lq)
{
	return ((uintptr_t)STAILQ_FIRST(&lq->waiting) | (uintptr_t)TAILQ_FIRST(&lq->outbox) |
	        (uintptr_t)lq->parked) != 0;
}

static __rte_noinline unsigned int
flush_backlog(struct o2_lnet_queue *lq)
{
	unsigned int work = lq->parked != NULL ? lnet_sends_retry(lq) : 0;

	if (!STAILQ_EMPTY(&lq->waiting))
		work += lnet_flush_ops(lq);
	if (!TAILQ_EMPTY(&lq->outbox))
		work += lnet_flush_outbox(lq);
	lq->stalled = has_backlog(lq);
	return work;
}

/* All of a step but the ports. lq->now is the present. */
static __rte_always_inline unsigned int
poll_node(struct o2_lnet_queue *lq)
{
	struct o2_lnet *lnet = lq->lnet;
	unsigned int work = ring_has_items(lq->inbox) ? lnet_read_inbox(lq) : 0;

	if (lq->timers.first != NULL && unlikely(lq->timers.first->when <= lq->now))
		work += run_timers(lq);
	if (unlikely(lnet->upkeep_due <= lq->now) && lq == lnet->main)
		work += run_upkeep(lq);
	if (lnet->service_count != 0)
		work += lnet_services_poll(lq);
	if (has_backlog(lq))
		work += flush_backlog(lq);
	return work;
}

unsigned int
o2_lnet_poll(struct o2_lnet_queue *lq)
{
	struct o2_lnet *lnet = lq->lnet;

	lq->now = lnet_now(lnet);
	if (lq == lnet->main)
		lnet_links_check(lnet, &lq->ports);
	if (unlikely(lnet_ports_are_stale(lnet, &lq->ports)))
		lnet_queue_update(lq);
	return poll_node(lq);
}

unsigned int
o2_lnet_serve(struct o2_lnet_queue *lq)
{
	unsigned int work = 0;

	LNET_FOREACH_BIT(ni, lq->ports.held)
		work += collect(lq, ni, NULL);
	return work + o2_lnet_poll(lq);
}

void
lnet_after_control(struct o2_lnet *lnet, struct lnet_port_set *set)
{
	bool running = false;

	lnet_links_check(lnet, set);
	LNET_FOREACH_BIT(ni, set->held)
		if (unlikely(lnet->nis[ni].state == O2_NI_REMOVING))
			lnet->nis[ni].drained = port_is_drained(set->ports[ni]);
	if (likely(!lnet_stopping(lnet)) || !lnet->siblings_running ||
	    lnet_ports_are_stale(lnet, set))
		return;
	LNET_FOREACH_BIT(ni, set->held & ~set->stopped)
		o2_port_stop(set->ports[ni]);
	set->stopped = set->held;
	LNET_FOREACH_BIT(ni, set->held & ~UINT64_C(1))
		running |= !o2_port_stopped(set->ports[ni]);
	if (!running) {
		lnet->siblings_running = false;
		lnet_wake_all(lnet);
	}
}

/* A control step makes system calls, so a thread that also moves data takes them at intervals. */
static __rte_noinline unsigned int
run_control(struct o2_lnet_queue *lq)
{
	unsigned int work = 0;

	LNET_FOREACH_BIT(ni, lq->ports.held)
		work += unlikely(lq->control_due)
		                ? o2_control_poll(lq->ports.ports[ni])
		                : port_control_if_due(lq->ports.ports[ni], lq->now);
	if (unlikely(work != 0 || lq->control_due || lq->lnet->stopping))
		lnet_after_control(lq->lnet, &lq->ports);
	lq->control_due = false;
	return work;
}

/* Poll and collect from the ports other than the first, and let go of those that have finished. */
static __rte_noinline unsigned int
step_siblings(struct o2_lnet_queue *lq, const struct o2_lnet_app *app)
{
	/* A port that was leaving before this poll and yields nothing will never yield more. */
	uint64_t finished = lq->ports.leaving;
	unsigned int work = 0;

	LNET_FOREACH_BIT(ni, lq->ports.held & ~UINT64_C(1)) {
		if (queue_poll_at(lq->queues[ni], lq->now) == 0)
			continue;
		collect(lq, ni, app);
		finished &= ~(UINT64_C(1) << ni);
		work++;
	}
	/* The services must have heard that the port is gone. */
	if (unlikely(finished != 0) && lq->events_seen == lq->lnet->events_made)
		lnet_ports_release(lq->lnet, &lq->ports, finished);
	return work;
}

unsigned int
o2_lnet_step(struct o2_lnet_queue *lq, const struct o2_lnet_app *app)
{
	unsigned int work = 0;

	lq->now = port_now(lq->lnet->port);
	if (lq->runs_control)
		work = run_control(lq);
	if (unlikely(lnet_ports_are_stale(lq->lnet, &lq->ports)))
		lnet_queue_update(lq);
	if (queue_poll_at(lq->queue, lq->now) != 0) {
		collect(lq, 0, app);
		work++;
	}
	if (lq->ports.held != 1)
		work += step_siblings(lq, app);
	return work + poll_node(lq);
}

void
lnet_queue_drain(struct o2_lnet_queue *lq, const struct o2_lnet_app *app)
{
	/* A stopped port fails a send at once, so this must end even if completions start more. */
	uint32_t rounds = lq->lnet->options->ntx / O2_LNET_BURST + 2;

	while (rounds-- != 0 && o2_lnet_step(lq, app) != 0)
		continue;
}

uint64_t
lnet_queue_deadline(const struct o2_lnet_queue *lq)
{
	const struct o2_lnet *lnet = lq->lnet;
	uint64_t first = lnet_timers_next(&lq->timers);

	if (!rte_ring_empty(lq->inbox) || lnet_ports_are_stale(lnet, &lq->ports) ||
	    lq->ports.leaving != 0)
		return 0;
	/* Nothing signals that a descriptor, or room in a ring, has come free. */
	if (has_backlog(lq))
		first = RTE_MIN(first, lq->stalled ? lnet_now(lnet) + MILLISECOND * 3 / 2 : 0);
	if (lq == lnet->main)
		first = RTE_MIN(first, (uint64_t)lnet->upkeep_due);
	return RTE_MIN(first, lnet_services_deadline(lq));
}

int
o2_lnet_timeout(const struct o2_lnet_queue *lq)
{
	uint64_t deadline = lnet_queue_deadline(lq), now = lnet_now(lq->lnet);

	if (deadline == NEVER)
		return -1;
	/* Rounded down, so that a paced load is not late. */
	return deadline <= now ? 0 : RTE_MIN((deadline - now) / MILLISECOND, (uint64_t)INT_MAX);
}

int
lnet_queue_arm(struct o2_lnet_queue *lq, struct lnet_watch *watch)
{
	int milliseconds = INT_MAX;

	/* Whatever one step hands to another that is armed already, a wakeup reports. */
	watch->count = 0;
	if (lq->runs_control) {
		LNET_FOREACH_BIT(ni, lq->ports.held) {
			milliseconds = RTE_MIN(milliseconds, o2_control_arm(lq->ports.ports[ni]));
			watch->fds[watch->count++] =
				(struct pollfd){o2_control_fd(lq->ports.ports[ni]), POLLIN, 0};
		}
		lnet_after_control(lq->lnet, &lq->ports);
		lq->control_due = true;
	}
	LNET_FOREACH_BIT(ni, lq->ports.held) {
		milliseconds = RTE_MIN(milliseconds, o2_queue_arm(lq->queues[ni]));
		watch->fds[watch->count++] =
			(struct pollfd){o2_queue_fd(lq->queues[ni]), POLLIN, 0};
	}
	return milliseconds;
}
