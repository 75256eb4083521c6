/* SPDX-License-Identifier: BSD-3-Clause */
/* A sequence tells a late message from a repeated one, by the message's 32-bit number. */
#ifndef TESTPMD_SEQUENCE_H
#define TESTPMD_SEQUENCE_H

#include <stdbool.h>
#include <stdint.h>

/* How late a message can be. Several connections let one overtake far fewer than this. */
#define SEQUENCE_SPAN (1U << 17)

struct sequence {
	uint32_t next; /* One more than the highest number so far. The owner may advance it while
	                  there are no gaps. */
	uint32_t gaps; /* How many numbers below that have yet to arrive. */
	uint64_t missing[SEQUENCE_SPAN /
	                 64]; /* A bit for each gap, at its number modulo the span. */
};

/* Note a number's arrival. Returns false if it has arrived before. */
bool sequence_note(struct sequence *sequence, uint32_t number);

#endif /* TESTPMD_SEQUENCE_H */
