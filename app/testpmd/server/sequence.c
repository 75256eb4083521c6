/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling a late message from a repeated one. */
#include "sequence.h"

/* Set or clear a number's bit, and return what the bit was. */
static bool
mark(struct sequence *sequence, uint32_t number, bool missing)
{
	uint64_t *word = &sequence->missing[number % SEQUENCE_SPAN / 64];
	uint64_t bit = 1ULL << number % 64;
	bool was_missing = (*word & bit) != 0;

	*word = missing ? *word | bit : *word & ~bit;
	sequence->gaps += missing - was_missing;
	return was_missing;
}

bool
sequence_note(struct sequence *sequence, uint32_t number)
{
	uint32_t ahead = number - sequence->next;

	if (ahead > INT32_MAX)
		return sequence->next - number <= SEQUENCE_SPAN && mark(sequence, number, false);
	if (ahead > SEQUENCE_SPAN)
		sequence->next = number - SEQUENCE_SPAN;
	while (sequence->next != number)
		mark(sequence, sequence->next++, true);
	if (sequence->gaps != 0)
		mark(sequence, number, false);
	sequence->next++;
	return true;
}
