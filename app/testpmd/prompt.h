/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands, from a file and at a prompt. */
#ifndef TESTPMD_PROMPT_H
#define TESTPMD_PROMPT_H

#include "run.h"

struct prompt {
	struct leader *leader;
	struct options *options;
	struct node *node;
	struct cmdline *cmdline;
	FILE *out;
	bool quit;
	bool bad_usage;     /* A command in a file was wrong. */
	unsigned int depth; /* Of files that load files. */
	bool started;       /* The runner has to be joined. */
	atomic_bool running;
	pthread_t runner;
	json_t *xstats_base; /* What "clear" last saw. */
	struct tally sent_base, served_base;
	uint64_t shown_at; /* When the statistics were last shown, and what they were. */
	struct tally sent_shown, served_shown;
};

/* Run the commands of --cmdline-file, then those of -i. False if the file had a bad one. */
bool prompt_run(struct leader *leader, struct options *options);

/* show.c */
void show_stats(struct prompt *prompt);
void show_xstats(struct prompt *prompt);
void show_port(struct prompt *prompt);
void show_peers(struct prompt *prompt);
void show_config(struct prompt *prompt);
void clear_stats(struct prompt *prompt);

#endif /* TESTPMD_PROMPT_H */
