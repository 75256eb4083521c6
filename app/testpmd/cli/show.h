/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt's "show" and "clear" commands. */
#ifndef TESTPMD_SHOW_H
#define TESTPMD_SHOW_H

#include "cluster/run.h"

/* What these commands read, and what they remember from one to the next. */
struct view {
	struct leader *leader;
	struct node *node;
	FILE *out;
	atomic_bool running; /* A run is under way. */
	json_t *xstats_base; /* The counts at the latest "clear". */
	struct tally sent_base, served_base;
	uint64_t shown_at; /* When the statistics were last shown, and what they were then. */
	struct tally sent_shown, served_shown;
};

void show_stats(struct view *view);
void show_xstats(struct view *view);
void show_port(struct view *view);
void show_peers(struct view *view);
void show_config(struct view *view);
void clear_stats(struct view *view);

#endif /* TESTPMD_SHOW_H */
