/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * distance CPU CPU: prints the nanoseconds that a cache line takes from one to the other.
 *
 * Under a hypervisor that changes from second to second, as virtual CPUs move between cores that
 * share a cache and cores that do not. Every shared-memory figure changes with it, severalfold.
 */
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCHES 20
#define TRIPS 200

static alignas(128) _Atomic unsigned int ping;
static alignas(128) _Atomic unsigned int pong;

static void
pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(atoi(cpu), &set);
	if (pthread_setaffinity_np(pthread_self(), sizeof(set), &set) != 0) {
		fprintf(stderr, "distance: CPU %s is not available\n", cpu);
		_Exit(1);
	}
}

static void *
answer(void *cpu)
{
	pin(cpu);
	for (unsigned int trip = 1; trip <= BATCHES * TRIPS; trip++) {
		while (atomic_load(&ping) != trip)
			continue;
		atomic_store_explicit(&pong, trip, memory_order_release);
	}
	return NULL;
}

static double
nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

int
main(int argc, char **argv)
{
	unsigned int trip = 0;
	double best = 1e18;
	pthread_t other;

	if (argc != 3 || atoi(argv[1]) == atoi(argv[2])) {
		fputs("usage: distance CPU OTHER-CPU\n", stderr);
		return 2;
	}
	if (pthread_create(&other, NULL, answer, argv[2]) != 0)
		return 1;
	pin(argv[1]);
	for (int batch = 0; batch < BATCHES; batch++) {
		double start = nanoseconds();

		for (int i = 0; i < TRIPS; i++) {
			atomic_store_explicit(&ping, ++trip, memory_order_release);
			while (atomic_load(&pong) != trip)
				continue;
		}

		double took = nanoseconds() - start;

		best = took < best ? took : best;
	}
	pthread_join(other, NULL);
	printf("%.0f\n", best / (2 * TRIPS));
	return 0;
}
