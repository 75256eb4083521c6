/* SPDX-License-Identifier: BSD-3-Clause */
/* The small port that "ping" dials from, and the choice of its NID. */
#include "ping_port.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "o2_eal.h"
#include "output.h"
#include "settings.h"

/* 240.0.0.0/4 is reserved, so no host has a name from it. */
#define MADE_UP_NAMES 0xf0000000U

/*
 * Enough for a user without root, whose memlock limit is 8 MiB. They override a file, which was
 * written for a node that serves.
 */
static const struct setting presets[] = {
	{"listen", "off"},
	{"peer_credits", "8"}, /* the least that a kernel allows, so that it logs no reject */
	{"conns_per_peer", "1"},
	{"queues", "1"},
	{"clients", "0"},
	{"ntx", "512"},
	{"responses", "64"},
	{"windows", "8"},
	{"bounce_mb", "0"},
	{"srq", "0"},
	{"max_peers", "512"},
	{"max_conns", "512"},
	{"pcap", ""},
	{"telemetry", "off"},
	{"", NULL},
};

static int
start_eal(struct o2_error *error)
{
	char lcores[32];
	char *args[] = {
		"o2ctl",
		lcores,
		"--no-huge",
		"-m64",
		"--no-pci",
		"--iova-mode=va",
		"--file-prefix=o2ctl",
		"--no-telemetry",
		"--no-shconf",
		"--log-level=lib.*:crit",
	};

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	return o2_eal_init(RTE_DIM(args), args, NULL, error);
}

/*
 * The RDMA addresses of the interface that leads to the target. There may be several: the
 * kernel's LNet takes the first, and a spare one is how o2pmd lives beside it.
 */
static size_t
list_sources(uint32_t target, uint32_t sources[MAX_ADDRESSES])
{
	struct host_address addresses[MAX_ADDRESSES];
	size_t total = host_addresses(addresses), count = 0, routed = 0;
	uint32_t source = host_source_for(target);

	while (routed < total && addresses[routed].addr != source)
		routed++;
	if (routed == total || host_bind(source, 0, NULL) != 0)
		return 0;
	for (size_t i = 0; i < total; i++) {
		const struct host_address *address = &addresses[(routed + i) % total];

		if (address->addr != target &&
		    strcmp(address->interface, addresses[routed].interface) == 0)
			sources[count++] = address->addr;
	}
	return count;
}

static int
open_as(struct o2_conf *conf, o2_nid_t nid, struct o2_port **port, struct o2_error *error)
{
	char text[O2_NID_TEXT_SIZE];
	int rc = o2_conf_set(conf, "nid", o2_nid_format(nid, text), error);

	return rc != 0 ? rc : o2_port_open(conf, port, error);
}

static int
open_beside(struct o2_conf *conf, o2_nid_t target, struct o2_port **port, struct o2_error *error)
{
	bool shm = conf_is(conf, "driver", "shm");
	uint32_t sources[MAX_ADDRESSES], net = o2_nid_net(target);
	size_t count = shm ? 0 : list_sources(o2_nid_addr(target), sources);
	char text[O2_NID_TEXT_SIZE];
	int rc;

	if (count == 0) {
		bool need_device = !shm && (!conf_is(conf, "driver", "auto") ||
		                            host_bind(o2_nid_addr(target), 0, NULL) == 0);

		sources[count++] = MADE_UP_NAMES | (uint32_t)getpid();
		if (need_device && host_bind(sources[0], 0, NULL) != 0) {
			snprintf(error->text, sizeof(error->text),
			         "this host has no RDMA address from which to reach %s; give one "
			         "with --nid, or run 'o2ctl doctor'",
			         o2_nid_format(target, text));
			return -ENODEV;
		}
	}
	/* If all are taken, the first one's error has the recipes. */
	rc = open_as(conf, o2_nid_make(net, sources[0]), port, error);
	for (size_t i = 1; rc == -EADDRINUSE && i < count; i++)
		if (open_as(conf, o2_nid_make(net, sources[i]), port, NULL) == 0)
			rc = 0;
	return rc;
}

static int
open_anywhere(struct o2_conf *conf, o2_nid_t target, struct o2_port **port, struct o2_error *error)
{
	o2_nid_t gateway = o2_conf_gateway(conf, o2_nid_net(target));
	o2_nid_t hop = gateway != 0 ? gateway : target; /* the NID that we dial */
	char text[O2_NID_TEXT_SIZE];

	if (o2_nid_net(hop) >> 16 == O2_NET_TYPE_O2IB)
		return open_beside(conf, hop, port, error);
	snprintf(error->text, sizeof(error->text),
	         "%s is not on an o2ib network; to reach it through a router, give --set "
	         "routes=NET:GATEWAY",
	         o2_nid_format(hop, text));
	return -EINVAL;
}

int
ping_port_open(const struct options *options, o2_nid_t target, struct o2_port **port)
{
	struct o2_conf *conf = conf_build(options, options->config, presets);
	struct o2_error error;
	int rc;

	if (conf == NULL)
		return EXIT_USAGE;
	rc = start_eal(&error);
	if (rc >= 0 && o2_conf_nid(conf, 0) == 0 && conf_is(conf, "interface", ""))
		rc = open_anywhere(conf, target, port, &error);
	else if (rc >= 0)
		rc = o2_port_open(conf, port, &error);
	o2_conf_free(conf);
	if (rc != 0)
		return complain(rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED, "%s", error.text);
	return EXIT_OK;
}
