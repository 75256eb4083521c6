/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a shm port for each NID, and has the last dial many absent peers: crowd PEERS NID... */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "o2pmd.h"

#define MAX_PORTS 4

static volatile sig_atomic_t stopping;

static void
stop(int number)
{
	stopping = number;
}

static void
check(int rc, const struct o2_error *error)
{
	if (rc < 0) {
		fprintf(stderr, "crowd: %s\n", error->text);
		exit(EXIT_FAILURE);
	}
}

static void
dial_all(struct o2_port *port, const struct o2_nid_list *peers)
{
	struct o2_event event;

	for (uint64_t i = 0; i < o2_nid_list_count(peers); i++) {
		if (o2_peer_connect(port, o2_nid_list_at(peers, i)) != 0)
			exit(EXIT_FAILURE);
		do {
			o2_control_poll(port);
			o2_port_poll(port);
		} while (o2_event_burst(port, &event, 1) == 0 ||
		         event.type != O2_EVENT_DIAL_FAILED);
	}
}

int
main(int argc, char **argv)
{
	char *eal[] = {argv[0], "--no-huge"};
	struct o2_port *ports[MAX_PORTS];
	struct o2_nid_list *peers;
	struct o2_error error;
	struct o2_conf *conf;
	int count = argc - 2;

	if (count < 1 || count > MAX_PORTS)
		return EXIT_FAILURE;
	signal(SIGTERM, stop);
	conf = o2_conf_create();
	check(o2_nid_list_parse(argv[1], &peers, &error), &error);
	check(o2_eal_init(2, eal, conf, &error), &error);
	check(o2_conf_set(conf, "driver", "shm", &error), &error);
	check(o2_conf_set(conf, "peer_credits", "2", &error), &error);
	for (int i = 0; i < count; i++) {
		check(o2_conf_set(conf, "nid", argv[2 + i], &error), &error);
		check(o2_port_open(conf, &ports[i], &error), &error);
	}
	dial_all(ports[count - 1], peers);
	puts("ready");
	fflush(stdout);
	while (stopping == 0)
		if (o2_port_poll(ports[count - 1]) == 0)
			o2_port_wait(ports[count - 1], 20);
	for (int i = 0; i < count; i++)
		o2_port_close(ports[i]);
	o2_nid_list_free(peers);
	o2_conf_free(conf);
	return EXIT_SUCCESS;
}
