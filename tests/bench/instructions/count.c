/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * PROGRAM BURST [ARGUMENT...]: warms a subject up, runs it, and prints how many messages it then
 * delivered. callgrind collects inside subject_send() and subject_receive() alone.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <valgrind/callgrind.h>

#include "count.h"
#include "step.h"

#define WARM_UP_MESSAGES 1024
#define COUNTED_MESSAGES 4096
#define IDLE_ROUNDS_MAX 1000

void
step_device(void)
{
	if (mlx5_model_step != NULL)
		mlx5_model_step();
}

void
wrong_message(uint64_t expected, uint64_t number, uint32_t length)
{
	errx(EXIT_FAILURE, "expected message %" PRIu64 ", got %" PRIu64 " of %" PRIu32 " bytes",
	     expected, number, length);
}

static uint64_t
run(struct tally *tally, uint64_t messages, unsigned int burst)
{
	uint64_t start = tally->received;
	unsigned int idle_rounds = 0;

	while (tally->received - start < messages) {
		uint64_t before = tally->received;

		subject_send(tally, burst);
		step_device();
		subject_receive(tally, burst);
		step_device();
		idle_rounds = tally->received == before ? idle_rounds + 1 : 0;
		if (idle_rounds == IDLE_ROUNDS_MAX)
			errx(EXIT_FAILURE, "stalled after %" PRIu64 " messages", tally->received);
	}
	return tally->received - start;
}

int
main(int argc, char **argv)
{
	unsigned int burst = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	struct tally tally = {0};

	if (burst < 1 || burst > BURST_MAX)
		errx(EXIT_FAILURE, "the first argument is the burst, 1 to %d", BURST_MAX);
	subject_open(argc - 2, argv + 2);
	run(&tally, WARM_UP_MESSAGES, burst);
	CALLGRIND_START_INSTRUMENTATION;
	printf("%" PRIu64 "\n", run(&tally, COUNTED_MESSAGES, burst));
	subject_close();
	return EXIT_SUCCESS;
}
