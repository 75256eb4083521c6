/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Responses that arrive on another queue than the one whose descriptor waits for them. That happens
 * when a response returns through another router, or on another rail.
 *
 * Only its own queue may touch a waiting descriptor. So the receive buffer is passed, through the
 * inboxes, to each queue that has a response in it, and at last back to the queue that received it,
 * which alone can post it again. A queue has at most RELAY_MAX buffers away, and every inbox has
 * room for all of those.
 */
#include "internal.h"

static void
pass_to(struct o2_queue *to, struct rx_buffer *buffer)
{
	rte_ring_mp_enqueue(to->inbox, (void *)((uintptr_t)buffer | RELAY_MARK));
	wakeup_notify(&to->wakeup);
}

void
responses_receive(struct o2_queue *queue, struct rx_buffer *buffer)
{
	struct o2_queue *owner = responses_match(queue, buffer);

	if (likely(owner == NULL)) {
		responses_finish(queue, buffer);
	} else if (queue->relayed == RELAY_MAX) {
		STAILQ_INSERT_TAIL(&queue->to_relay, buffer, entry);
	} else {
		queue->relayed++;
		queue->away++;
		COUNT(queue, rx_relayed);
		pass_to(owner, buffer);
	}
}

static struct rx_buffer *
unmark(void *marked)
{
	return (struct rx_buffer *)((uintptr_t)marked - RELAY_MARK);
}

void
relay_arrive(struct o2_queue *queue, void *marked)
{
	struct rx_buffer *buffer = unmark(marked);
	struct o2_queue *receiver = buffer->conn->queue;

	if (receiver != queue) {
		struct o2_queue *owner = responses_match(queue, buffer);

		pass_to(owner != NULL ? owner : receiver, buffer);
		return;
	}
	queue->relayed--;
	queue->away--;
	responses_receive(queue, buffer);
	while (queue->relayed < RELAY_MAX && (buffer = STAILQ_FIRST(&queue->to_relay)) != NULL) {
		STAILQ_REMOVE_HEAD(&queue->to_relay, entry);
		responses_receive(queue, buffer);
	}
}

void
relay_return_all(struct o2_queue *queue)
{
	void *item;

	while (rte_ring_sc_dequeue(queue->inbox, &item) == 0)
		if (((uintptr_t)item & RELAY_MARK) != 0)
			pass_to(unmark(item)->conn->queue, unmark(item));
}
