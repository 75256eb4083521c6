/* SPDX-License-Identifier: BSD-3-Clause */
/* One step of a queue, and what the control step tells a queue as a whole. */
#include <errno.h>

#include "common/log.h"
#include "writer.h"

/* How often a sleeping queue looks at connections that are closing. */
#define CLOSING_INTERVAL (2 * MILLISECOND)
/* This many misuses are logged one by one, and after that ever fewer. */
#define MISUSES_LOGGED 8

static void
begin_stop(struct o2_queue *queue)
{
	queue->stopping = 1;
	queue_leave_group(queue);
	for (uint32_t i = 0; i < queue->peers_end; i++)
		if (!STAILQ_EMPTY(&queue->peers[i].waiting))
			peer_fail_waiting(queue, &queue->peers[i], -ESHUTDOWN);
}

static void
handle_peer_notice(struct o2_queue *queue, const struct notice *notice)
{
	struct peer *peer = peer_find(queue, notice->nid);

	if (peer != NULL && (notice->kinds & NOTICE_FAIL_SENDS)) {
		peer_fail_waiting(queue, peer, notice->status);
		peer_announce(queue, peer, QUEUE_PEER_DIAL_FAILED, 0, notice->status);
	}
	if (peer != NULL && (notice->kinds & NOTICE_PROBE))
		conns_probe(queue, peer);
}

static void
handle_notice(struct o2_queue *queue, const struct notice *notice)
{
	if (notice->shared != NULL)
		conn_handle_notice(queue, notice);
	if (notice->kinds & (NOTICE_FAIL_SENDS | NOTICE_PROBE))
		handle_peer_notice(queue, notice);
	if (notice->kinds & NOTICE_STOP)
		begin_stop(queue);
	if (notice->kinds & NOTICE_RESUME)
		queue->polling = true;
	if (notice->kinds & NOTICE_SUSPEND) {
		queue->polling = false;
		mailbox_post(&queue->channel.to_control, &queue->notice_slot, NOTICE_SUSPENDED);
	}
}

static unsigned int
handle_notices(struct o2_queue *queue)
{
	struct notice notices[QUEUE_BURST];
	unsigned int count = mailbox_receive(&queue->channel.to_queue, notices, RTE_DIM(notices));

	for (unsigned int i = 0; i < count; i++)
		handle_notice(queue, &notices[i]);
	return count;
}

/* Blocked peers have waited longest, so they get the first of whatever has become free. */
static void
retry_blocked(struct o2_queue *queue)
{
	struct peer *peer;

	TAILQ_FOREACH(peer, &queue->blocked, send_entry)
		peer->send_turn = TURN_DUE;
	TAILQ_CONCAT(&queue->blocked, &queue->to_send, send_entry);
	TAILQ_CONCAT(&queue->to_send, &queue->blocked, send_entry);
}

static bool
clients_have_more(const struct o2_queue *queue)
{
	const struct o2_conf *conf = queue->ni->conf;

	for (uint32_t i = 0; i < conf->clients; i++)
		if (queue->setup.queues[conf->queues + i]->handing_over)
			return true;
	return queue->forward.client != NULL && !rte_ring_empty(queue->forward.settlements);
}

static void
report_finished(struct o2_queue *queue)
{
	if (queue->finished || queue->away != 0 || clients_have_more(queue) ||
	    !rte_ring_empty(queue->inbox))
		return;
	queue->finished = true;
	mailbox_post(&queue->channel.to_control, &queue->notice_slot, NOTICE_FINISHED);
}

void
queue_flush_rings(struct o2_queue *queue)
{
	if (queue->outbox.count != 0)
		outbox_flush(queue);
	if (queue->cq == NULL)
		atomic_store_explicit(&queue->handing_over, false, memory_order_release);
	else if (mailbox_has_pending(&queue->channel.to_control))
		mailbox_flush(&queue->channel.to_control);
}

static inline bool
has_rx_room(const struct o2_queue *queue)
{
	return queue->hooks.rx_room == NULL || *queue->hooks.rx_room != 0;
}

static __rte_noinline unsigned int
step_client(struct o2_queue *queue)
{
	unsigned int work = submit_from_inbox(queue);

	queue_flush_rings(queue);
	return work + (forward_has_messages(queue) && has_rx_room(queue)) +
	       !STAILQ_EMPTY(&queue->done);
}

/* Whether a step has anything to do, apart from its completions. Most steps have not. */
static __rte_always_inline bool
has_more_to_do(const struct o2_queue *queue)
{
	uintptr_t pending = (uintptr_t)TAILQ_FIRST(&queue->to_send) |
	                    (uintptr_t)TAILQ_FIRST(&queue->blocked) |
	                    (uintptr_t)TAILQ_FIRST(&queue->closing) |
	                    (uintptr_t)TAILQ_FIRST(&queue->channel.to_control.pending) |
	                    (uintptr_t)queue->forward.client | queue->stopping;

	return pending != 0 || queue->now >= queue->next_scan || ring_has_items(queue->inbox) ||
	       ring_has_items(queue->channel.to_queue.ring);
}

static __rte_noinline unsigned int
do_more(struct o2_queue *queue, bool cq_empty)
{
	unsigned int work = 0;

	if (unlikely(ring_has_items(queue->channel.to_queue.ring)))
		work += handle_notices(queue);
	if (unlikely(queue->forward.client != NULL))
		work += forward_step(queue);
	if (unlikely(!TAILQ_EMPTY(&queue->closing)))
		conns_advance_closing(queue, cq_empty);
	if (unlikely(queue->now >= queue->next_scan))
		deadlines_scan(queue);
	if (unlikely(!TAILQ_EMPTY(&queue->blocked)))
		retry_blocked(queue);
	if (ring_has_items(queue->inbox))
		work += submit_from_inbox(queue);
	queue_send(queue);
	if (unlikely(queue->stopping))
		report_finished(queue);
	queue_flush_others(queue);
	return work;
}

/* The application has added messages and not written the doorbell. */
static __rte_noinline void
send_added(struct o2_queue *queue)
{
	queue_send(queue);
	queue_flush_others(queue);
}

static __rte_always_inline unsigned int
step(struct o2_queue *queue, uint64_t now)
{
	OWNED_BY_CALLER(queue);
	struct fab_wc wcs[QUEUE_BURST];
	unsigned int work = 0;
	bool has_batches = false;

	queue->now = now;
	if (unlikely(queue->writer.conn != NULL))
		send_added(queue);
	O2_ASSERT(queue->repost.count == 0 && queue->outbox.count == 0);
	if (likely(queue->polling)) {
		int count = queue->burst.cq_poll(queue->cq, wcs, QUEUE_BURST);

		if (count != 0) {
			receive_completions(queue, wcs, count);
			work = RTE_MAX(count, 0);
			has_batches = (queue->repost.count | queue->outbox.count) != 0;
		}
	} else if (queue->cq == NULL) {
		return step_client(queue);
	}
	if (unlikely(has_batches || has_more_to_do(queue)))
		work += do_more(queue, work == 0);
	if (!STAILQ_EMPTY(&queue->done))
		return work + 1;
	if (!STAILQ_EMPTY(&queue->to_deliver))
		return work + (queue->forward.client == NULL && has_rx_room(queue));
	return work;
}

unsigned int
queue_poll_at(struct o2_queue *queue, uint64_t now)
{
	wakeup_disarm(&queue->wakeup);
	return step(queue, now);
}

uint64_t
queue_arm(struct o2_queue *queue, uint64_t now)
{
	bool awake = wakeup_arm(&queue->wakeup);

	if (queue->writer.conn != NULL)
		send_added(queue);
	if (queue->polling)
		awake |= !queue->burst.cq_arm(queue->cq);
	if (step(queue, now) != 0 || awake)
		return now;
	/* Sending may have freed the responses that a stalled peer's messages wait for. */
	if (queue->forward.client != NULL && forward_can_move(queue))
		return now;
	if (!TAILQ_EMPTY(&queue->closing) || queue->stopping != queue->finished)
		return RTE_MIN(now + CLOSING_INTERVAL, queue->next_scan);
	if (!TAILQ_EMPTY(&queue->watched))
		return queue->next_scan;
	return RTE_MAX(queue->next_keepalive_scan, queue->next_scan);
}

static void
abandon_buffers(struct o2_queue *queue, struct conn *conn)
{
	for (uint32_t i = 0, count = conn->buffer_count; i < count; i++)
		if (conn->buffers[i].form != RX_FREE)
			rx_buffer_free(queue, &conn->buffers[i]);
	repost_flush_any(queue);
}

void
queue_abandon_messages(struct o2_queue *queue)
{
	STAILQ_INIT(&queue->to_deliver);
	STAILQ_INIT(&queue->stalled);
	for (uint32_t i = 0; i < queue->peers_end; i++) {
		struct conn *conn, *next;

		STAILQ_INIT(&queue->peers[i].ready);
		for (conn = TAILQ_FIRST(&queue->peers[i].conns); conn != NULL; conn = next) {
			next = TAILQ_NEXT(conn, peer_entry);
			if (conn->state == CONN_HELD)
				abandon_buffers(queue, conn);
		}
	}
}

void
queue_report_misuse(struct o2_queue *queue, const char *call, const char *mistake)
{
	/* Unlike the other counters, this one has several writers. */
	uint64_t count = atomic_fetch_add(&queue->counters.misuses, 1) + 1;

	if (count <= MISUSES_LOGGED || rte_is_power_of_2(count))
		O2_LOG(port, ERR, "%s(): %s (misuse %" PRIu64 " by the application)", call, mistake,
		       count);
}

struct queue_hooks *
queue_hooks(struct o2_queue *queue)
{
	return &queue->hooks;
}

uint64_t
queue_time(const struct o2_queue *queue)
{
	return queue->now;
}
