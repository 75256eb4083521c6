/* SPDX-License-Identifier: BSD-3-Clause */
/* "ping": LNet's ping, with the round-trip time and the limits that the handshake settled. */
#include "ping.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "o2_hosts.h"
#include "o2_lnet.h"
#include "o2_loop.h"
#include "o2_peer.h"
#include "output.h"
#include "ping_port.h"
#include "settings.h"

#define MAX_TARGETS 65536

struct pinger {
	struct o2_port *port;
	struct o2_lnet *lnet;
	uint32_t timeout_ms;
	long count;
	json_t *answers, *failures; /* one item for each target so far */
};

struct answer {
	bool arrived;
	int status;
	uint64_t nanoseconds;
	struct o2_ping_info info;
};

struct round_trips {
	uint64_t least, most, sum;
};

static void
take_answer(void *arg, int status, const struct o2_ping_info *info, uint64_t nanoseconds)
{
	struct answer *answer = arg;

	answer->arrived = true;
	answer->status = status;
	answer->nanoseconds = nanoseconds;
	if (info != NULL)
		answer->info = *info;
}

static int
ping_once(const struct pinger *pinger, o2_nid_t nid, struct answer *answer)
{
	struct o2_lnet_queue *lq = o2_lnet_queue(pinger->lnet, o2_port_queue(pinger->port, 0));
	unsigned int idle = 0;
	int rc;

	answer->arrived = false;
	rc = o2_lnet_ping(lq, nid, pinger->timeout_ms, take_answer, answer);
	if (rc != 0)
		return rc;
	/* Poll without sleeping at first, or the round trip would include a wakeup. */
	while (!answer->arrived) {
		unsigned int work = o2_port_poll(pinger->port);

		if (work + o2_lnet_serve(lq) == 0 && !answer->arrived && ++idle > 10000)
			o2_port_wait(pinger->port, o2_lnet_timeout(lq));
	}
	return answer->status;
}

/* The first ping pays for the connection, and is not timed. */
static int
ping_often(const struct pinger *pinger, o2_nid_t nid, struct answer *answer,
           struct round_trips *trips)
{
	int rc = ping_once(pinger, nid, answer);

	*trips = (struct round_trips){.least = UINT64_MAX};
	for (long i = 0; rc == 0 && i < pinger->count; i++) {
		rc = ping_once(pinger, nid, answer);
		trips->sum += answer->nanoseconds;
		if (answer->nanoseconds < trips->least)
			trips->least = answer->nanoseconds;
		if (answer->nanoseconds > trips->most)
			trips->most = answer->nanoseconds;
	}
	return rc;
}

static json_t *
nid_json(o2_nid_t nid)
{
	return json_string(text_nid(nid).s);
}

static json_t *
describe_node(o2_nid_t nid, const struct o2_ping_info *info)
{
	json_t *nis = json_array();

	for (uint32_t i = 0; i < info->count; i++)
		json_array_append_new(nis, json_pack("{so ss}", "nid", nid_json(info->nis[i].nid),
		                                     "status", info->nis[i].up ? "up" : "down"));
	return json_pack("{so sb so}", "primary nid",
	                 nid_json(info->count > 0 ? info->nis[0].nid : nid), "Multi-Rail",
	                 (info->features & O2_PING_MULTI_RAIL) != 0, "peer ni", nis);
}

static json_t *
describe_connection(const struct o2_port *port, const struct o2_peer_info *peer)
{
	const struct o2_port_info *self = o2_port_info(port);

	return json_pack("{so so ss sb si si sb sI}", "from", nid_json(self->nid), "to",
	                 nid_json(peer->nid), "driver", self->driver, "o2pmd", peer->o2pmd,
	                 "queue_depth", peer->queue_depth, "max_frags", peer->max_frags, "packing",
	                 peer->packing, "connect_us", (json_int_t)peer->connect_us);
}

/* Says why a ping failed, on standard error and in the list of failures. */
static void
report_failure(const struct pinger *pinger, o2_nid_t nid, int status,
               const struct o2_peer_info *peer)
{
	const struct o2_port_info *self = o2_port_info(pinger->port);
	const char *cause =
		peer->last_error == status ? peer->last_error_text : o2_strerror(status);

	if (status == -EHOSTUNREACH && strcmp(self->driver, "shm") == 0 &&
	    conf_is(o2_port_conf(pinger->port), "driver", "auto"))
		cause = "this host has no RDMA device that leads there, so nothing was sent to the "
			"network, and no process on this host has that NID on shm; see 'o2ctl "
			"doctor'";
	say("no answer from %s (as %s, on %s): %s", text_nid(nid).s, text_nid(self->nid).s,
	    self->driver, cause);
	json_array_append_new(pinger->failures,
	                      json_pack("{so si so}", "nid", nid_json(nid), "errno", status,
	                                "error", text_to_json(cause)));
}

static void
ping_node(const struct pinger *pinger, o2_nid_t nid)
{
	struct o2_peer_info peer = {0};
	struct answer answer = {0};
	struct round_trips trips;
	int rc = ping_often(pinger, nid, &answer, &trips);
	o2_nid_t via = 0;
	json_t *result;

	o2_route_lookup(pinger->lnet, nid, &via);
	o2_peer_get(pinger->port, via != 0 ? via : nid, &peer);
	/* A sweep of many nodes must fit in the same memory as one ping. */
	if (via == 0)
		o2_peer_delete(pinger->port, nid);
	if (rc != 0) {
		report_failure(pinger, nid, rc, &peer);
		return;
	}
	result = describe_node(nid, &answer.info);
	json_object_set_new(result, "round_trip_us",
	                    json_pack("{sf sf sf}", "min", trips.least / 1e3, "avg",
	                              (uint64_t)(trips.sum / (double)pinger->count) / 1e3, "max",
	                              trips.most / 1e3));
	json_object_set_new(result, "connection", describe_connection(pinger->port, &peer));
	json_array_append_new(pinger->answers, result);
}

static int
parse_targets(const struct options *options, struct o2_nid_list **targets)
{
	struct o2_error error;
	char *text = NULL;
	size_t size;
	FILE *joined = open_memstream(&text, &size);
	int rc;

	for (int i = 0; joined != NULL && i < options->operand_count; i++)
		fprintf(joined, "%s ", options->operands[i]);
	if (joined == NULL || fclose(joined) != 0)
		return complain(EXIT_FAILED, "out of memory");
	rc = o2_nid_list_resolve(text, targets, &error);
	free(text);
	if (rc != 0)
		return complain(EXIT_USAGE, "%s", error.text);
	if (o2_nid_list_count(*targets) == 0 || o2_nid_list_count(*targets) > MAX_TARGETS)
		return complain(EXIT_USAGE, "ping takes 1 to %d NIDs", MAX_TARGETS);
	return EXIT_OK;
}

static int
ping_targets(const struct options *options, struct pinger *pinger,
             const struct o2_nid_list *targets)
{
	const struct o2_lnet_conf small = {.max_entries = 64, .max_messages = 512};
	struct o2_error error;
	bool all_answered;

	if (o2_lnet_create(pinger->port, &small, &pinger->lnet, &error) != 0)
		return complain(EXIT_FAILED, "%s", error.text);
	pinger->answers = json_array();
	pinger->failures = json_array();
	for (uint64_t i = 0; i < o2_nid_list_count(targets); i++)
		ping_node(pinger, o2_nid_list_at(targets, i));
	all_answered = json_array_size(pinger->failures) == 0;
	if (options->json)
		print_tree(options, json_pack("{sO sO}", "ping", pinger->answers, "failed",
		                              pinger->failures));
	else if (json_array_size(pinger->answers) > 0)
		print_tree(options, json_pack("{sO}", "ping", pinger->answers));
	json_decref(pinger->answers);
	json_decref(pinger->failures);
	return all_answered ? EXIT_OK : EXIT_FAILED;
}

int
command_ping(const struct options *options)
{
	struct pinger pinger = {
		.timeout_ms = options->seconds != 0 ? (uint32_t)(options->seconds * 1000) : 5000,
		.count = options->count != 0 ? (long)options->count : 3,
	};
	struct o2_nid_list *targets = NULL;
	int status = parse_targets(options, &targets);

	if (status == EXIT_OK)
		status = ping_port_open(options, o2_nid_list_at(targets, 0), &pinger.port);
	if (status == EXIT_OK)
		status = ping_targets(options, &pinger, targets);
	o2_port_close(pinger.port);
	o2_lnet_free(pinger.lnet);
	o2_nid_list_free(targets);
	return status;
}
