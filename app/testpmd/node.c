/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing the node, and questions about it as a whole. */
#include "node.h"

#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/process.h"
#include "common/text.h"
#include "request.h"

#define LINGER_SECONDS 0.02

static uint32_t
number_option(const struct node *node, const char *name)
{
	char text[32] = "";

	o2_conf_get(o2_port_conf(node->port), name, text, sizeof(text));
	return strcmp(text, "on") == 0 ? 1 : strtoul(text, NULL, 10);
}

/* With client queues, the data queues only poll, and all traffic crosses the rings. */
static struct o2_queue *
serving_queue(const struct node *node, unsigned int data_index)
{
	if (node->info->clients == 0)
		return o2_port_queue(node->port, data_index);
	return o2_port_client(node->port, data_index % node->info->clients);
}

static int
start_workers(struct node *node, struct o2_error *error)
{
	unsigned int queues = node->info->queues, count = queues + node->info->clients;

	node->workers = allocate(count, sizeof(*node->workers));
	for (unsigned int i = 0; i < count; i++) {
		struct o2_queue *queue = i < queues ? o2_port_queue(node->port, i)
		                                    : o2_port_client(node->port, i - queues);
		int ret = 0;

		if (i < queues && count > queues)
			ret = o2_queue_forward(queue, serving_queue(node, i));
		if (ret < 0)
			return explain(error, ret, "cannot link the queues: %s", strerror(-ret));
		node->workers[node->worker_count++] = allocate(1, sizeof(struct worker));
		ret = worker_init(node->workers[i], node, queue, error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

int
node_open(struct node *node, const struct o2_conf *conf, struct o2_error *error)
{
	mail_init(&node->mail);

	int ret = o2_port_open(conf, &node->port, error);

	if (ret < 0)
		return ret;
	node->info = o2_port_info(node->port);
	node->timeout = number_option(node, "timeout");
	node->ntx = number_option(node, "ntx");
	node->spin = number_option(node, "spin") != 0;
	node->ordered = number_option(node, "conns_per_peer") == 1;

	const struct o2_lnet_conf lnet_conf = {.main_queue = serving_queue(node, 0)};

	ret = o2_lnet_create(node->port, &lnet_conf, &node->lnet, error);
	if (ret < 0)
		return ret;
	ret = o2_selftest_create(node->lnet, NULL, &node->selftest, error);
	return ret < 0 ? ret : start_workers(node, error);
}

void
node_close(struct node *node)
{
	o2_port_close(node->port);
	o2_selftest_free(node->selftest);
	o2_lnet_free(node->lnet);
	for (uint32_t i = 0; i < node->worker_count; i++) {
		worker_fini(node->workers[i]);
		free(node->workers[i]);
	}
	free(node->workers);
	mail_fini(&node->mail);
}

o2_nid_t
node_via(const struct node *node, o2_nid_t nid)
{
	o2_nid_t via;

	return o2_route_lookup(node->lnet, nid, &via) == 0 ? via : 0;
}

static o2_nid_t
next_hop(const struct node *node, o2_nid_t nid)
{
	o2_nid_t via = node_via(node, nid);

	return via != 0 ? via : nid;
}

struct worker *
node_worker(const struct node *node, o2_nid_t nid)
{
	unsigned int home = o2_queue_index(o2_port_home(node->port, next_hop(node, nid)));

	return node->workers[o2_queue_index(serving_queue(node, home))];
}

bool
node_next_hop(const struct node *node, o2_nid_t nid, struct o2_peer_info *info)
{
	return o2_peer_get(node->port, next_hop(node, nid), info) == 0;
}

bool
node_wants(const struct node *node, o2_nid_t nid)
{
	const struct nids *wanted = node->wanted;

	for (uint32_t i = 0; wanted != NULL && i < wanted->count; i++)
		if (wanted->at[i] == nid)
			return true;
	return false;
}

struct summing {
	const struct server *server;
	struct served *served;
};

static void
add_served(void *arg)
{
	struct summing *summing = arg;

	server_sum(summing->server, summing->served);
}

void
node_served(struct node *node, struct served *served)
{
	struct o2_selftest_stats selftest;

	*served = (struct served){0};
	for (uint32_t i = 0; i < node->worker_count; i++)
		worker_call(node->workers[i], add_served,
		            &(struct summing){&node->workers[i]->server, served});
	o2_selftest_stats(node->selftest, &selftest);
	served->tally.n[DELIVERED] += selftest.served;
	served->tally.n[BYTES] += selftest.served_bytes;
	served->tally.n[CORRUPT] += selftest.corrupt;
}

struct question {
	struct request request;
	o2_nid_t nid;
	atomic_int verdict; /* -1 until it is known. */
};

static void
on_answer(struct request *request, int status)
{
	container_of(request, struct question, request)->verdict =
		status == 0 && request->answer.value != 0;
}

static void
put_question(void *arg)
{
	struct question *question = arg;

	request_send(&question->request, question->nid, request_bits(REQUEST_WANTED, 0, 0), 0);
}

static bool
wanted_by(struct node *node, o2_nid_t nid)
{
	struct worker *worker = node_worker(node, nid);
	struct question question = {
		.request = {.worker = worker, .answered = on_answer},
		.nid = nid,
		.verdict = -1,
	};

	worker_call(worker, put_question, &question);
	while (question.verdict < 0) {
		if (interrupted())
			o2_peer_delete(node->port, nid);
		nap(0.001);
	}
	return question.verdict != 0;
}

static void
linger_for(struct node *node, o2_nid_t nid)
{
	for (unsigned int asked = 1; !interrupted() && wanted_by(node, nid); asked++) {
		if (asked == (unsigned int)(1 / LINGER_SECONDS))
			say("finished; serving %s until it has too", text_nid(nid).s);
		nap(LINGER_SECONDS);
	}
}

void
node_linger(struct node *node)
{
	struct o2_peer_info info;

	for (uint32_t cursor = 0; o2_peer_list(node->port, &cursor, &info, 1) == 1;)
		if (info.state == O2_PEER_UP && info.o2pmd)
			linger_for(node, info.nid);
}
