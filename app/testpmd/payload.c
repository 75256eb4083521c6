/* SPDX-License-Identifier: BSD-3-Clause */
/* Filling and checking long payloads, with the widest vectors that this CPU has. */
#include "payload.h"

/* The loops, for one vector width. What is left after the last whole vector goes by words. */
/* NOLINTBEGIN(bugprone-macro-parentheses): attributes cannot have them. */
#define VECTOR_LOOPS(name, bytes, attributes)                                                      \
	typedef uint64_t name##_vector __attribute__((vector_size(bytes), aligned(1), may_alias)); \
                                                                                                   \
	attributes static void name##_fill(uint8_t *data, uint32_t length, uint64_t word)          \
	{                                                                                          \
		name##_vector next = *(const name##_vector *)steps + word;                         \
		uint32_t done = 0;                                                                 \
                                                                                                   \
		_Pragma("GCC unroll 4") for (; done + (bytes) <= length; done += (bytes))          \
		{                                                                                  \
			*(name##_vector *)(data + done) = next;                                    \
			next += (bytes) / 8 * PAYLOAD_STEP;                                        \
		}                                                                                  \
		payload_fill_words(data + done, length - done, word + done / 8 * PAYLOAD_STEP);    \
	}                                                                                          \
                                                                                                   \
	attributes static bool name##_check(const uint8_t *data, uint32_t length, uint64_t word)   \
	{                                                                                          \
		name##_vector next = *(const name##_vector *)steps + word, wrong = {0};            \
		uint32_t done = 0;                                                                 \
		uint64_t any = 0;                                                                  \
                                                                                                   \
		_Pragma("GCC unroll 4") for (; done + (bytes) <= length; done += (bytes))          \
		{                                                                                  \
			wrong |= *(const name##_vector *)(data + done) ^ next;                     \
			next += (bytes) / 8 * PAYLOAD_STEP;                                        \
		}                                                                                  \
		for (unsigned int lane = 0; lane < (bytes) / 8; lane++)                            \
			any |= wrong[lane];                                                        \
		return any == 0 && payload_check_words(data + done, length - done,                 \
		                                       word + done / 8 * PAYLOAD_STEP);            \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

static const uint64_t steps[] = {
	0,
	PAYLOAD_STEP,
	2 * PAYLOAD_STEP,
	3 * PAYLOAD_STEP,
	4 * PAYLOAD_STEP,
	5 * PAYLOAD_STEP,
	6 * PAYLOAD_STEP,
	7 * PAYLOAD_STEP,
};

/* clang-format off */
VECTOR_LOOPS(baseline, 16, )
#ifdef RTE_ARCH_X86
VECTOR_LOOPS(avx2, 32, __attribute__((target("avx2"))))
VECTOR_LOOPS(avx512, 64, __attribute__((target("avx512f"))))
#endif
/* clang-format on */

static void (*fill)(uint8_t *, uint32_t, uint64_t);
static bool (*check)(const uint8_t *, uint32_t, uint64_t);

void
payload_choose_vectors(unsigned int max_bits __rte_unused)
{
	fill = baseline_fill;
	check = baseline_check;
#ifdef RTE_ARCH_X86
	__builtin_cpu_init();
	/* CPUs too old for VBMI2 lower their clock when they see 512-bit code. */
	if (max_bits >= 512 && __builtin_cpu_supports("avx512vbmi2")) {
		fill = avx512_fill;
		check = avx512_check;
	} else if (max_bits >= 256 && __builtin_cpu_supports("avx2")) {
		fill = avx2_fill;
		check = avx2_check;
	}
#endif
}

RTE_INIT(choose_widest_vectors)
{
	payload_choose_vectors(512);
}

void
payload_fill_long(uint8_t *data, uint32_t length, uint64_t word, bool whole)
{
	if (whole || length <= PAYLOAD_ALWAYS_WHOLE) {
		fill(data, length, word);
		return;
	}
	payload_fill_words(data, sizeof(word), word);
	payload_fill_words(data + length - sizeof(word), sizeof(word), ~word);
}

bool
payload_check_long(const uint8_t *data, uint32_t length, uint64_t word, bool whole)
{
	if (whole || length <= PAYLOAD_ALWAYS_WHOLE)
		return check(data, length, word);
	return payload_check_words(data, sizeof(word), word) &&
	       payload_check_words(data + length - sizeof(word), sizeof(word), ~word);
}
