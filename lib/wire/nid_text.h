/* SPDX-License-Identifier: BSD-3-Clause */
/* The pieces of NID syntax that single NIDs, lists and routes share. */
#ifndef O2_WIRE_NID_TEXT_H
#define O2_WIRE_NID_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_nid.h"

/* Each scan advances *text past what it read, and only if it succeeds. */
bool nid_scan_number(const char **text, uint32_t max, uint32_t *number);
bool nid_scan_net(const char **text, uint32_t *net);
bool nid_scan(const char **text, o2_nid_t *nid);

static inline bool
nid_scan_char(const char **text, char wanted)
{
	if (**text != wanted)
		return false;
	(*text)++;
	return true;
}

/* An address is four octets on a network that runs over IP, and else one number. */
struct nid_shape {
	unsigned int fields;
	uint32_t field_max;
};

struct nid_shape nid_shape_of(uint32_t net);

/* Whether an o2ib node can have this NID. */
static inline bool
nid_is_o2ib_node(o2_nid_t nid)
{
	return o2_nid_net(nid) >> 16 == O2_NET_TYPE_O2IB && o2_nid_addr(nid) != 0 &&
	       o2_nid_addr(nid) != UINT32_MAX;
}

#endif /* O2_WIRE_NID_TEXT_H */
