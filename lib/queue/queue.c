/* SPDX-License-Identifier: BSD-3-Clause */
/* One step of a queue. */
#include <errno.h>

#include "internal.h"

/* How often a sleeping queue looks at connections that are closing. */
#define CLOSING_INTERVAL (2 * MILLISECOND)

static void
begin_stop(struct o2_queue *queue)
{
	queue->stopping = true;
	queue->last_peer = &queue->nobody;
	for (uint32_t i = 0; i < queue->peers_end; i++)
		if (!STAILQ_EMPTY(&queue->peers[i].waiting))
			peer_fail_waiting(queue, &queue->peers[i], -ESHUTDOWN);
}

static void
handle_peer_notice(struct o2_queue *queue, const struct notice *notice)
{
	struct peer *peer = peer_find(queue, notice->nid);

	if (peer != NULL && (notice->kinds & NOTICE_FAIL_SENDS))
		peer_fail_waiting(queue, peer, notice->status);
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

static void
retry_blocked(struct o2_queue *queue)
{
	struct peer *peer;

	/* They have waited longest, so they get the first of whatever has become free. */
	TAILQ_FOREACH(peer, &queue->blocked, push_entry)
		peer->push_turn = TURN_DUE;
	TAILQ_CONCAT(&queue->blocked, &queue->to_push, push_entry);
	TAILQ_CONCAT(&queue->to_push, &queue->blocked, push_entry);
}

static bool
clients_have_more(const struct o2_queue *queue)
{
	const struct o2_conf *conf = queue->ni->conf;

	for (uint32_t i = 0; i < conf->clients; i++)
		if (queue->setup.queues[conf->queues + i]->handing_over)
			return true;
	return queue->feed.client != NULL && !rte_ring_empty(queue->feed.verdicts);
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

static inline unsigned int
step_data_queue(struct o2_queue *queue)
{
	unsigned int completions = likely(queue->polling) ? receive_completions(queue) : 0;
	unsigned int work = completions;

	if (unlikely(mailbox_has_mail(&queue->channel.to_queue)))
		work += handle_notices(queue);
	if (unlikely(queue->feed.client != NULL))
		work += feed_step(queue);
	if (unlikely(!TAILQ_EMPTY(&queue->closing)))
		conns_advance_closing(queue, completions == 0);
	if (unlikely(queue->now >= queue->next_scan))
		deadlines_scan(queue);
	if (unlikely(!TAILQ_EMPTY(&queue->blocked)))
		retry_blocked(queue);
	if (!TAILQ_EMPTY(&queue->to_push) || queue->repost.count != 0)
		queue_push(queue);
	if (unlikely(queue->stopping))
		report_finished(queue);
	return work + (!TAILQ_EMPTY(&queue->to_deliver) && queue->feed.client == NULL);
}

static inline unsigned int
step(struct o2_queue *queue, uint64_t now)
{
	OWNED_BY_CALLER(queue);
	unsigned int work = rte_ring_empty(queue->inbox) ? 0 : submit_from_inbox(queue);

	queue->now = now;
	work += likely(queue->cq != NULL) ? step_data_queue(queue) : feed_has_messages(queue);
	queue_flush_batches(queue);
	return work + !STAILQ_EMPTY(&queue->done);
}

unsigned int
queue_step(struct o2_queue *queue, uint64_t now)
{
	wakeup_disarm(&queue->wakeup);
	return step(queue, now);
}

uint64_t
queue_arm(struct o2_queue *queue, uint64_t now)
{
	bool awake = wakeup_arm(&queue->wakeup);

	if (queue->polling)
		awake |= !queue->burst.cq_arm(queue->cq);
	if (step(queue, now) != 0 || awake)
		return now;
	/* The push may have freed what a stalled peer's messages wait for. */
	if (queue->feed.client != NULL && feed_can_move(queue))
		return now;
	if (!TAILQ_EMPTY(&queue->closing) || queue->stopping != queue->finished)
		return now + CLOSING_INTERVAL;
	if (!TAILQ_EMPTY(&queue->watched))
		return queue->next_scan;
	return RTE_MAX(queue->next_keepalive_scan, queue->next_scan);
}

static void
abandon_conn(struct conn *conn)
{
	struct o2_queue *queue = conn->queue;

	for (uint32_t i = 0; i < conn->shared->receives; i++)
		if (conn->slots[i].refs != 0)
			slot_free(queue, &conn->slots[i]);
	if (queue->repost.count != 0)
		repost_flush(queue);
}

void
queue_abandon_messages(struct o2_queue *queue)
{
	TAILQ_INIT(&queue->to_deliver);
	TAILQ_INIT(&queue->stalled);
	for (uint32_t i = 0; i < queue->peers_end; i++) {
		struct conn *conn, *next;

		STAILQ_INIT(&queue->peers[i].ready);
		for (conn = TAILQ_FIRST(&queue->peers[i].conns); conn != NULL; conn = next) {
			next = TAILQ_NEXT(conn, peer_entry);
			if (conn->state == CONN_HELD)
				abandon_conn(conn);
		}
	}
}
