/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requests that a port answers by itself: LNet pings, and the discovery pushes of a port that
 * has no node to take them.
 */
#include <errno.h>

#include "internal.h"

/* Pings may borrow one in this many of the application's descriptors. */
#define PING_TX_SHARE 64

const void *
ping_data(const struct o2_queue *queue)
{
	return queue->hooks.ping_data != NULL ? queue->hooks.ping_data : &queue->ping;
}

static uint32_t
ping_length(const struct o2_queue *queue)
{
	return queue->hooks.ping_data != NULL ? queue->hooks.ping_length : sizeof(queue->ping);
}

bool
ping_is_for_port(const struct o2_queue *queue, const struct lnet_fields *request)
{
	return is_ping_or_push(request->portal, request->match_bits) &&
	       (request->type == LNET_GET || queue->hooks.ping_data == NULL);
}

/* A ping whose sink is so large that it came as a GET_REQ needs a descriptor for its write. */
static void
write_ping(struct o2_queue *queue, struct rx_buffer *buffer, uint32_t length)
{
	struct o2_tx *pub;

	if (queue->bounce[BOUNCE_SOURCE].mr == NULL ||
	    queue->ping_txs > queue->ni->conf->ntx / PING_TX_SHARE ||
	    tx_pool_get(&queue->setup.group->pool, &pub, 1) != 0) {
		rendezvous_refuse(buffer, -ENOBUFS);
		return;
	}
	queue->ping_txs++;
	pub->buf = (void *)ping_data(queue);
	pub->length = length;
	tx_of(pub)->submitter = NULL;
	tx_of(pub)->deadline = 0;
	source_serve_get(buffer, tx_of(pub), length);
}

void
ping_answer(struct o2_queue *queue, struct rx_buffer *buffer, const struct rx_place *place)
{
	struct response *response = response_create(queue, buffer, place->record);
	uint32_t length = response->fields.length;

	/* A push is acknowledged and discarded: a port by itself keeps no one's interfaces. */
	if (response->fields.type == LNET_REPLY) {
		length = RTE_MIN(length, ping_length(queue));
		COUNT(queue, rx_pings);
	}
	if (rx_buffer_type(buffer) == O2IB_GET_REQ) {
		response_free(queue, response);
		write_ping(queue, buffer, length);
		return;
	}
	response_queue(queue, response, length);
	if (buffer->form == RX_OTHER)
		rendezvous_refuse(buffer, 0);
	else
		message_consume(queue, buffer, place);
}

bool
ping_answer_early(struct o2_queue *queue, struct rx_buffer *buffer)
{
	struct lnet_fields request;

	message_decode(buffer, NULL, &request);
	if (!ping_is_for_port(queue, &request) || !response_reserve(queue, buffer->conn->peer))
		return false;
	ping_answer(queue, buffer, &(struct rx_place){0});
	return true;
}
