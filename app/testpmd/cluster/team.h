/* SPDX-License-Identifier: BSD-3-Clause */
/* A team is the nodes of a run, as its leader sees them. The leader gives orders to all at once. */
#ifndef TESTPMD_TEAM_H
#define TESTPMD_TEAM_H

#include "agent.h"
#include "model/plan.h"

struct member {
	o2_nid_t nid;
	const char *name;         /* As the host list wrote it, or NULL. */
	json_t *order;            /* What the next team_exchange() sends it. */
	json_t *reply;            /* Its reply to the latest order, or NULL. */
	json_t *host;             /* Its latest description of itself, or NULL. */
	json_t *failure;          /* Why it is out of the run, or NULL. */
	unsigned int checks_down; /* Checks in a row that found no connection to it. */
};

struct team {
	struct node *node;
	struct agent *agent; /* The leader's own. */
	struct layout layout;
	struct member *members; /* The leader, the other members, then the outsiders. */
	uint32_t count;
	uint32_t obeying; /* Only this many members, from the first on, take orders. */
	bool cluster;     /* The members are ranks from --hosts. */
};

void team_init(struct team *team, struct agent *agent, const struct options *options);
void team_fini(struct team *team);

/* Take a member out of the run. */
void team_fail(struct team *team, uint32_t index, const char *why);

/* Give each member its order, and wait for its reply. A member that gives none has failed. */
void team_exchange(struct team *team);

/* The same, with one plain order for all. */
void team_tell(struct team *team, const char *verb);

#endif /* TESTPMD_TEAM_H */
