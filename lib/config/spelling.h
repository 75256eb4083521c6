/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the name that a misspelt word was meant to be. */
#ifndef O2_CONFIG_SPELLING_H
#define O2_CONFIG_SPELLING_H

#include "o2_error.h"

struct spelling {
	const char *word;
	const char *closest; /* NULL while no name is close */
	unsigned int distance;
};

/* Compares the word with one valid name, and remembers the closest so far. */
void spelling_offer(struct spelling *spelling, const char *name);

/* Says that the word is an unknown "option" or the like, with the suggestion. Returns code. */
int spelling_error(const struct spelling *spelling, int code, const char *kind,
                   struct o2_error *error);

#endif /* O2_CONFIG_SPELLING_H */
