/* SPDX-License-Identifier: BSD-3-Clause */
/* With -Dchecks=true, asserts that one thread at a time drives a step, and owns what it touches. */
#ifndef O2_COMMON_OWNER_H
#define O2_COMMON_OWNER_H

#include <stdatomic.h>

#include <rte_debug.h>

struct owner {
	atomic_flag busy;
};

#ifdef O2_CHECKS

#define O2_ASSERT(condition) RTE_VERIFY(condition)

static inline struct owner *
owner_enter(struct owner *owner)
{
	/* Relaxed, so that the check hides no race from ThreadSanitizer. */
	if (atomic_flag_test_and_set_explicit(&owner->busy, memory_order_relaxed))
		rte_panic("two threads drive one o2pmd queue or control step\n");
	return owner;
}

static inline void
owner_leave(struct owner *const *owner)
{
	atomic_flag_clear_explicit(&(*owner)->busy, memory_order_relaxed);
}

/* Claims the step until the enclosing block ends. */
#define OWNED_BY_CALLER(step)                                               \
	struct owner *claim __attribute__((cleanup(owner_leave), unused)) = \
		owner_enter(&(step)->owner)

#else

#define O2_ASSERT(condition) ((void)sizeof(condition))
#define OWNED_BY_CALLER(step) ((void)(step))

#endif

#endif /* O2_COMMON_OWNER_H */
