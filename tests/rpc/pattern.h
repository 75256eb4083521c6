/* SPDX-License-Identifier: BSD-3-Clause */
/* Test data in which every word depends on a seed and on its position. */
#ifndef TESTS_RPC_PATTERN_H
#define TESTS_RPC_PATTERN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PATTERN_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline void
pattern_fill(void *data, size_t length, uint64_t seed)
{
	uint64_t word = (seed + 1) * UINT64_C(0xbf58476d1ce4e5b9);
	size_t at = 0;

	for (; at + sizeof(word) <= length; at += sizeof(word), word += PATTERN_STEP)
		memcpy((char *)data + at, &word, sizeof(word));
	if (at != length)
		memcpy((char *)data + at, &word, length - at);
}

static inline bool
pattern_holds(const void *data, size_t length, uint64_t seed)
{
	uint64_t word = (seed + 1) * UINT64_C(0xbf58476d1ce4e5b9), found, wrong = 0;
	size_t at = 0;

	for (; at + sizeof(word) <= length; at += sizeof(word), word += PATTERN_STEP) {
		memcpy(&found, (const char *)data + at, sizeof(found));
		wrong |= found ^ word;
	}
	return wrong == 0 &&
	       (at == length || memcmp((const char *)data + at, &word, length - at) == 0);
}

#endif /* TESTS_RPC_PATTERN_H */
