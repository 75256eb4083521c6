/* SPDX-License-Identifier: BSD-3-Clause */
/* o2-sim: the shipped library on virtual time, under seeded faults. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_log.h>

#include "run.h"

#define EXIT_USAGE 2
#define SCALE_PEERS 10000

static const char usage[] =
	"Usage: o2-sim --seed N [--runs K] [--verbose | --quiet]\n"
	"       o2-sim --scale\n"
	"\n"
	"  --seed N   simulate seeds N to N+K-1, and print a digest of each run's events\n"
	"  --runs K   1 by default\n"
	"  --verbose  print every event, and the library's log\n"
	"  --quiet    print only the totals\n"
	"  --scale    measure memory and connection cost with 10,000 peers, as JSON\n"
	"\n"
	"Exit status: 0; 1 if an invariant is broken; 2 for bad usage.\n";

struct arguments {
	uint64_t seed, runs;
	bool seeded, verbose, quiet, scale;
};

static uint64_t current_seed;

static void
broken(struct sim_clock *clock, const char *text)
{
	fflush(stdout);
	fprintf(stderr, "o2-sim: seed %" PRIu64 " fails at %.6f s: %s\n", current_seed,
	        (double)clock->now / SECOND, text);
	/* The world is left as it stands, which a leak checker would only complain of. */
	_exit(EXIT_FAILURE);
}

static bool
parse_number(const char *option, const char *text, uint64_t least, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 && *value >= least)
		return true;
	fprintf(stderr, "o2-sim: %s takes a whole number from %" PRIu64 ", not \"%s\"\n", option,
	        least, text);
	return false;
}

static bool
parse(int argc, char **argv, struct arguments *arguments)
{
	static const struct option options[] = {
		{"seed", required_argument, NULL, 's'},
		{"runs", required_argument, NULL, 'r'},
		{"verbose", no_argument, NULL, 'v'},
		{"quiet", no_argument, NULL, 'q'},
		{"scale", no_argument, NULL, 'S'},
		{"help", no_argument, NULL, 'h'},
		{NULL, 0, NULL, 0},
	};

	for (int option; (option = getopt_long(argc, argv, "vqh", options, NULL)) != -1;) {
		if (option == 'h') {
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		}
		if (option == '?' ||
		    (option == 's' && !parse_number("--seed", optarg, 0, &arguments->seed)) ||
		    (option == 'r' && !parse_number("--runs", optarg, 1, &arguments->runs)))
			return false;
		arguments->seeded |= option == 's';
		arguments->verbose |= option == 'v';
		arguments->quiet |= option == 'q';
		arguments->scale |= option == 'S';
	}
	if (optind != argc)
		fprintf(stderr, "o2-sim: unexpected argument \"%s\"\n", argv[optind]);
	else if (arguments->seeded == arguments->scale)
		fprintf(stderr, "o2-sim: give either --seed or --scale\n");
	else
		return true;
	return false;
}

static void
simulate(const struct arguments *arguments)
{
	uint64_t steps = 0, messages = 0, failed = 0;

	if (arguments->verbose) {
		setvbuf(stdout, NULL, _IOLBF, 0);
		rte_openlog_stream(stdout);
		rte_log_set_level_pattern("o2.*", RTE_LOG_DEBUG);
	}
	for (uint64_t i = 0; i < arguments->runs; i++) {
		current_seed = arguments->seed + i;

		struct run_result result =
			run_seed(current_seed, arguments->verbose ? stdout : NULL, broken);

		if (!arguments->quiet) {
			printf("seed %" PRIu64 " digest %016" PRIx64 "\n", current_seed,
			       result.digest);
			/* After a crash, the last line tells which seed came next. */
			fflush(stdout);
		}
		steps += result.steps;
		messages += result.messages;
		failed += result.failed;
	}
	printf("%" PRIu64 " runs held: %" PRIu64 " steps, %" PRIu64 " messages, of which %" PRIu64
	       " completed with an error\n",
	       arguments->runs, steps, messages, failed);
}

int
main(int argc, char **argv)
{
	struct arguments arguments = {.runs = 1};

	if (!parse(argc, argv, &arguments)) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}

	int status = world_prepare(arguments.scale ? 512 : 128);

	if (status != 0) {
		fprintf(stderr, "o2-sim: cannot start EAL: %s\n", strerror(-status));
		return EXIT_FAILURE;
	}
	if (arguments.scale)
		scale_report(SCALE_PEERS);
	else
		simulate(&arguments);
	rte_eal_cleanup();
	return EXIT_SUCCESS;
}
