/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Subject: calls with a request and a reply of 32 bytes, through the public API, with the node and
 * the port beneath. The arguments are options as NAME=VALUE. A call counts once its reply is back.
 */
#include <err.h>
#include <stdlib.h>

#include <o2_rpc.h>

#include "count.h"
#include "ports.h"

#define SIZE 32

static struct o2_rpc *ends[2];
static struct o2_lnet_queue *client_lq, *server_lq;
static struct o2_rpc_queue *client;
static struct o2_call calls[BURST_MAX], *unused[BURST_MAX];
static unsigned int unused_count = BURST_MAX;
static uint64_t requests[BURST_MAX][SIZE / 8], replies[BURST_MAX][SIZE / 8];

static void
echo(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg __attribute__((unused)))
{
	o2_rpc_reply(rq, request, 0, request->data, request->length);
}

void
subject_open(int argc __attribute__((unused)), char **argv)
{
	struct o2_conf *conf = start_eal(argv);
	struct o2_port *ports[2];
	char nid[O2_NID_TEXT_SIZE];
	struct o2_error error;

	for (unsigned int i = 0; i < 2; i++) {
		if (o2_rpc_open(o2_nid_format(node_nid(SENDER + i), nid), conf, NULL, &ends[i],
		                &error) != 0 ||
		    o2_rpc_serve(ends[i], 0, &(struct o2_rpc_service){.handler = echo}, &error) !=
		            0)
			errx(EXIT_FAILURE, "%s", error.text);
		ports[i] = o2_lnet_port(o2_rpc_lnet(ends[i]));
	}
	o2_conf_free(conf);
	o2_peer_connect(ports[0], node_nid(RECEIVER));
	await_peers(ports, 2, 1);
	client = o2_rpc_queue(ends[0], 0);
	client_lq = o2_lnet_queue_at(o2_rpc_lnet(ends[0]), 0);
	server_lq = o2_lnet_queue_at(o2_rpc_lnet(ends[1]), 0);
	for (unsigned int i = 0; i < BURST_MAX; i++) {
		calls[i] = (struct o2_call){.nid = node_nid(RECEIVER),
		                            .request = requests[i],
		                            .request_length = SIZE,
		                            .reply = replies[i],
		                            .reply_size = SIZE};
		unused[i] = &calls[i];
	}
}

void
subject_send(struct tally *tally, unsigned int burst)
{
	struct tally local = *tally; /* so that it stays in registers */
	struct o2_call **done = unused + unused_count;

	o2_lnet_step(client_lq, NULL);
	unused_count += o2_rpc_done(client, done, BURST_MAX - unused_count);
	for (; done != unused + unused_count; done++)
		tally_read(&local, (*done)->reply, (*done)->reply_length, SIZE);
	if (unused_count == BURST_MAX) {
		unused_count -= burst;
		for (unsigned int i = unused_count; i < BURST_MAX; i++)
			tally_write(&local, (void *)unused[i]->request);
		if (o2_rpc_call_burst(client, unused + unused_count, burst) != burst)
			errx(EXIT_FAILURE, "the queue refused a call");
	}
	*tally = local;
}

void
subject_receive(struct tally *tally __attribute__((unused)),
                unsigned int burst __attribute__((unused)))
{
	o2_lnet_step(server_lq, NULL);
}

/* The end of the process closes the nodes. */
void
subject_close(void)
{
}
