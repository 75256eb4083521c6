/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ordering memory against the card, and writing its registers. No model can show that a barrier is
 * missing, so a test looks for them in the disassembly of both architectures.
 */
#ifndef O2_MLX5_MMIO_H
#define O2_MLX5_MMIO_H

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
/* x86 keeps accesses to ordinary memory in order. Only the write-combining registers need more. */
#define MLX5_BARRIER(x86_64, arm64) __asm__ volatile("" x86_64 "" ::: "memory")
#elif defined(__aarch64__)
#define MLX5_BARRIER(x86_64, arm64) __asm__ volatile("" arm64 "" ::: "memory")
#else
#error "the mlx5 data path has barriers for x86-64 and arm64 only"
#endif

/* The card sees earlier stores, to WQEs, before later ones, to a doorbell record. */
#define mlx5_publish_barrier() MLX5_BARRIER("", "dmb oshst")

/* Earlier loads and stores are done before a later store lets the card overwrite that memory. */
#define mlx5_release_barrier() MLX5_BARRIER("", "dmb osh")

/* Earlier loads, such as of a CQE's owner bit, are done before any later load or store. */
#define mlx5_acquire_barrier() MLX5_BARRIER("", "dmb oshld")

/*
 * Before a register write, this makes the card see the doorbell record first. After one, it flushes
 * the CPU's write-combining buffer, where the write could otherwise linger.
 */
#define mlx5_register_barrier() MLX5_BARRIER("sfence", "dsb st")

/* A register takes whole words, in order, which memcpy() does not promise. */
typedef uint64_t mlx5_word __attribute__((may_alias));
typedef uint64_t mlx5_word_pair __attribute__((may_alias, vector_size(16)));

static inline void
mlx5_write_word(volatile void *reg, mlx5_word word)
{
	*(volatile mlx5_word *)reg = word;
}

/* Copies one to four blocks of 64 bytes to a register. */
static inline void
mlx5_write_blocks(volatile void *reg, const void *blocks, size_t size)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < 16; i++) {
		if (i > 0 && i % 4 == 0 && i * sizeof(mlx5_word_pair) == size)
			return;
		((volatile mlx5_word_pair *)reg)[i] = ((const mlx5_word_pair *)blocks)[i];
	}
}

#endif /* O2_MLX5_MMIO_H */
