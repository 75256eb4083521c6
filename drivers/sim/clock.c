/* SPDX-License-Identifier: BSD-3-Clause */
/* Virtual time, timers, the generator and the digest. */
#include "clock.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/random.h"

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

void
sim_clock_init(struct sim_clock *clock, uint64_t seed)
{
	*clock = (struct sim_clock){.now = SECOND, .random = seed};
	clock->random = sim_random(clock);
}

void
sim_clock_fini(struct sim_clock *clock)
{
	sim_free(clock, clock->heap);
}

static bool
earlier(const struct sim_timer *a, const struct sim_timer *b)
{
	return a->due != b->due ? a->due < b->due : a->order < b->order;
}

static void
put(struct sim_clock *clock, struct sim_timer *timer, uint32_t place)
{
	clock->heap[place] = timer;
	timer->place = place;
}

/* Put a timer in the heap, starting from a vacant place. */
static void
sift(struct sim_clock *clock, struct sim_timer *timer, uint32_t place)
{
	struct sim_timer **heap = clock->heap;

	for (; place > 1 && earlier(timer, heap[place / 2]); place /= 2)
		put(clock, heap[place / 2], place);
	for (uint32_t child; (child = 2 * place) <= clock->timers; place = child) {
		if (child < clock->timers && earlier(heap[child + 1], heap[child]))
			child++;
		if (!earlier(heap[child], timer))
			break;
		put(clock, heap[child], place);
	}
	put(clock, timer, place);
}

static void
grow_heap(struct sim_clock *clock)
{
	struct sim_timer **old = clock->heap;

	clock->capacity = 2 * clock->capacity + 64;
	clock->heap = sim_alloc(clock, clock->capacity * sizeof(*old));
	if (old != NULL)
		memcpy(clock->heap, old, (clock->timers + 1) * sizeof(*old));
	sim_free(clock, old);
}

void
sim_timer_set(struct sim_clock *clock, struct sim_timer *timer, uint64_t due)
{
	if (clock->timers + 1 >= clock->capacity)
		grow_heap(clock);
	timer->due = due > clock->now ? due : clock->now;
	timer->order = clock->order++;
	sift(clock, timer, timer->place != 0 ? timer->place : ++clock->timers);
}

void
sim_timer_cancel(struct sim_clock *clock, struct sim_timer *timer)
{
	if (timer->place == 0)
		return;

	struct sim_timer *last = clock->heap[clock->timers--];

	if (last != timer)
		sift(clock, last, timer->place);
	timer->place = 0;
}

bool
sim_advance(struct sim_clock *clock, uint64_t limit)
{
	if (clock->timers == 0 || clock->heap[1]->due > limit) {
		if (limit > clock->now)
			clock->now = limit;
		return false;
	}

	struct sim_timer *timer = clock->heap[1];

	clock->now = timer->due;
	sim_timer_cancel(clock, timer);
	timer->fire(timer);
	return true;
}

uint64_t
sim_random(struct sim_clock *clock)
{
	return random_next(&clock->random);
}

uint64_t
sim_spread(struct sim_clock *clock, uint64_t high)
{
	if (high <= 1)
		return 1;

	uint64_t top = high >> sim_between(clock, 0, 63 - __builtin_clzll(high));

	return sim_between(clock, top / 2 + 1, top);
}

void
sim_record(struct sim_clock *clock, uint32_t addr, const char *format, long a, long b, long c)
{
	const uint64_t words[] = {clock->now, (uint64_t)addr << 32 | strlen(format), a, b, c};

	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++) {
		clock->digest = (clock->digest ^ words[i]) * GOLDEN;
		clock->digest ^= clock->digest >> 29;
	}
	if (clock->trace == NULL)
		return;
	fprintf(clock->trace, "%4" PRIu64 ".%06" PRIu64 " %u.%u.%u.%u ", clock->now / SECOND,
	        clock->now % SECOND / MICROSECOND, addr >> 24, addr >> 16 & 255, addr >> 8 & 255,
	        addr & 255);
	fprintf(clock->trace, format, a, b, c);
	fputc('\n', clock->trace);
}

void
sim_fail(struct sim_clock *clock, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (clock->fail != NULL)
		clock->fail(clock, text);
	fprintf(stderr, "simulator: %s\n", text);
	abort();
}

static size_t
footprint(void *memory)
{
	return malloc_usable_size(memory) + sizeof(size_t);
}

void *
sim_alloc(struct sim_clock *clock, size_t size)
{
	void *memory = calloc(1, size);

	SIM_REQUIRE(clock, memory != NULL, "the simulator is out of memory");
	clock->allocated += footprint(memory);
	return memory;
}

void
sim_free(struct sim_clock *clock, void *memory)
{
	if (memory != NULL)
		clock->allocated -= footprint(memory);
	free(memory);
}
