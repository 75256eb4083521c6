/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Subject: the whole library, through its public API, with 8-byte PUTs. The arguments are a number
 * of idle peers, the program that makes them, and options as NAME=VALUE.
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "count.h"
#include "ports.h"

/* Enough that completions, which come a round late, never hold up a burst. */
#define DESCRIPTORS (4 * BURST_MAX)

static struct o2_port *ports[2];
static struct o2_queue *sender, *receiver;
static struct o2_tx *unused[DESCRIPTORS];
static unsigned int unused_count = DESCRIPTORS;
static uint64_t payloads[DESCRIPTORS];

static void
start_idle_peers(unsigned int peers, char **argv)
{
	char first_node[16];

	/* Turns "PEERS PROGRAM OPTION..." into "PROGRAM FIRST_NODE OPTION...". */
	argv[0] = argv[1];
	argv[1] = first_node;
	for (unsigned int i = 0; i < peers; i += IDLE_PEERS_PER_PROCESS) {
		snprintf(first_node, sizeof(first_node), "%u", FIRST_IDLE_PEER + i);
		if (posix_spawn(&(pid_t){0}, argv[0], NULL, NULL, argv, environ) != 0)
			errx(EXIT_FAILURE, "cannot start %s", argv[0]);
		await_peers(ports, 2, 1 + i + IDLE_PEERS_PER_PROCESS);
	}
	argv[1] = NULL;
}

void
subject_open(int argc, char **argv)
{
	struct o2_conf *conf;

	if (argc < 2)
		errx(EXIT_FAILURE, "give the number of idle peers, and their program");
	conf = start_eal(argv + 2);
	ports[0] = open_node(conf, SENDER);
	ports[1] = open_node(conf, RECEIVER);
	o2_conf_free(conf);
	sender = o2_port_queue(ports[0], 0);
	receiver = o2_port_queue(ports[1], 0);
	o2_peer_connect(ports[0], node_nid(RECEIVER));
	await_peers(ports, 2, 1);
	start_idle_peers(strtoul(argv[0], NULL, 10), argv);

	if (o2_tx_alloc(ports[0], unused, DESCRIPTORS) != 0)
		errx(EXIT_FAILURE, "too few descriptors");
	for (unsigned int i = 0; i < DESCRIPTORS; i++) {
		unused[i]->nid = node_nid(RECEIVER);
		unused[i]->portal = 1;
		unused[i]->buf = &payloads[i];
		unused[i]->length = sizeof(payloads[i]);
	}
}

void
subject_send(struct tally *tally, unsigned int burst)
{
	struct tally local = *tally; /* so that it stays in registers */
	struct o2_tx **txs;

	o2_queue_poll(sender);
	unused_count += o2_tx_done(sender, unused + unused_count, DESCRIPTORS - unused_count);
	if (unused_count < burst)
		return;
	unused_count -= burst;
	txs = unused + unused_count;
	for (unsigned int i = 0; i < burst; i++) {
		if (txs[i]->status != 0)
			errx(EXIT_FAILURE, "a PUT failed: %s", strerror(-txs[i]->status));
		tally_write(&local, txs[i]->buf);
	}
	*tally = local;
	if (o2_tx_burst(sender, txs, burst) != burst)
		errx(EXIT_FAILURE, "the queue refused a PUT");
}

void
subject_receive(struct tally *tally, unsigned int burst)
{
	struct o2_rx rxs[BURST_MAX];
	struct tally local = *tally;
	unsigned int count;

	o2_queue_poll(receiver);
	count = o2_rx_burst(receiver, rxs, burst);
	for (unsigned int i = 0; i < count; i++)
		tally_read(&local, rxs[i].data, rxs[i].length, sizeof(payloads[0]));
	*tally = local;
	o2_rx_release(receiver, rxs, count);
}

/* The end of the process closes the ports, and takes the idle peers with it. */
void
subject_close(void)
{
}
