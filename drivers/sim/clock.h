/* SPDX-License-Identifier: BSD-3-Clause */
/* What makes a simulation repeatable: virtual time, timers, a seeded generator and a digest. */
#ifndef O2_SIM_CLOCK_H
#define O2_SIM_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "common/nanotime.h"

/* Zeroed, with fire set, it is ready for use. */
struct sim_timer {
	void (*fire)(struct sim_timer *timer);
	uint64_t due;
	uint64_t order; /* timers that are due together fire in the order they were set */
	uint32_t place; /* in the heap, from 1; 0 if it is not set */
};

struct sim_clock {
	uint64_t now;
	uint64_t random;
	uint64_t digest;
	FILE *trace; /* optional: gets a line for every record */
	/* Reports a broken rule, and does not return. */
	void (*fail)(struct sim_clock *clock, const char *text);
	size_t allocated; /* by sim_alloc() and not yet freed, with malloc's overhead */
	struct sim_timer **heap;
	uint32_t timers, capacity;
	uint64_t order;
};

void sim_clock_init(struct sim_clock *clock, uint64_t seed);
void sim_clock_fini(struct sim_clock *clock);

/* Set or move a timer. */
void sim_timer_set(struct sim_clock *clock, struct sim_timer *timer, uint64_t due);
void sim_timer_cancel(struct sim_clock *clock, struct sim_timer *timer);

/* Set a timer, unless it is already set to fire by then. */
static inline void
sim_timer_hasten(struct sim_clock *clock, struct sim_timer *timer, uint64_t due)
{
	if (timer->place == 0 || due < timer->due)
		sim_timer_set(clock, timer, due);
}

/* Fire the next timer. If none is due by limit, move the clock there and return false. */
bool sim_advance(struct sim_clock *clock, uint64_t limit);

uint64_t sim_random(struct sim_clock *clock);

static inline uint64_t
sim_between(struct sim_clock *clock, uint64_t low, uint64_t high)
{
	uint64_t span = high - low + 1; /* 0 for the whole range */
	uint64_t value = sim_random(clock);

	return span != 0 ? low + value % span : value;
}

static inline bool
sim_chance(struct sim_clock *clock, uint32_t per_mille)
{
	return per_mille != 0 && sim_random(clock) % 1000 < per_mille;
}

/* From 1 to high, with every order of magnitude about as likely. */
uint64_t sim_spread(struct sim_clock *clock, uint64_t high);

/* Add an event at addr to the digest and the trace. The format takes up to three longs. */
void sim_record(struct sim_clock *clock, uint32_t addr, const char *format, long a, long b, long c);

_Noreturn void sim_fail(struct sim_clock *clock, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#define SIM_REQUIRE(clock, condition, ...)            \
	do {                                          \
		if (!(condition))                     \
			sim_fail(clock, __VA_ARGS__); \
	} while (0)

/* Zeroed memory, counted so that it can be told from the library's. Never NULL. */
void *sim_alloc(struct sim_clock *clock, size_t size);
void sim_free(struct sim_clock *clock, void *memory);

#endif /* O2_SIM_CLOCK_H */
