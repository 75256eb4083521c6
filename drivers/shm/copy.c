/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Choosing the bulk copy. From 2 KiB up the C library uses "rep movsb", which suits Intel's CPUs.
 * On AMD's it runs at a tenth of its speed when the sink lies a few bytes further into its page
 * than the source does. A vector loop is as fast there at its best, and has no such trap.
 */
#include "copy.h"

#include <stdint.h>
#include <string.h>

#include "layout.h"

#ifdef __x86_64__
#include <immintrin.h>

#define BLOCK 128U

__attribute__((target("avx2"))) static inline void
copy_block(uint8_t *to, const uint8_t *from)
{
	__m256i parts[BLOCK / sizeof(__m256i)];

	for (size_t i = 0; i < BLOCK / sizeof(__m256i); i++)
		parts[i] = _mm256_loadu_si256((const void *)(from + i * sizeof(__m256i)));
	for (size_t i = 0; i < BLOCK / sizeof(__m256i); i++)
		_mm256_storeu_si256((void *)(to + i * sizeof(__m256i)), parts[i]);
}

__attribute__((target("avx2"))) static void *
copy_avx2(void *restrict to, const void *restrict from, size_t length)
{
	if (length < 2 * BLOCK)
		return memcpy(to, from, length);

	/* The first and last blocks overlap the others, whose stores are aligned. */
	size_t at = BLOCK - (uintptr_t)to % sizeof(__m256i);

	copy_block(to, from);
	for (; at < length - BLOCK; at += BLOCK)
		copy_block((uint8_t *)to + at, (const uint8_t *)from + at);
	copy_block((uint8_t *)to + length - BLOCK, (const uint8_t *)from + length - BLOCK);
	return to;
}
#endif

shm_copy_fn *
shm_choose_copy(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx2"))
		return copy_avx2;
#endif
	return memcpy;
}

void
shm_stream(void *restrict to, const void *restrict from, size_t lines)
{
#ifdef __x86_64__
#pragma GCC unroll 4
	for (size_t i = 0; i < lines * (SHM_LINE / sizeof(__m128i)); i++)
		_mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i *)from + i));
#else
	memcpy(to, from, lines * SHM_LINE);
#endif
}

void
shm_stream_fence(void)
{
#ifdef __x86_64__
	_mm_sfence();
#endif
}
