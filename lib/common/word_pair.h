/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving and comparing two neighbouring 64-bit members at once. */
#ifndef O2_COMMON_WORD_PAIR_H
#define O2_COMMON_WORD_PAIR_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>
#include <rte_vect.h>

/* Sixteen bytes that the compiler handles in one vector register. */
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

static __rte_always_inline bool
pair_is_zero_in(word_pair pair, word_pair mask)
{
#ifdef __SSE4_1__
	return _mm_testz_si128((__m128i)pair, (__m128i)mask);
#else
	return ((pair[0] & mask[0]) | (pair[1] & mask[1])) == 0;
#endif
}

static __rte_always_inline bool
pair_is_zero(word_pair pair)
{
	return pair_is_zero_in(pair, pair);
}

#endif /* O2_COMMON_WORD_PAIR_H */
