/* SPDX-License-Identifier: BSD-3-Clause */
/* The bounce pool's choice of buffers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "o2_tx.h"
#include "queue/bounce.h"

#define SMALL (64U << 10)

static void
test_small_buffers_cannot_starve_a_large_one(void **state)
{
	static uint8_t memory[2 * O2_MTU];
	uint8_t *small[sizeof(memory) / SMALL], *large = NULL;
	const size_t count = sizeof(small) / sizeof(small[0]);
	struct fab_mr mr = {.addr = memory, .length = sizeof(memory)};
	uint64_t used = 0;
	struct bounce_pool pool = {.mr = &mr, .used = &used, .words = 1};

	(void)state;
	for (size_t i = 0; i < count; i++)
		small[i] = bounce_get(&pool, SMALL, &small[i]);
	assert_null(bounce_get(&pool, O2_MTU, &large));
	/* Each small transfer that ends is followed at once by another. */
	for (size_t i = 0; i < count && large == NULL; i++) {
		bounce_put(&pool, small[i], SMALL);
		large = bounce_get(&pool, O2_MTU, &large);
		small[i] = bounce_get(&pool, SMALL, &small[i]);
	}
	assert_ptr_equal(large, memory);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_small_buffers_cannot_starve_a_large_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
