/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes of a run, as its leader sees them, and the giving of orders to all at once. */
#include "team.h"

#include <stdlib.h>

#include "common/process.h"
#include "common/text.h"
#include "rails.h"

#define REPLY_SECONDS 20
#define CHECK_SECONDS 0.25
#define CHECKS_DOWN 4 /* A member fails after this many checks in a row find no connection. */

static bool
has_nid_on(const struct nids *nids, uint32_t net)
{
	for (uint32_t i = 0; i < nids->count; i++)
		if (o2_nid_net(nids->at[i]) == net)
			return true;
	return false;
}

/* With --pattern rails, the members are this node's NIDs, and the outsiders are its peers'. */
static void
list_rails(struct team *team, const struct options *options)
{
	struct node *node = team->node;
	struct nids remote = rails_of_peers(node, &options->peers, plan_wait(options));

	team->layout.members = node->port_count;
	team->layout.outsiders = remote.count;
	team->count = node->port_count + remote.count;
	team->obeying = 1;
	team->members = allocate(team->count, sizeof(*team->members));
	for (uint32_t i = 0; i < team->count; i++)
		team->members[i].nid = i < node->port_count ? o2_port_info(node->ports[i])->nid
		                                            : remote.at[i - node->port_count];
	for (uint32_t i = 0; i < node->port_count; i++)
		if (!has_nid_on(&remote, o2_nid_net(team->members[i].nid)))
			say("rail %s is not tested: no peer has a NID on its network",
			    text_nid(team->members[i].nid).s);
	free(remote.at);
}

void
team_init(struct team *team, struct agent *agent, const struct options *options)
{
	const struct nids *ranks = &options->ranks, *peers = &options->peers;
	uint32_t first_peer = RTE_MAX(ranks->count, 1U);

	*team = (struct team){
		.node = agent->job.node,
		.agent = agent,
		.layout.pattern = plan_pattern(options),
		.count = first_peer + peers->count,
		.cluster = ranks->count > 0,
	};
	if (team->layout.pattern == PATTERN_RAILS) {
		list_rails(team, options);
		return;
	}
	team->layout.members = team->cluster ? ranks->count : team->count;
	team->layout.outsiders = team->count - team->layout.members;
	team->obeying = team->cluster || layout_delegates(&team->layout) ? team->layout.members : 1;
	team->members = allocate(team->count, sizeof(*team->members));
	team->members[0].nid = team->node->info->nid;
	for (uint32_t i = 1; i < team->count; i++)
		team->members[i].nid = i < first_peer ? ranks->at[i] : peers->at[i - first_peer];
	for (uint32_t i = 0; i < ranks->count; i++)
		team->members[i].name = o2_hosts_at(options->host_list, i)->name;
}

void
team_fini(struct team *team)
{
	for (uint32_t i = 0; i < team->count; i++) {
		json_decref(team->members[i].reply);
		json_decref(team->members[i].host);
		json_decref(team->members[i].failure);
	}
	free(team->members);
}

void
team_fail(struct team *team, uint32_t index, const char *why)
{
	if (team->members[index].failure == NULL)
		team->members[index].failure = text_to_json(why);
}

static bool
awaited(const struct member *member)
{
	return member->reply == NULL && member->failure == NULL;
}

static void
take_reply(struct team *team, uint32_t index, json_t *reply)
{
	if (json_is_object(reply) && json_object_get(reply, "error") == NULL) {
		team->members[index].reply = reply;
		return;
	}
	team_fail(team, index,
	          json_is_object(reply) ? string_at(reply, "error") : "its reply was lost");
	json_decref(reply);
}

/* If a member dies after it got its order, only its closed connection shows that. */
static void
check_connections(struct team *team, bool overdue)
{
	for (uint32_t i = 1; i < team->obeying; i++) {
		struct member *member = &team->members[i];
		struct o2_peer_info info;

		if (!awaited(member))
			continue;
		if (node_peer_info(team->node, member->nid, &info) && info.state != O2_PEER_DOWN)
			member->checks_down = 0;
		if (++member->checks_down > CHECKS_DOWN)
			team_fail(team, i, "its connection closed");
		else if (overdue)
			team_fail(team, i, "it stopped answering");
	}
}

/* The id of each order and reply is the exchange's stamp plus the member's index. */
static void
await_replies(struct team *team, uint64_t stamp)
{
	uint64_t deadline = ticks_after(REPLY_SECONDS);

	for (uint32_t first = 1; first < team->obeying;) {
		struct envelope envelope;

		if (!awaited(&team->members[first])) {
			first++;
			continue;
		}
		if (!mail_take(team->agent->mail, MAIL_REPLY, CHECK_SECONDS, &envelope)) {
			check_connections(team, ticks_now() > deadline);
			continue;
		}

		uint64_t index = envelope.id - stamp;

		if (index >= team->obeying ||
		    !node_same_peer(team->node, team->members[index].nid, envelope.nid) ||
		    !awaited(&team->members[index]))
			json_decref(envelope.body);
		else if (envelope.status < 0)
			team_fail(team, index, o2_strerror(envelope.status));
		else
			take_reply(team, index, envelope.body);
	}
}

void
team_exchange(struct team *team)
{
	uint64_t stamp = ticks_now() * MAX_NODES * 2;

	/* The leader goes last: its own traffic would hold up the orders. */
	for (uint32_t i = team->obeying; i-- > 0;) {
		struct member *member = &team->members[i];

		json_decref(member->reply);
		member->reply = NULL;
		if (member->failure == NULL && i == 0)
			take_reply(team, 0, agent_obey(team->agent, member->order));
		else if (member->failure == NULL)
			mail_send(team->agent->mail, member->nid, MAIL_ORDER, stamp + i,
			          member->order);
		json_decref(member->order);
		member->order = NULL;
	}
	await_replies(team, stamp);
}

void
team_tell(struct team *team, const char *verb)
{
	for (uint32_t i = 0; i < team->obeying; i++)
		team->members[i].order = json_pack("{ss}", "do", verb);
	team_exchange(team);
}
