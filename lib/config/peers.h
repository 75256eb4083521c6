/* SPDX-License-Identifier: BSD-3-Clause */
/* The option "peers": Multi-Rail peers whose NIDs are configured instead of discovered. */
#ifndef O2_CONFIG_PEERS_H
#define O2_CONFIG_PEERS_H

#include <stdint.h>
#include <stdio.h>

#include "o2_error.h"
#include "o2_nid.h"

#define PEERS_MAX_NIDS 64
#define PEERS_MAX_TOTAL_NIDS 1048576

struct peer_text {
	bool multi_rail; /* false if the peer must see one source NID only */
	uint32_t nid_count;
	o2_nid_t nids[PEERS_MAX_NIDS]; /* the primary first; they may be on any kind of network */
};

/* Reads one peer and advances *text. Returns 1, 0 at the end, or -EINVAL. */
int peers_next(const char **text, struct peer_text *peer, struct o2_error *error);

/* Writes peers in the form that peers_next() reads, from text with ranges and host names. */
int peers_expand(const char *text, FILE *out, struct o2_error *error);

/* Judges the syntax, and that no NID comes twice. */
int peers_check(const char *text, struct o2_error *error);

#endif /* O2_CONFIG_PEERS_H */
