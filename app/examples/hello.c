/* SPDX-License-Identifier: BSD-3-Clause */
/* "hello NID" waits for one greeting and prints it; "hello NID PEER" sends one. */
#include <stdio.h>

#include <o2pmd.h>

static int
send_greeting(struct o2_port *port, o2_nid_t peer)
{
	static char greeting[] = "hello, world";
	struct o2_queue *queue = o2_port_queue(port, 0);
	struct o2_tx *tx;

	if (o2_tx_alloc(port, &tx, 1) < 0)
		return 1;
	*tx = (struct o2_tx){.nid = peer, .op = O2_PUT, .portal = 10, .flags = O2_TX_ACK};
	tx->buf = greeting;
	tx->length = sizeof(greeting) - 1;
	if (o2_tx_burst(queue, &tx, 1) == 0) /* connects on demand */
		return 1;
	while (o2_tx_done(queue, &tx, 1) == 0)
		if (o2_port_poll(port) == 0)
			o2_port_wait(port, -1);
	puts(tx->status == 0 ? "delivered" : o2_strerror(tx->status));
	return tx->status != 0;
}

static int
print_greeting(struct o2_port *port)
{
	struct o2_queue *queue = o2_port_queue(port, 0);
	char sender[O2_NID_TEXT_SIZE];
	struct o2_rx rx;

	fputs("listening\n", stderr);
	while (o2_rx_burst(queue, &rx, 1) == 0)
		if (o2_port_poll(port) == 0)
			o2_port_wait(port, -1);
	if (rx.data != NULL) /* a small PUT is read in place */
		printf("%s says: %.*s\n", o2_nid_format(rx.nid, sender), (int)rx.length,
		       (const char *)rx.data);
	o2_rx_release(queue, &rx, 1); /* sends the ACK */
	return rx.data == NULL;
}

int
main(int argc, char **argv)
{
	struct o2_error error = {.text = "usage: hello NID [PEER]"};
	struct o2_conf *conf = o2_conf_create();
	struct o2_port *port = NULL;
	o2_nid_t peer = 0;
	int status = 1;

	if (argc < 2 || conf == NULL || o2_conf_set(conf, "nid", argv[1], &error) < 0 ||
	    (argc > 2 && o2_nid_parse(argv[2], &peer, &error) < 0) ||
	    o2_eal_init(0, NULL, conf, &error) < 0 || o2_port_open(conf, &port, &error) < 0)
		fprintf(stderr, "%s\n", error.text);
	else
		status = argc > 2 ? send_greeting(port, peer) : print_greeting(port);
	o2_port_close(port);
	o2_conf_free(conf);
	return status;
}
