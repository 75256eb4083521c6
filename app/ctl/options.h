/* SPDX-License-Identifier: BSD-3-Clause */
/* What the command line asks of o2ctl. main.c fills it in, and every command reads it. */
#ifndef O2CTL_OPTIONS_H
#define O2CTL_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include <o2_nid.h>

#define MAX_SETTINGS 128
#define MAX_FILES 64

struct files {
	int count;
	const char *paths[MAX_FILES];
};

/* The options of the library that --set, --nid and --driver give, in their order. */
struct settings {
	unsigned int count;
	struct setting {
		char name[64];
		const char *value;
	} at[MAX_SETTINGS];
};

/* What the command line leaves out is 0 or NULL. */
struct options {
	char **operands; /* the words after the command's name */
	int operand_count;
	struct files files; /* from --config */
	struct settings settings;
	o2_nid_t nid; /* from --nid, which picks a port where a command reads running processes */
	const char *socket;
	uint64_t pid;
	uint64_t count;
	double seconds; /* from --interval or --timeout */
	bool json, prometheus, version, help;
};

#endif /* O2CTL_OPTIONS_H */
