/* SPDX-License-Identifier: BSD-3-Clause */
/* The option "udsp": lnetctl's user-defined selection policy, which ranks and pairs rails. */
#ifndef O2_CONFIG_UDSP_H
#define O2_CONFIG_UDSP_H

#include <stdint.h>

#include "o2_error.h"
#include "o2_nid.h"

#define UDSP_MAX_RULES 64
#define UDSP_NO_PRIORITY UINT32_MAX

/* The NIs that one key of a rule names. */
struct udsp_match {
	struct o2_nid_list *nids; /* NULL if the rule lacks the key */
	bool whole_net;           /* the rule named networks, and nids has every NID on them */
};

/* Whether the rule has the key, and the key names this NI. */
static inline bool
udsp_matches(const struct udsp_match *match, o2_nid_t nid)
{
	return match->nids != NULL && o2_nid_list_contains(match->nids, nid);
}

/*
 * A rule has one of four shapes: src and priority rank our NIs; dst and priority rank a peer's;
 * src and dst pair the two; dst and rte prefer those gateways for those destinations.
 */
struct udsp_rule {
	struct udsp_match src, dst, rte;
	uint32_t priority; /* 0 is best */
};

/* Rules in the order written. Where two give the same NI a priority, the later one wins. */
struct udsp {
	uint32_t rule_count;
	struct udsp_rule rules[];
};

/* On success, the caller frees *udsp with udsp_free(). Empty text gives no rules. */
int udsp_parse(const char *text, struct udsp **udsp, struct o2_error *error);

/* NULL is allowed. */
void udsp_free(struct udsp *udsp);

int udsp_check(const char *text, struct o2_error *error);

#endif /* O2_CONFIG_UDSP_H */
