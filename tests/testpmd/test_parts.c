/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of o2-testpmd whose corners a run cannot reach. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "model/histogram.h"
#include "model/pattern.h"
#include "model/payload.h"
#include "model/spec.h"
#include "server/data.h"
#include "server/sequence.h"

static void
check_payload(uint32_t length)
{
	static uint8_t memory[8192];
	uint8_t *data = memory + length % 7;

	memset(memory, 0xee, sizeof(memory));
	payload_fill(data, length, 77, true);
	assert_int_equal(data[length], 0xee);
	assert_true(payload_check(data, length, 77, true));
	assert_false(payload_check(data, length, 78, true));
	assert_false(length > 1 && payload_check(data, length - 1, 77, true));
	for (uint32_t i = 0; i < length; i++) {
		data[i] ^= 1 << i % 8;
		assert_false(payload_check(data, length, 77, true));
		data[i] ^= 1 << i % 8;
	}
}

static void
test_the_check_sees_every_byte(void **state __rte_unused)
{
	for (uint32_t length = 1; length < 330; length++)
		check_payload(length);
	check_payload(PAYLOAD_ALWAYS_WHOLE + 3);
}

static void
test_sequence_tells_late_from_repeated_across_the_wrap(void **state __rte_unused)
{
	static struct sequence sequence = {.next = UINT32_MAX - 1};

	assert_true(sequence_note(&sequence, 1));
	assert_int_equal(sequence.gaps, 3);
	assert_false(sequence_note(&sequence, 1));
	assert_true(sequence_note(&sequence, UINT32_MAX));
	assert_false(sequence_note(&sequence, UINT32_MAX));
	assert_false(sequence_note(&sequence, UINT32_MAX - 2));
	assert_true(sequence_note(&sequence, 0));
	assert_int_equal(sequence.gaps, 1);

	/* An old gap is forgotten, and does not excuse a repeat that falls on its bit. */
	for (uint32_t number = 2; number < SEQUENCE_SPAN; number++)
		assert_true(sequence_note(&sequence, number));
	assert_int_equal(sequence.gaps, 0);
	assert_false(sequence_note(&sequence, SEQUENCE_SPAN - 2));

	assert_true(sequence_note(&sequence, 1U << 30));
	assert_true(sequence_note(&sequence, (1U << 30) - 1));
}

static void
test_quantiles_are_within_a_percent_after_a_merge(void **state __rte_unused)
{
	static struct histogram part, sum;

	for (uint64_t ns = 1; ns <= 1000000; ns++)
		histogram_record(&part, ns * 10);
	histogram_record(&part, UINT64_C(1) << 50);

	json_t *wire = histogram_to_json(&part);

	histogram_add_json(&sum, wire);
	json_decref(wire);
	histogram_add(&sum, &part);
	assert_int_equal(sum.samples, 2000002);
	assert_in_range(histogram_quantile(&sum, 0.5), 4950, 5050);
	assert_in_range(histogram_quantile(&sum, 0.99), 9801, 9999);
	assert_in_range(1000 * histogram_quantile(&sum, 0.00001), 100, 110);
	assert_int_equal(histogram_quantile(&sum, 1), (UINT64_C(1) << 50) / 1000);
}

static void
check_pairs(uint32_t members)
{
	const struct layout layout = {.pattern = PATTERN_PAIRS, .members = members};
	unsigned int met[16][16] = {0};

	for (uint32_t round = 0; round < layout_rounds(&layout); round++) {
		unsigned int busy[16] = {0};

		for (uint32_t from = 0; from < members; from++) {
			for (uint32_t to = 0; to < members; to++) {
				if (!layout_sends(&layout, round, from, to))
					continue;
				met[from][to]++;
				assert_int_equal(busy[from]++ + busy[to]++, 0);
			}
		}
	}
	for (uint32_t from = 0; from < members; from++)
		for (uint32_t to = 0; to < members; to++)
			assert_int_equal(met[from][to], from != to);
}

static void
test_pairs_are_disjoint_and_cover_each_direction_once(void **state __rte_unused)
{
	for (uint32_t members = 2; members <= 16; members++)
		check_pairs(members);
}

static void
test_every_length_fits_its_pool(void **state __rte_unused)
{
	for (uint32_t length = 0; length <= O2_MTU; length++) {
		unsigned int index = data_pool_index(length);

		assert_in_range(index, 0, DATA_POOLS - 1);
		assert_true(length <= 4096U << 2 * index);
	}
}

static void
test_a_spec_from_a_peer_is_checked(void **state __rte_unused)
{
	static const char *const bad[][2] = {
		{"op", "12"},       {"op", "-1"},      {"mix", "[]"},      {"mix", "[[1048577,1]]"},
		{"mix", "[[8,0]]"}, {"count", "-1"},   {"burst", "-1"},    {"window", "-1"},
		{"rate", "1e-30"},  {"wait", "1e300"}, {"verify", "\"\""}, {"duration", "-1.0"},
	};
	const struct spec good = {.mix = mix_of(8), .count = UNLIMITED, .burst = 1};
	struct spec spec;

	for (size_t i = 0; i < RTE_DIM(bad); i++) {
		json_t *object = spec_to_json(&good);

		assert_true(spec_from_json(&spec, object));
		json_object_set_new(object, bad[i][0],
		                    json_loads(bad[i][1], JSON_DECODE_ANY, NULL));
		assert_false(spec_from_json(&spec, object));
		json_decref(object);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_check_sees_every_byte),
		cmocka_unit_test(test_sequence_tells_late_from_repeated_across_the_wrap),
		cmocka_unit_test(test_quantiles_are_within_a_percent_after_a_merge),
		cmocka_unit_test(test_pairs_are_disjoint_and_cover_each_direction_once),
		cmocka_unit_test(test_every_length_fits_its_pool),
		cmocka_unit_test(test_a_spec_from_a_peer_is_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
