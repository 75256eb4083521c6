/* SPDX-License-Identifier: BSD-3-Clause */
/* Staying until the peers have finished too. */
#include "linger.h"

#include "common/process.h"
#include "common/text.h"
#include "engines/query.h"

#define LINGER_SECONDS 0.02

struct question {
	struct query query;
	o2_nid_t nid;
	atomic_int wanted; /* Whether that node has traffic left for us; -1 until it answers. */
};

static void
on_answer(struct query *query, int status)
{
	container_of(query, struct question, query)->wanted =
		status == 0 && query->answer.value != 0;
}

static void
put_question(void *arg)
{
	struct question *question = arg;

	query_send(&question->query, question->nid, query_bits(QUERY_WANTED, 0, 0), 0);
}

static bool
wanted_by(struct node *node, o2_nid_t nid)
{
	struct worker *worker = worker_for(node, nid);
	struct question question = {
		.query = {.worker = worker, .answered = on_answer},
		.nid = nid,
		.wanted = -1,
	};

	worker_run(worker, put_question, &question);
	while (question.wanted < 0) {
		if (interrupted())
			node_delete_peer(node, nid);
		nap(0.001);
	}
	return question.wanted != 0;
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
linger(struct node *node)
{
	struct o2_peer_info info;

	for (uint32_t i = 0; i < node->port_count; i++)
		for (uint32_t cursor = 0; o2_peer_list(node->ports[i], &cursor, &info, 1) == 1;)
			if (info.state == O2_PEER_UP && info.o2pmd)
				linger_for(node, info.nid);
}
