/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the name that a misspelt word was meant to be. */
#include "spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/errors.h"

#define LONGEST_WORD 40

static bool
alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b) ||
	       (strchr("_- ", a) != NULL && strchr("_- ", b) != NULL);
}

static unsigned int
least(unsigned int a, unsigned int b)
{
	return a < b ? a : b;
}

/* How many insertions, deletions, changes and swaps of neighbours turn a into b. */
static unsigned int
edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};

	for (size_t i = 0; i <= a_length; i++)
		cost[i][0] = i;
	for (size_t j = 0; j <= b_length; j++)
		cost[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		for (size_t j = 1; j <= b_length; j++) {
			unsigned int best = least(cost[i - 1][j], cost[i][j - 1]) + 1;

			best = least(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = least(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void
spelling_offer(struct spelling *spelling, const char *name)
{
	size_t word_length = strlen(spelling->word), name_length = strlen(name);
	unsigned int distance;

	if (word_length > LONGEST_WORD || name_length > LONGEST_WORD)
		return;
	distance = edit_distance(spelling->word, word_length, name, name_length);
	/* A word that differs in more than a third of its characters is not a misspelling. */
	if (distance > (name_length + 2) / 3)
		return;
	if (spelling->closest == NULL || distance < spelling->distance) {
		spelling->closest = name;
		spelling->distance = distance;
	}
}

int
spelling_error(const struct spelling *spelling, int code, const char *kind, struct o2_error *error)
{
	if (spelling->closest == NULL)
		return error_set(error, code, "unknown %s \"%.64s\"", kind, spelling->word);
	return error_set(error, code, "unknown %s \"%s\"; did you mean \"%s\"?", kind,
	                 spelling->word, spelling->closest);
}
