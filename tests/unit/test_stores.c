/* SPDX-License-Identifier: BSD-3-Clause */
/* How the shm driver chooses between ordinary and streaming stores, on a clock of our own. */
#include "unit.h"

#include "shm/stores.h"

#define LAPS 1000

static uint64_t now = 1;

/* Of LAPS laps, how many stream. Every fifth is held up, as by an interrupt. */
static unsigned int
streamed(struct shm_stores *stores, uint64_t ordinary_ticks, uint64_t streaming_ticks)
{
	unsigned int count = 0;

	for (unsigned int lap = 0; lap < LAPS; lap++) {
		count += stores->streaming;
		now += (stores->streaming ? streaming_ticks : ordinary_ticks) +
		       (lap % 5 == 0 ? 9000 : 0);
		shm_stores_end_lap(stores, now);
	}
	return count;
}

UNIT_TEST(test_the_faster_way_runs_nearly_all_laps)
{
	assert_in_range(streamed(&(struct shm_stores){0}, 200, 100), LAPS - 30, LAPS - 1);
	assert_in_range(streamed(&(struct shm_stores){0}, 100, 200), 1, 30);
}

UNIT_TEST(test_ordinary_stores_win_a_tie)
{
	assert_in_range(streamed(&(struct shm_stores){0}, 100, 95), 1, 30);
}

UNIT_TEST(test_it_follows_a_move)
{
	struct shm_stores stores = {0};

	streamed(&stores, 200, 100);
	assert_in_range(streamed(&stores, 50, 100), 1, 300);
	assert_in_range(streamed(&stores, 200, 100), LAPS - 300, LAPS - 1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_faster_way_runs_nearly_all_laps),
		cmocka_unit_test(test_ordinary_stores_win_a_tie),
		cmocka_unit_test(test_it_follows_a_move),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
