/* SPDX-License-Identifier: BSD-3-Clause */
/* The index of portal entries and the timers, against plain models. */
#include <stdlib.h>

#include <rte_hash.h>

#include "lnet/lnet.h"
#include "lnet/match.h"
#include "rig.h"

#define SEED 20240611
#define ENTRIES 16384

static struct match_entry entries[ENTRIES];
static unsigned int lookups;

/* The linker sends the library's calls here. */
int __real_rte_hash_lookup_data(const struct rte_hash *hash, const void *key, void **data);
int __wrap_rte_hash_lookup_data(const struct rte_hash *hash, const void *key, void **data);

int
__wrap_rte_hash_lookup_data(const struct rte_hash *hash, const void *key, void **data)
{
	lookups++;
	return __real_rte_hash_lookup_data(hash, key, data);
}

static unsigned int
pick(unsigned int choices)
{
	return random() % choices;
}

static struct match_entry *
find_by_scanning(size_t count, const struct o2_rx *rx, o2_nid_t primary)
{
	struct match_entry *oldest = NULL;

	for (struct match_entry *entry = entries; entry < entries + count; entry++)
		if (entry->serial != 0 && entry->desc.portal == rx->portal &&
		    match_fits_any_nid(entry, rx) &&
		    (entry->desc.nid == 0 || entry->desc.nid == rx->nid ||
		     entry->desc.nid == primary) &&
		    (oldest == NULL || entry->serial < oldest->serial))
			oldest = entry;
	return oldest;
}

static void
test_index_agrees_with_a_scan(void **state __rte_unused)
{
	enum {
		CAPACITY = 96
	};
	struct match_index index = {0};
	unsigned int found = 0;

	assert_true(match_init(&index, CAPACITY));
	for (int round = 0; round < 100000; round++) {
		struct match_entry *entry = &entries[pick(CAPACITY)], *expected;
		struct o2_rx rx = {.nid = NID(pick(4)),
		                   .match_bits = pick(16),
		                   .pid = pick(2),
		                   .portal = pick(2),
		                   .op = pick(2)};
		o2_nid_t primary = pick(2) ? rx.nid : NID(pick(4));

		if (entry->serial != 0) {
			match_remove(&index, entry);
		} else {
			entry->desc = (struct o2_entry){
				.match_bits = pick(16),
				.ignore_bits = pick(2) ? 0 : pick(16),
				.nid = pick(2) ? 0 : NID(pick(4)),
				.pid = pick(2),
				.flags = (1 + pick(3)) | (pick(4) ? 0 : O2_ENTRY_PID),
				.portal = pick(2),
			};
			match_add(&index, entry);
		}
		expected = find_by_scanning(CAPACITY, &rx, primary);
		assert_ptr_equal(match_find(&index, &rx, (o2_nid_t[]){rx.nid, primary}, 2),
		                 expected);
		found += expected != NULL;
	}
	assert_in_range(found, 20000, 95000);
	match_fini(&index);
}

/* Thousands each of distinct bits, distinct sources, and identical entries for another operation.
 */
static void
test_lookups_do_not_grow_with_entries(void **state __rte_unused)
{
	struct o2_rx rx = {.nid = NID(1), .match_bits = 5, .op = O2_GET};
	struct match_index index = {0};

	assert_true(match_init(&index, ENTRIES));
	for (unsigned int i = 0; i < ENTRIES; i++) {
		const struct o2_entry kinds[] = {
			{.match_bits = 1000 + i, .flags = O2_ENTRY_PUT | O2_ENTRY_GET},
			{.match_bits = 5, .nid = NID(2) + i, .flags = O2_ENTRY_PUT | O2_ENTRY_GET},
			{.ignore_bits = UINT64_MAX, .flags = O2_ENTRY_PUT},
			{.match_bits = 5, .flags = O2_ENTRY_GET},
		};

		entries[i].desc = kinds[i == ENTRIES - 1 ? 3 : i % 3];
		match_add(&index, &entries[i]);
	}
	lookups = 0;
	assert_ptr_equal(match_find(&index, &rx, &rx.nid, 1), &entries[ENTRIES - 1]);
	assert_int_equal(lookups, 3);
	match_fini(&index);
}

static void
test_the_earliest_timer_is_next(void **state __rte_unused)
{
	struct lnet_timer timers[40] = {0};
	struct o2_lnet_queue lq = {0};

	for (unsigned int round = 0; round < 100000; round++) {
		struct lnet_timer *timer = &timers[pick(RTE_DIM(timers))];
		uint64_t earliest = NEVER;

		if (lq.timers.first != NULL && pick(4) == 0)
			timer = lq.timers.first;
		if (pick(3) == 0)
			lnet_timer_cancel(&lq, timer);
		else
			lnet_timer_set(&lq, timer, 1 + pick(100));
		for (size_t i = 0; i < RTE_DIM(timers); i++)
			earliest = RTE_MIN(earliest, timers[i].when ?: NEVER);
		assert_int_equal(lq.timers.first != NULL ? lq.timers.first->when : NEVER, earliest);
	}
}

/* As streams that pause for lack of calls, beside the calls' deadlines. A list would take hours. */
static void
test_a_crowd_of_short_timers_before_a_long_one(void **state __rte_unused)
{
	const uint64_t count = 1 << 20;
	struct lnet_timer *timers = calloc(count + 1, sizeof(*timers));
	struct o2_lnet_queue lq = {0};

	assert_non_null(timers);
	lnet_timer_set(&lq, &timers[count], 64 * SECOND);
	for (uint64_t i = 0; i < count; i++)
		lnet_timer_set(&lq, &timers[i], 1 + i);
	for (uint64_t i = 0; i < 2 * count; i++) {
		assert_ptr_equal(lq.timers.first, &timers[i % count]);
		lnet_timer_set(&lq, lq.timers.first, 1 + count + i);
	}
	free(timers);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_index_agrees_with_a_scan),
		cmocka_unit_test(test_lookups_do_not_grow_with_entries),
		cmocka_unit_test(test_the_earliest_timer_is_next),
		cmocka_unit_test(test_a_crowd_of_short_timers_before_a_long_one),
	};

	print_message("seed %d\n", SEED);
	srandom(SEED);
	return cmocka_run_group_tests(tests, rig_start, NULL);
}
