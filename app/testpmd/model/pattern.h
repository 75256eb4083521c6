/* SPDX-License-Identifier: BSD-3-Clause */
/* Who sends to whom, in each round of a run. Nodes are numbered, and the leader is 0. */
#ifndef TESTPMD_PATTERN_H
#define TESTPMD_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

#define PATTERN_NAMES "one-way|both|echo|incast|all-to-all|pairs|rails"

enum pattern {
	PATTERN_ONE_WAY,
	PATTERN_BOTH,
	PATTERN_ECHO,
	PATTERN_INCAST,
	PATTERN_ALL_TO_ALL,
	PATTERN_PAIRS,
	PATTERN_RAILS, /* Here the members are the leader's NIDs, and the outsiders its peers'. */
	PATTERN_UNSET,
};

struct layout {
	enum pattern pattern;
	uint32_t members;   /* The nodes that can be told to send. */
	uint32_t outsiders; /* Nodes that only receive an incast. Their numbers come last. */
};

/* Whether any node but the leader sends. */
bool layout_delegates(const struct layout *layout);

uint32_t layout_rounds(const struct layout *layout);

/* Whether a member sends to a node in that round. */
bool layout_sends(const struct layout *layout, uint32_t round, uint32_t from, uint32_t to);

#endif /* TESTPMD_PATTERN_H */
