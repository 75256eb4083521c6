/* SPDX-License-Identifier: BSD-3-Clause */
/* Matching NIDs against the "udsp" rules. See preference.h. */
#include "preference.h"

#include "config/udsp.h"

void
lnet_preference_apply(const struct o2_lnet *lnet, o2_nid_t nid, bool local,
                      struct lnet_preference *preference)
{
	preference->priority = preference->net_priority = UDSP_NO_PRIORITY;
	preference->pairs = preference->gateways = preference->as_gateway = 0;
	for (uint32_t i = 0; lnet->udsp != NULL && i < lnet->udsp->rule_count; i++) {
		const struct udsp_rule *rule = &lnet->udsp->rules[i];
		const struct udsp_match *side = local ? &rule->src : &rule->dst;
		const uint64_t bit = UINT64_C(1) << i;

		if (!local && udsp_matches(&rule->rte, nid))
			preference->as_gateway |= bit;
		if (!udsp_matches(side, nid))
			continue;
		if (rule->rte.nids != NULL)
			preference->gateways |= bit;
		else if (rule->src.nids != NULL && rule->dst.nids != NULL)
			preference->pairs |= bit;
		else if (side->whole_net)
			preference->net_priority = rule->priority;
		else
			preference->priority = rule->priority;
	}
}
