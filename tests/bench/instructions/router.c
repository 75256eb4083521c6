/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Subject: a router between two ports, with 8-byte PUTs. The arguments are options as NAME=VALUE.
 * The router's whole work is in o2_lnet_step(), and neither end calls that.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <o2_rail.h>
#include <o2_router.h>

#include "count.h"
#include "ports.h"

#define DESCRIPTORS (4 * BURST_MAX)
#define NEAR_SIDE 3
#define FAR_SIDE 4

static struct o2_lnet_queue *router;
static struct o2_queue *sender, *receiver;
static struct o2_tx *unused[DESCRIPTORS];
static unsigned int unused_count = DESCRIPTORS;
static uint64_t payloads[DESCRIPTORS];

static o2_nid_t
far_nid(unsigned int node)
{
	return o2_nid_make(o2_nid_net(node_nid(node)) + 1, o2_nid_addr(node_nid(node)));
}

static struct o2_lnet *
open_router(struct o2_conf *conf)
{
	/* This program runs the control steps, and only until the connections are up. */
	const struct o2_lnet_conf lnet_conf = {.flags = O2_LNET_CONTROL_THREAD};
	char near[O2_NID_TEXT_SIZE], far[O2_NID_TEXT_SIZE], both[2 * O2_NID_TEXT_SIZE];
	struct o2_router *opened;
	struct o2_error error;

	snprintf(both, sizeof(both), "%s,%s", o2_nid_format(node_nid(NEAR_SIDE), near),
	         o2_nid_format(far_nid(FAR_SIDE), far));
	set_option(conf, "nid", both);
	set_option(conf, "tiny_router_buffers", "64");
	set_option(conf, "small_router_buffers", "512");
	set_option(conf, "large_router_buffers", "1");
	if (o2_router_open(conf, &lnet_conf, &opened, &error) != 0)
		errx(EXIT_FAILURE, "%s", error.text);
	return o2_router_lnet(opened);
}

void
subject_open(int argc __attribute__((unused)), char **argv)
{
	struct o2_conf *conf = start_eal(argv);
	struct o2_port *ports[4] = {open_node(conf, SENDER)};
	char text[O2_NID_TEXT_SIZE];
	struct o2_error error;

	set_option(conf, "nid", o2_nid_format(far_nid(RECEIVER), text));
	if (o2_port_open(conf, &ports[1], &error) != 0)
		errx(EXIT_FAILURE, "%s", error.text);

	struct o2_lnet *lnet = open_router(conf);

	o2_conf_free(conf);
	router = o2_lnet_queue_at(lnet, 0);
	sender = o2_port_queue(ports[0], 0);
	receiver = o2_port_queue(ports[1], 0);
	ports[2] = o2_lnet_ni_port(lnet, node_nid(NEAR_SIDE));
	ports[3] = o2_lnet_ni_port(lnet, far_nid(FAR_SIDE));
	o2_peer_connect(ports[0], node_nid(NEAR_SIDE));
	o2_peer_connect(ports[1], far_nid(FAR_SIDE));
	await_peers(ports, 4, 1);

	if (o2_tx_alloc(ports[0], unused, DESCRIPTORS) != 0)
		errx(EXIT_FAILURE, "too few descriptors");
	for (unsigned int i = 0; i < DESCRIPTORS; i++) {
		unused[i]->nid = far_nid(RECEIVER);
		unused[i]->via = node_nid(NEAR_SIDE);
		unused[i]->portal = 1;
		unused[i]->buf = &payloads[i];
		unused[i]->length = sizeof(payloads[i]);
	}
}

void
subject_send(struct tally *tally, unsigned int burst)
{
	o2_queue_poll(sender);
	unused_count += o2_tx_done(sender, unused + unused_count, DESCRIPTORS - unused_count);
	if (unused_count < burst)
		return;
	unused_count -= burst;
	for (unsigned int i = 0; i < burst; i++)
		tally_write(tally, unused[unused_count + i]->buf);
	if (o2_tx_burst(sender, unused + unused_count, burst) != burst)
		errx(EXIT_FAILURE, "the queue refused a PUT");
}

void
subject_receive(struct tally *tally, unsigned int burst)
{
	struct o2_rx rxs[BURST_MAX];
	unsigned int count;

	o2_lnet_step(router, NULL);
	step_device();
	o2_queue_poll(receiver);
	count = o2_rx_burst(receiver, rxs, burst);
	for (unsigned int i = 0; i < count; i++)
		tally_read(tally, rxs[i].data, rxs[i].length, sizeof(payloads[0]));
	o2_rx_release(receiver, rxs, count);
}

/* The end of the process closes the ports. */
void
subject_close(void)
{
}
