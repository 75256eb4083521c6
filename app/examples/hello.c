/* SPDX-License-Identifier: BSD-3-Clause */
/* "hello NID" waits for one greeting and prints it; "hello NID PEER" sends one. */
#include <stdio.h>

#include <o2_lnet.h>
#include <o2pmd.h>

struct hello {
	struct o2_lnet *lnet;
	int exit_status;
};

/* The node calls this with messages that have arrived. A small PUT's data is read in place. */
static void
print_greetings(void *arg, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	struct hello *hello = arg;
	char sender[O2_NID_TEXT_SIZE];

	for (unsigned int i = 0; i < count; i++) {
		if (rxs[i].data == NULL)
			continue;
		printf("%s says: %.*s\n", o2_nid_format(rxs[i].nid, sender), (int)rxs[i].length,
		       (const char *)rxs[i].data);
		hello->exit_status = 0;
	}
	o2_rx_release(queue, rxs, count); /* sends the ACKs */
	o2_lnet_stop(hello->lnet);
}

/* The node calls this when the greeting has been ACKed, or has failed. */
static void
print_result(void *arg, struct o2_tx **txs, unsigned int count)
{
	struct hello *hello = arg;

	puts(txs[0]->status == 0 ? "delivered" : o2_strerror(txs[0]->status));
	hello->exit_status = txs[0]->status != 0;
	o2_tx_free(o2_lnet_port(hello->lnet), txs, count);
	o2_lnet_stop(hello->lnet);
}

/* The node connects to the peer by itself. */
static bool
send_greeting(struct o2_lnet *lnet, o2_nid_t peer)
{
	static char greeting[] = "hello, world";
	struct o2_tx *tx;

	if (o2_tx_alloc(o2_lnet_port(lnet), &tx, 1) < 0)
		return false;
	*tx = (struct o2_tx){.nid = peer, .op = O2_PUT, .portal = 10, .flags = O2_TX_ACK};
	tx->buf = greeting;
	tx->length = sizeof(greeting) - 1;
	return o2_lnet_tx_burst(o2_lnet_queue_at(lnet, 0), &tx, 1) == 1;
}

int
main(int argc, char **argv)
{
	struct o2_error error = {.text = "usage: hello NID [PEER]"};
	struct o2_conf *conf = o2_conf_create();
	struct hello hello = {.exit_status = 1};
	const struct o2_lnet_app app = {
		.receive = print_greetings, .complete = print_result, .arg = &hello};
	o2_nid_t peer = 0;

	if (argc < 2 || conf == NULL || o2_conf_set(conf, "nid", argv[1], &error) < 0 ||
	    (argc > 2 && o2_nid_parse(argv[2], &peer, &error) < 0) ||
	    o2_eal_init(0, NULL, conf, &error) < 0 ||
	    o2_lnet_open(conf, NULL, &hello.lnet, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
	} else if (peer == 0 || send_greeting(hello.lnet, peer)) {
		if (peer == 0)
			fputs("listening\n", stderr);
		o2_lnet_loop(o2_lnet_queue_at(hello.lnet, 0), &app); /* until o2_lnet_stop() */
	}
	o2_lnet_close(hello.lnet);
	o2_conf_free(conf);
	return hello.exit_status;
}
