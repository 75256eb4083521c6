/* SPDX-License-Identifier: BSD-3-Clause */
/* idle_peers FIRST_NODE NAME=VALUE...: small ports that dial both counted ends, then do nothing. */
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "ports.h"

int
main(int argc, char **argv)
{
	struct o2_port *ports[IDLE_PEERS_PER_PROCESS];
	struct o2_conf *conf;

	if (argc < 2)
		errx(EXIT_FAILURE, "usage: idle_peers FIRST_NODE NAME=VALUE...");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	conf = start_eal(argv + 2);
	set_option(conf, "peer_credits", "8");
	set_option(conf, "ntx", "8");
	set_option(conf, "responses", "8");
	set_option(conf, "windows", "8");
	set_option(conf, "bounce_mb", "0");
	set_option(conf, "max_peers", "8");
	set_option(conf, "max_conns", "8");
	set_option(conf, "use_privileged_port", "off");
	for (unsigned int i = 0; i < IDLE_PEERS_PER_PROCESS; i++) {
		ports[i] = open_node(conf, strtoul(argv[1], NULL, 10) + i);
		o2_peer_connect(ports[i], node_nid(SENDER));
		o2_peer_connect(ports[i], node_nid(RECEIVER));
	}
	await_peers(ports, IDLE_PEERS_PER_PROCESS, 2);
	return pause();
}
