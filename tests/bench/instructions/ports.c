/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports of the library's instruction count: a sender, a receiver, and idle peers of both. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ports.h"

#define FIRST_ADDRESS 0xc6120000 /* 198.18.0.0, which is set aside for benchmarks. */
#define PATIENCE_S 200

o2_nid_t
node_nid(unsigned int node)
{
	return o2_nid_make(O2_NET_TYPE_O2IB << 16, FIRST_ADDRESS + node);
}

void
set_option(struct o2_conf *conf, const char *name, const char *value)
{
	struct o2_error error;

	if (o2_conf_set(conf, name, value, &error) != 0)
		errx(EXIT_FAILURE, "%s", error.text);
}

struct o2_conf *
start_eal(char *const *options)
{
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error;

	if (conf == NULL)
		errx(EXIT_FAILURE, "out of memory");
	for (; *options != NULL; options++) {
		char name[64];
		const char *value = memccpy(name, *options, '=', sizeof(name));

		if (value == NULL)
			errx(EXIT_FAILURE, "%s is not NAME=VALUE", *options);
		name[value - name - 1] = '\0';
		set_option(conf, name, *options + (value - name));
	}
	if (o2_eal_init(0, NULL, conf, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.text);
	return conf;
}

struct o2_port *
open_node(struct o2_conf *conf, unsigned int node)
{
	char text[O2_NID_TEXT_SIZE];
	struct o2_error error;
	struct o2_port *port;

	set_option(conf, "nid", o2_nid_format(node_nid(node), text));
	if (o2_port_open(conf, &port, &error) != 0)
		errx(EXIT_FAILURE, "%s", error.text);
	return port;
}

static unsigned int
peers_up(const struct o2_port *port)
{
	struct o2_peer_info info;
	unsigned int up = 0;
	uint32_t cursor = 0;

	while (o2_peer_list(port, &cursor, &info, 1) == 1)
		up += info.state == O2_PEER_UP;
	return up;
}

void
await_peers(struct o2_port *const *ports, unsigned int count, unsigned int peers)
{
	time_t deadline = time(NULL) + PATIENCE_S;
	unsigned int ready = 0;

	while (ready < count) {
		unsigned int work = 0;

		for (unsigned int i = 0; i < count; i++)
			work += o2_control_poll(ports[i]) +
			        o2_queue_poll(o2_port_queue(ports[i], 0));
		if (time(NULL) > deadline)
			errx(EXIT_FAILURE, "%u of %u peers connected", peers_up(ports[ready]),
			     peers);
		if (work > 0)
			continue;
		while (ready < count && peers_up(ports[ready]) >= peers)
			ready++;
		usleep(2000);
	}
}
