/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The data in a message is a series of words that follows from its match bits and its length. So
 * the receiver notices a byte from another message, or from another place in this one.
 */
#ifndef TESTPMD_PAYLOAD_H
#define TESTPMD_PAYLOAD_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

/* A longer payload has only its first and last word written and checked, unless "whole" is set. */
#define PAYLOAD_ALWAYS_WHOLE 4096U

/* Up to this length, an inline loop is faster than a call to the vectorised one. */
#define PAYLOAD_SHORT 32U

#define PAYLOAD_STEP 0xd1342543de82ef95ULL

void payload_fill_long(uint8_t *data, uint32_t length, uint64_t word, bool whole);
bool payload_check_long(const uint8_t *data, uint32_t length, uint64_t word, bool whole);

static __rte_always_inline uint64_t
payload_first_word(uint64_t match_bits, uint32_t length)
{
	return (match_bits + length * PAYLOAD_STEP) * 0x9e3779b97f4a7c15ULL;
}

static __rte_always_inline void
payload_fill_words(uint8_t *data, uint32_t length, uint64_t word)
{
	for (; length >= sizeof(word); length -= sizeof(word), data += sizeof(word)) {
		memcpy(data, &word, sizeof(word));
		word += PAYLOAD_STEP;
	}
	for (; length > 0; length--, word >>= 8)
		*data++ = (uint8_t)word;
}

static __rte_always_inline bool
payload_check_words(const uint8_t *data, uint32_t length, uint64_t word)
{
	uint64_t wrong = 0;

	for (uint64_t found; length >= sizeof(word); length -= sizeof(word), data += sizeof(word)) {
		memcpy(&found, data, sizeof(found));
		wrong |= found ^ word;
		word += PAYLOAD_STEP;
	}
	for (; length > 0; length--, word >>= 8)
		wrong |= *data++ ^ (uint8_t)word;
	return wrong == 0;
}

static __rte_always_inline void
payload_fill(void *data, uint32_t length, uint64_t match_bits, bool whole)
{
	if (length <= PAYLOAD_SHORT)
		payload_fill_words(data, length, payload_first_word(match_bits, length));
	else
		payload_fill_long(data, length, payload_first_word(match_bits, length), whole);
}

static __rte_always_inline bool
payload_check(const void *data, uint32_t length, uint64_t match_bits, bool whole)
{
	if (length <= PAYLOAD_SHORT)
		return payload_check_words(data, length, payload_first_word(match_bits, length));
	return payload_check_long(data, length, payload_first_word(match_bits, length), whole);
}

/*
 * A call's request starts with bits, the 8 bytes that seed its payload, and the payload follows.
 * A request of under 8 bytes holds only the payload.
 */
static __rte_always_inline void
payload_fill_request(uint8_t *data, uint32_t length, uint64_t bits, bool whole)
{
	uint32_t head = length >= sizeof(bits) ? sizeof(bits) : 0;

	if (head != 0)
		memcpy(data, &bits, sizeof(bits));
	payload_fill(data + head, length - head, bits, whole);
}

#endif /* TESTPMD_PAYLOAD_H */
