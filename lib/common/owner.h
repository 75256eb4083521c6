/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checks that exist only with -Dchecks=true: assertions, and a check that no two threads are inside
 * the same queue or control step at once. Neither of those has a lock, so that would corrupt it.
 */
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

/* Marks a queue or control step as in use until the enclosing block ends. Panics if it is. */
#define OWNED_BY_CALLER(step)                                               \
	struct owner *claim __attribute__((cleanup(owner_leave), unused)) = \
		owner_enter(&(step)->owner)

#else

#define O2_ASSERT(condition) ((void)sizeof(condition))
#define OWNED_BY_CALLER(step) ((void)(step))

#endif

#endif /* O2_COMMON_OWNER_H */
