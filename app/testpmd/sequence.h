/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling a message that is late from one that came before. Numbers wrap at 32 bits. */
#ifndef TESTPMD_SEQUENCE_H
#define TESTPMD_SEQUENCE_H

#include <stdbool.h>
#include <stdint.h>

/* How late a message can be. Several connections let one overtake far fewer than this. */
#define SEQUENCE_SPAN (1U << 17)

struct sequence {
	uint32_t next; /* While there are no gaps, the owner may advance it itself. */
	uint32_t gaps; /* Bits set in missing. */
	uint64_t missing[SEQUENCE_SPAN / 64];
};

/* Note a number's arrival. False if it has been seen already. */
bool sequence_note(struct sequence *sequence, uint32_t number);

#endif /* TESTPMD_SEQUENCE_H */
