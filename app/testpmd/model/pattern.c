/* SPDX-License-Identifier: BSD-3-Clause */
/* Who sends to whom. */
#include "pattern.h"

bool
layout_delegates(const struct layout *layout)
{
	return layout->pattern != PATTERN_ONE_WAY && layout->pattern != PATTERN_ECHO &&
	       layout->pattern != PATTERN_RAILS;
}

/* The pairs pattern is a round-robin tournament. An odd number of members sit round a table, and in
 * each turn those whose numbers add up to the turn meet. With an even number of members, the last
 * has no seat. */
static uint32_t
seats(const struct layout *layout)
{
	return (layout->members - 1) | 1;
}

uint32_t
layout_rounds(const struct layout *layout)
{
	if (layout->pattern == PATTERN_RAILS)
		return layout->members * layout->outsiders;
	return layout->pattern == PATTERN_PAIRS ? 2 * seats(layout) : 1;
}

static bool
paired(const struct layout *layout, uint32_t turn, uint32_t low, uint32_t high)
{
	uint32_t table = seats(layout);

	/* The member without a seat meets the one that would be paired with itself. */
	return (low + (high == table ? low : high)) % table == turn;
}

bool
layout_sends(const struct layout *layout, uint32_t round, uint32_t from, uint32_t to)
{
	if (from == to)
		return false;
	switch (layout->pattern) {
	case PATTERN_BOTH:
		return from == 0 || to == 0;
	case PATTERN_INCAST:
		return layout->outsiders > 0 ? to >= layout->members : to == 0;
	case PATTERN_ALL_TO_ALL:
		return true;
	case PATTERN_PAIRS:
		if (round % 2 == 0)
			return from < to && paired(layout, round / 2, from, to);
		return to < from && paired(layout, round / 2, to, from);
	case PATTERN_RAILS:
		return from == round / layout->outsiders &&
		       to == layout->members + round % layout->outsiders;
	default:
		return from == 0;
	}
}
