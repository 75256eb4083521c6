/* SPDX-License-Identifier: BSD-3-Clause */
/* A tally: the counts that say what became of a set of messages. */
#ifndef TESTPMD_TALLY_H
#define TESTPMD_TALLY_H

#include <stdint.h>

#include <jansson.h>

enum count {
	SENT,      /* The sender submitted them. */
	COMPLETED, /* Their descriptors came back with success... */
	FAILED,    /* ...or with an error. */
	DELIVERED, /* Distinct messages that arrived, as their receiver counts them. */
	BYTES,     /* The payload of the delivered ones. */
	CORRUPT,   /* From here on, each is a fault in the data. */
	LOST,
	REPEATED,
	REORDERED,
	COUNTS,
};

/* Tallies travel between nodes in this form, so the counts keep their order. */
struct tally {
	uint64_t n[COUNTS];
};

/* The smaller of two queue depths, where 0 means that none is known. */
static inline uint32_t
least_depth(uint32_t a, uint32_t b)
{
	return a == 0 || (b != 0 && b < a) ? b : a;
}

const char *count_name(enum count count);

void tally_add(struct tally *sum, const struct tally *part);

/* Set one member of the object for each count. */
void tally_to_json(const struct tally *tally, json_t *object);

/* The same, and also "seconds" and the rates of the delivered messages over that time. */
void tally_rates_to_json(const struct tally *tally, double seconds, json_t *object);

/* Add the counts that the object has. */
void tally_add_json(struct tally *sum, const json_t *object);

/* Name the faults in the data, as in "1 corrupt, 2 lost". The text is empty if there are none. */
void tally_faults(const struct tally *tally, char *text, size_t size);

#endif /* TESTPMD_TALLY_H */
