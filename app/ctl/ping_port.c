/* SPDX-License-Identifier: BSD-3-Clause */
/* The small port that "ping" dials from, and the choice of its NID. */
#include "ping_port.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "host.h"
#include "o2_eal.h"
#include "remote.h"
#include "settings.h"

/* 240.0.0.0/4 is reserved, so no host has a name from it. */
#define MADE_UP_NAMES 0xf0000000U

/*
 * These options keep the port within the 8 MiB that a user without root may lock. They override a
 * file's, since a file describes a node that serves.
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
	{"multi_rail", "off"},
	{"pcap", ""},
	{"telemetry", "off"},
	{"", NULL},
};

static uint32_t
made_up_address(void)
{
	return MADE_UP_NAMES | (uint32_t)getpid();
}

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

/* Names the process that has the NID, if telemetry shows one with our service; else gives "". */
static void
find_holder(const struct o2_conf *conf, const char *driver, char *text, size_t size)
{
	struct text nid = text_nid(o2_conf_nid(conf, 0));
	struct remote_ports found;

	*text = '\0';
	remote_find_nid(o2_conf_nid(conf, 0), &found);
	for (const struct remote_port *port = found.ports;
	     found.count > 0 && port < found.ports + found.count; port++) {
		bool same_fabric = (strcmp(string_at(port->info, "driver"), "shm") == 0) ==
		                   (strcmp(driver, "shm") == 0);
		json_t *settings = remote_read(port, "options", NULL);

		if (same_fabric && strcmp(remote_nid(port), nid.s) == 0 &&
		    strtol(string_at(settings, "service"), NULL, 10) ==
		            conf_number(conf, "service"))
			snprintf(text, size, "process %ld (%s)", port->pid,
			         string_at(port->info, "program"));
		json_decref(settings);
	}
	remote_close(&found);
}

/*
 * Whether a live process has the configuration's NID. To its peers, a dial from that NID would look
 * like its restart, and they would close its connections.
 */
static bool
is_held(const struct o2_conf *conf, const char *driver, bool known_to_telemetry)
{
	struct o2_conf *listening;
	struct o2_port *probe = NULL;
	bool held;

	/* Without the right to bind a privileged port, only telemetry can tell. */
	if (strcmp(driver, "shm") != 0)
		return known_to_telemetry ||
		       host_bind(o2_nid_addr(o2_conf_nid(conf, 0)), conf_number(conf, "service"),
		                 NULL) == -EADDRINUSE;
	/* On shm, a process that telemetry shows may be in another namespace, so try to listen. */
	listening = o2_conf_copy(conf);
	held = listening != NULL && o2_conf_set(listening, "listen", "on", NULL) == 0 &&
	       o2_port_open(listening, &probe, NULL) == -EADDRINUSE;
	o2_port_close(probe);
	o2_conf_free(listening);
	return held;
}

/* Opens a port on the configuration's first NID, unless another process has that NID. */
static int
open_unless_held(const struct o2_conf *conf, struct o2_port **port, struct o2_error *error)
{
	char driver[16], holder[192];
	bool listens = false;
	int rc = o2_port_open(conf, port, error);

	o2_conf_get_switch(conf, "listen", &listens);
	if (rc != 0 || listens || o2_nid_addr(o2_conf_nid(conf, 0)) == made_up_address())
		return rc;
	snprintf(driver, sizeof(driver), "%s", o2_port_info(*port)->driver);
	find_holder(conf, driver, holder, sizeof(holder));
	if (!is_held(conf, driver, *holder != '\0'))
		return 0;
	o2_port_close(*port);
	*port = NULL;
	return explain(error, -EADDRINUSE,
	               "%s already has the NID %s, and a ping from it would break that process's "
	               "connections; give --nid a spare address%s",
	               *holder != '\0' ? holder : "another process",
	               text_nid(o2_conf_nid(conf, 0)).s,
	               strcmp(driver, "shm") == 0 ? ", or give no NID" : "");
}

static int
open_as(struct o2_conf *conf, o2_nid_t nid, struct o2_port **port, struct o2_error *error)
{
	int rc = o2_conf_set(conf, "nid", text_nid(nid).s, error);

	return rc != 0 ? rc : open_unless_held(conf, port, error);
}

static int
open_beside(struct o2_conf *conf, o2_nid_t target, struct o2_port **port, struct o2_error *error)
{
	bool shm = conf_is(conf, "driver", "shm");
	uint32_t sources[MAX_ADDRESSES], net = o2_nid_net(target);
	size_t count = shm ? 0 : list_sources(o2_nid_addr(target), sources);
	char text[O2_NID_TEXT_SIZE];
	struct o2_error later;
	int rc;

	if (count == 0) {
		bool need_device = !shm && (!conf_is(conf, "driver", "auto") ||
		                            host_bind(o2_nid_addr(target), 0, NULL) == 0);

		sources[count++] = made_up_address();
		if (need_device && host_bind(sources[0], 0, NULL) != 0) {
			snprintf(error->text, sizeof(error->text),
			         "this host has no RDMA address from which to reach %s; give one "
			         "with --nid, or run 'o2ctl doctor'",
			         o2_nid_format(target, text));
			return -ENODEV;
		}
	}
	/* If every address is taken, report the first one's error, which says what to do. */
	rc = open_as(conf, o2_nid_make(net, sources[0]), port, error);
	for (size_t i = 1; rc == -EADDRINUSE && i < count; i++)
		if (open_as(conf, o2_nid_make(net, sources[i]), port, &later) == 0)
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

/* A ping leaves from one NI. Of several, it takes the first that can reach the target. */
static int
keep_one_ni(struct o2_conf *conf, o2_nid_t target, struct o2_error *error)
{
	o2_nid_t gateway = o2_conf_gateway(conf, o2_nid_net(target));
	o2_nid_t chosen = o2_conf_nid(conf, 0);

	for (unsigned int i = o2_conf_ni_count(conf); i-- > 0;)
		if (o2_nid_net(o2_conf_nid(conf, i)) == o2_nid_net(gateway != 0 ? gateway : target))
			chosen = o2_conf_nid(conf, i);
	if (o2_conf_ni_count(conf) == 1 || chosen == 0)
		return 0;
	return o2_conf_set(conf, "nid", text_nid(chosen).s, error);
}

int
ping_port_open(const struct options *options, o2_nid_t target, struct o2_port **port)
{
	struct o2_conf *conf =
		conf_build(options, options->files.paths, options->files.count, presets);
	struct o2_error error;
	int rc;

	if (conf == NULL)
		return EXIT_USAGE;
	rc = start_eal(&error);
	if (rc >= 0 && o2_conf_nid(conf, 0) == 0 && conf_is(conf, "interface", ""))
		rc = open_anywhere(conf, target, port, &error);
	else if (rc >= 0 && (rc = keep_one_ni(conf, target, &error)) == 0)
		rc = open_unless_held(conf, port, &error);
	o2_conf_free(conf);
	if (rc != 0)
		return complain(rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED, "%s", error.text);
	return EXIT_OK;
}
