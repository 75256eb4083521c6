/* SPDX-License-Identifier: BSD-3-Clause */
/* Carrying out the orders of a run's leader. */
#include "agent.h"

#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/process.h"
#include "common/text.h"
#include "host.h"

static json_t *
refuse(const char *why)
{
	return json_pack("{so}", "error", text_to_json(why));
}

static json_t *
status(struct agent *agent)
{
	struct tally tally;
	json_t *reply = json_pack("{si}", "state", job_status(&agent->job, &tally));

	tally_to_json(&tally, reply);
	return reply;
}

static json_t *
prepare(struct agent *agent, json_t *order)
{
	const json_t *list = json_object_get(order, "targets");
	struct nids targets = {.count = json_array_size(list)};
	struct o2_error error;
	struct spec spec;

	if (!spec_from_json(&spec, json_object_get(order, "spec")))
		return refuse("it runs another version of o2-testpmd");
	job_abandon(&agent->job);
	targets.at = allocate(targets.count, sizeof(*targets.at));
	for (uint32_t i = 0; i < targets.count; i++)
		targets.at[i] = json_integer_value(json_array_get(list, i));

	int ret = job_prepare(&agent->job, &spec, &targets, &error);

	free(targets.at);
	return ret < 0 ? refuse(error.text) : status(agent);
}

static json_t *
collect(struct agent *agent)
{
	struct tally tally;

	if (job_status(&agent->job, &tally) != FLOW_DONE)
		return refuse("it has not finished");

	json_t *reply = job_collect(&agent->job);

	json_object_set_new(reply, "host", host_describe(agent->job.node, NULL));
	return reply;
}

json_t *
agent_obey(struct agent *agent, json_t *order)
{
	const char *verb = string_at(order, "do");

	if (strcmp(verb, "prepare") == 0)
		return prepare(agent, order);
	if (strcmp(verb, "collect") == 0)
		return collect(agent);
	if (strcmp(verb, "go") == 0)
		job_go(&agent->job);
	else if (strcmp(verb, "stop") == 0)
		job_stop(&agent->job);
	else if (strcmp(verb, "dismiss") == 0)
		agent->dismissed = true;
	else if (strcmp(verb, "status") != 0)
		return refuse("it runs another version of o2-testpmd");

	json_t *reply = status(agent);

	if (json_is_true(json_object_get(order, "latency")))
		job_add_latency(&agent->job, reply);
	return reply;
}

static void
answer(struct agent *agent, const struct envelope *order)
{
	struct tally tally;
	json_t *reply;

	if (!node_same_peer(agent->job.node, order->nid, agent->leader) &&
	    job_status(&agent->job, &tally) != FLOW_DONE) {
		reply = refuse("it is busy with another node's run");
	} else {
		agent->leader = order->nid;
		reply = agent_obey(agent, order->body);
		agent->heard_at = ticks_now();
	}
	mail_send(agent->mail, order->nid, MAIL_REPLY, order->id, reply);
	json_decref(reply);
}

static void *
serve_orders(void *arg)
{
	struct agent *agent = arg;

	while (!agent->ending) {
		struct envelope order;

		if (mail_take(agent->mail, MAIL_ORDER, 1, &order)) {
			answer(agent, &order);
			json_decref(order.body);
		}
		if (agent->job.count > 0 &&
		    ticks_now() > agent->heard_at + ticks_from(AGENT_LEASE_SECONDS)) {
			say("%s, which led this run, has gone silent", text_nid(agent->leader).s);
			job_abandon(&agent->job);
		}
	}
	job_abandon(&agent->job);
	return NULL;
}

void
agent_start(struct agent *agent, struct node *node, struct mail *mail)
{
	agent->mail = mail;
	agent->job.node = node;
	agent->thread = spawn("o2-agent", serve_orders, agent);
}

void
agent_end(struct agent *agent)
{
	agent->ending = true;
	mail_close(agent->mail);
	pthread_join(agent->thread, NULL);
}
