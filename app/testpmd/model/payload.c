/* SPDX-License-Identifier: BSD-3-Clause */
/* Filling and checking long payloads. The compiler vectorises the loops of payload.h. */
#include "payload.h"

/* DPDK's baseline on x86 is SSE4.2, so the loops get a second copy for CPUs that have AVX2. */
#ifdef RTE_ARCH_X86
#define WIDE_VECTORS __attribute__((target("avx2")))
#define has_wide_vectors() __builtin_cpu_supports("avx2")
#else
#define WIDE_VECTORS
#define has_wide_vectors() false
#endif

static WIDE_VECTORS void
fill_wide(uint8_t *data, uint32_t length, uint64_t word)
{
	payload_fill_words(data, length, word);
}

static WIDE_VECTORS bool
check_wide(const uint8_t *data, uint32_t length, uint64_t word)
{
	return payload_check_words(data, length, word);
}

void
payload_fill_long(uint8_t *data, uint32_t length, uint64_t word, bool whole)
{
	if (!whole && length > PAYLOAD_ALWAYS_WHOLE) {
		payload_fill_words(data, sizeof(word), word);
		payload_fill_words(data + length - sizeof(word), sizeof(word), ~word);
	} else if (has_wide_vectors()) {
		fill_wide(data, length, word);
	} else {
		payload_fill_words(data, length, word);
	}
}

bool
payload_check_long(const uint8_t *data, uint32_t length, uint64_t word, bool whole)
{
	if (!whole && length > PAYLOAD_ALWAYS_WHOLE)
		return payload_check_words(data, sizeof(word), word) &&
		       payload_check_words(data + length - sizeof(word), sizeof(word), ~word);
	return has_wide_vectors() ? check_wide(data, length, word)
	                          : payload_check_words(data, length, word);
}
