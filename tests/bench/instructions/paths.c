/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Subject: the library's paths for 8-byte messages, through its public API. The arguments are the
 * traffic, the number of receivers, and options as NAME=VALUE. The traffic is one of:
 *
 *   put, put-ack, get   bursts of that operation; with several receivers, they are taken in turn
 *   echo                a lone PUT goes to and fro, and each hop counts as a message
 *   idle                nothing, and each poll counts as a message
 */
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

#include "count.h"
#include "ports.h"

#define RECEIVERS_MAX 64
/* Enough that completions, which come a round late, never hold up a burst. */
#define BURSTS_IN_FLIGHT 2

/* A port, and the descriptors with which it sends. */
struct end {
	struct o2_queue *queue;
	struct tally tally; /* of what is sent to it */
	struct o2_tx **unused;
	unsigned int unused_count, descriptor_count;
};

static enum {
	PUT,
	PUT_ACK,
	GET,
	ECHO,
	IDLE
} traffic;
static struct end sender, receivers[RECEIVERS_MAX];
static unsigned int receiver_count;

static void
give_descriptors(struct end *end, unsigned int count, unsigned int to)
{
	uint64_t *payloads = calloc(count, sizeof(*payloads));

	end->unused = calloc(count, sizeof(*end->unused));
	end->unused_count = end->descriptor_count = count;
	if (payloads == NULL || end->unused == NULL ||
	    o2_tx_alloc(o2_queue_port(end->queue), end->unused, count) != 0)
		errx(EXIT_FAILURE, "too few descriptors");
	for (unsigned int i = 0; i < count; i++) {
		end->unused[i]->nid = node_nid(to);
		end->unused[i]->op = traffic == GET ? O2_GET : O2_PUT;
		end->unused[i]->flags = traffic == PUT_ACK ? O2_TX_ACK : 0;
		end->unused[i]->portal = 1;
		end->unused[i]->buf = &payloads[i];
		end->unused[i]->length = sizeof(*payloads);
	}
}

void
subject_open(int argc, char **argv)
{
	static const char *const names[] = {"put", "put-ack", "get", "echo", "idle"};
	struct o2_port *ports[1 + RECEIVERS_MAX];

	receiver_count = argc >= 2 ? strtoul(argv[1], NULL, 10) : 0;
	if (receiver_count < 1 || receiver_count > RECEIVERS_MAX)
		errx(EXIT_FAILURE, "give the traffic, and 1 to %d receivers", RECEIVERS_MAX);
	while (strcmp(argv[0], names[traffic]) != 0)
		if (traffic++ == IDLE)
			errx(EXIT_FAILURE, "there is no traffic called %s", argv[0]);

	struct o2_conf *conf = start_eal(argv + 2);

	ports[0] = open_node(conf, SENDER);
	sender.queue = o2_port_queue(ports[0], 0);
	set_option(conf, "ntx", "64");
	set_option(conf, "max_peers", "16");
	set_option(conf, "bounce_mb", "0");
	for (unsigned int i = 0; i < receiver_count; i++) {
		ports[1 + i] = open_node(conf, RECEIVER + i);
		receivers[i].queue = o2_port_queue(ports[1 + i], 0);
		o2_peer_connect(ports[1 + i], node_nid(SENDER));
		await_peers((struct o2_port *[]){ports[1 + i], ports[0]}, 2, 1);
	}
	o2_conf_free(conf);
	give_descriptors(&sender, BURSTS_IN_FLIGHT * BURST_MAX * receiver_count, RECEIVER);
	give_descriptors(&receivers[0], BURSTS_IN_FLIGHT, SENDER);
}

/* Poll, and collect the completions. Returns how many there were. */
static unsigned int
collect(struct end *end)
{
	struct o2_tx **txs = end->unused + end->unused_count;
	unsigned int count;

	o2_queue_poll(end->queue);
	count = o2_tx_done(end->queue, txs, end->descriptor_count - end->unused_count);
	end->unused_count += count;
	for (unsigned int i = 0; i < count; i++) {
		if (txs[i]->status != 0)
			errx(EXIT_FAILURE, "a request failed: %s", strerror(-txs[i]->status));
		if (traffic == GET)
			tally_read(&end->tally, txs[i]->buf, txs[i]->actual, sizeof(uint64_t));
	}
	return count;
}

/* Send a burst to each of several ends. Successive descriptors go to successive ends. */
static void
send_to(struct end *from, struct end *to, unsigned int ends, unsigned int burst)
{
	unsigned int count = ends * burst;

	if (from->unused_count < count)
		return;
	from->unused_count -= count;

	struct o2_tx **txs = from->unused + from->unused_count;

	for (unsigned int i = 0; i < count; i++) {
		if (ends > 1)
			txs[i]->nid = node_nid(RECEIVER + i % ends);
		if (traffic != GET)
			tally_write(&to[i % ends].tally, txs[i]->buf);
	}
	if (o2_tx_burst(from->queue, txs, count) != count)
		errx(EXIT_FAILURE, "the queue refused a request");
}

/* Take and settle the requests that a poll has received. Returns how many there were. */
static unsigned int
serve(struct end *end, unsigned int burst)
{
	struct o2_rx rxs[BURST_MAX];
	struct iovec replies[BURST_MAX];
	uint64_t numbers[BURST_MAX];
	unsigned int count = o2_rx_burst(end->queue, rxs, burst);

	for (unsigned int i = 0; i < count; i++) {
		replies[i] = (struct iovec){&numbers[i], sizeof(numbers[i])};
		if (traffic == GET)
			tally_write(&sender.tally, &numbers[i]);
		else
			tally_read(&end->tally, rxs[i].data, rxs[i].length, sizeof(uint64_t));
	}
	if (traffic != GET)
		o2_rx_release(end->queue, rxs, count);
	else if (o2_rx_reply_burst(end->queue, rxs, replies, count) != count)
		errx(EXIT_FAILURE, "a reply could not go at once");
	return count;
}

void
subject_send(struct tally *tally, unsigned int burst)
{
	if (traffic == IDLE) {
		o2_queue_poll(sender.queue);
		tally->received++;
		return;
	}

	unsigned int completed = collect(&sender);

	if (traffic == PUT_ACK || traffic == GET)
		tally->received += completed;
	if (traffic == ECHO)
		tally->received += serve(&sender, burst);
	send_to(&sender, receivers, receiver_count, burst);
}

void
subject_receive(struct tally *tally, unsigned int burst)
{
	if (traffic == ECHO) {
		collect(&receivers[0]);
		tally->received += serve(&receivers[0], burst);
		send_to(&receivers[0], &sender, 1, burst);
		return;
	}
	for (unsigned int i = 0; traffic != IDLE && i < receiver_count; i++) {
		o2_queue_poll(receivers[i].queue);

		unsigned int served = serve(&receivers[i], burst);

		tally->received += traffic == PUT ? served : 0;
	}
}

/* The end of the process closes the ports. */
void
subject_close(void)
{
}
