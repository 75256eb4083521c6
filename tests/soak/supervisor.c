/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * o2-soak: four nodes exchange checked traffic while this process kills and stops them at random.
 * The seed fixes the faults and each node's choices, though not how they interleave.
 */
#include <dirent.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/shm_namespace.h"
#include "soak.h"

#define PATIENCE_MS 180000
#define TICK_US 10000
#define ROUNDS 3 /* the survivor is measured after each */

/* Pools and stacks are touched bit by bit, so a little growth is not a leak. */
#define GROWTH_KIB 8192
/* The verbs driver adds a device CQ when connections outgrow those that it has, and keeps it. */
#define GROWTH_MAPPINGS 3

#ifdef __SANITIZE_ADDRESS__
#define FREED_MEMORY_IS_KEPT 1
#elif defined(__has_feature)
#define FREED_MEMORY_IS_KEPT __has_feature(address_sanitizer)
#else
#define FREED_MEMORY_IS_KEPT 0
#endif

struct soak {
	struct settings settings;
	struct ledger *ledger;
	uint64_t random;
	pid_t pids[NODES];       /* 0 while dead */
	uint64_t back_ms[NODES]; /* when a dead or stopped node comes back, or 0 */
	unsigned int kills, stops;
};

/* An RDMA device's queues and doorbells count among the shared mappings. */
struct footprint {
	long descriptors;
	long shared_mappings;
	long private_kib; /* resident, which can also grow as the kernel makes huge pages */
	long mapped_kib;  /* private memory that is mapped, resident or not */
};

void
soak_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("FAILED: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	_exit(1);
}

static const char *
ending(int status)
{
	return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited";
}

static void
revive(struct soak *soak, unsigned int node)
{
	soak->back_ms[node] = 0;
	if (soak->pids[node] != 0) {
		kill(soak->pids[node], SIGCONT);
		return;
	}

	uint64_t seed = draw(&soak->random, UINT64_MAX);

	soak->ledger->of[node].drained = false;
	fflush(NULL);
	soak->pids[node] = fork();
	if (soak->pids[node] < 0)
		soak_fail("cannot start a node");
	if (soak->pids[node] == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGTTOU, SIG_IGN); /* It may log to our terminal from the background. */
		node_run(soak->ledger, &soak->settings, node, seed);
		exit(0);
	}
	/*
	 * When the shell that started us exits, the kernel sends SIGHUP to our process group if any
	 * member is stopped. So each node has a group of its own, which we keep from being
	 * orphaned.
	 */
	setpgid(soak->pids[node], 0);
}

static void
kill_node(struct soak *soak, unsigned int node)
{
	int status;

	kill(soak->pids[node], SIGKILL);
	waitpid(soak->pids[node], &status, 0);
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		soak_fail("node %u ended: %s", node, ending(status));
	soak->pids[node] = 0;
	soak->kills++;
}

static void
tick(struct soak *soak)
{
	int status;

	usleep(TICK_US);
	if (waitpid(-1, &status, WNOHANG) > 0)
		soak_fail("a node ended: %s", ending(status));
	for (unsigned int node = 0; node < NODES; node++)
		if (soak->back_ms[node] != 0 && soak->back_ms[node] <= now_ms())
			revive(soak, node);
}

/* Most stops are brief. Some outlast the deadline, and some end in a kill. */
static void
strike(struct soak *soak)
{
	unsigned int node = draw(&soak->random, NODES);
	bool fatal = draw(&soak->random, 3) == 0 && node != SURVIVOR;
	uint64_t longest = (soak->settings.timeout_s + 1) * UINT64_C(1500);
	uint64_t absence = draw(&soak->random, longest >> 2 * draw(&soak->random, 4));

	if (soak->pids[node] == 0 || (soak->back_ms[node] != 0 && !fatal))
		return;
	if (fatal) {
		kill_node(soak, node);
	} else {
		kill(soak->pids[node], SIGSTOP);
		soak->stops++;
	}
	soak->back_ms[node] = now_ms() + absence;
}

static void
run_faults(struct soak *soak, uint64_t duration_ms)
{
	uint64_t end = now_ms() + duration_ms, next = 0;

	for (uint64_t now = now_ms(); now < end; now = now_ms()) {
		if (now >= next) {
			strike(soak);
			next = now + draw(&soak->random, 2 * soak->settings.fault_ms);
		}
		tick(soak);
	}
}

static void
await(struct soak *soak, const _Atomic bool *flag, unsigned int node, const char *what)
{
	for (uint64_t end = now_ms() + PATIENCE_MS; !*flag; tick(soak))
		if (now_ms() > end)
			soak_fail("node %u never %s", node, what);
}

/* With every node running again, each must get an answer from each other. */
static void
heal(struct soak *soak)
{
	uint64_t end = now_ms() + PATIENCE_MS;

	soak->ledger->order = ORDER_SEND;
	for (unsigned int node = 0; node < NODES; node++) {
		revive(soak, node);
		for (unsigned int peer = 0; peer < NODES; peer++)
			soak->ledger->of[node].reached[peer] = node == peer;
	}
	for (unsigned int pair = 0; pair < NODES * NODES; pair++)
		for (; soak->ledger->of[pair / NODES].reached[pair % NODES] == 0; tick(soak))
			if (now_ms() > end)
				soak_fail("node %u never reached node %u again", pair / NODES,
				          pair % NODES);
}

static FILE *
open_proc(pid_t pid, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);

	FILE *stream = fopen(path, "r");

	if (stream == NULL)
		soak_fail("cannot read %s", path);
	return stream;
}

/* DPDK keeps hugepages that it has used once, so its heap is counted in bytes instead. */
static long
shared_mappings(pid_t pid, bool show)
{
	FILE *maps = open_proc(pid, "maps");
	char line[512], kind;
	long count = 0;

	while (fgets(line, sizeof(line), maps) != NULL) {
		if (sscanf(line, "%*s %*3c%c", &kind) != 1 || kind != 's' ||
		    strstr(line, "/memfd:seg_") != NULL)
			continue;
		count++;
		if (show)
			fputs(line, stdout);
	}
	fclose(maps);
	return count;
}

static long
status_kib(pid_t pid, const char *key)
{
	FILE *status = open_proc(pid, "status");
	char line[512];
	long kib = 0;

	while (fgets(line, sizeof(line), status) != NULL)
		if (strncmp(line, key, strlen(key)) == 0)
			kib = strtol(line + strlen(key), NULL, 10);
	fclose(status);
	return kib;
}

static struct footprint
measure(const struct soak *soak)
{
	pid_t pid = soak->pids[SURVIVOR];
	struct footprint size = {.shared_mappings = shared_mappings(pid, false),
	                         .mapped_kib = status_kib(pid, "VmData:"),
	                         .private_kib = status_kib(pid, "RssAnon:") +
	                                        soak->ledger->of[SURVIVOR].eal_bytes / 1024};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	DIR *folder = opendir(path);

	while (folder != NULL && readdir(folder) != NULL)
		size.descriptors++;
	if (folder != NULL)
		closedir(folder);
	return size;
}

/* Leave the survivor alone, where its size does not depend on chance, and measure it. */
static struct footprint
settle(struct soak *soak, const struct footprint *first)
{
	soak->ledger->order = ORDER_PAUSE;
	for (unsigned int node = 0; node < NODES; node++)
		await(soak, &soak->ledger->of[node].drained, node, "got all its descriptors back");
	for (unsigned int node = 0; node < NODES; node++)
		if (node != SURVIVOR)
			kill_node(soak, node);
	await(soak, &soak->ledger->of[SURVIVOR].alone, SURVIVOR, "noticed that its peers had died");

	/* A connection is freed a little after it is reported closed. */
	for (uint64_t end = now_ms() + PATIENCE_MS / 6;; tick(soak)) {
		struct footprint size = measure(soak);

		if (size.descriptors <= first->descriptors &&
		    size.shared_mappings <= first->shared_mappings + GROWTH_MAPPINGS)
			return size;
		if (now_ms() > end)
			soak_fail("descriptors went from %ld to %ld, and mappings from %ld to %ld",
			          first->descriptors, size.descriptors, first->shared_mappings,
			          shared_mappings(soak->pids[SURVIVOR], true));
	}
}

static void
report(const struct soak *soak, const struct footprint *size)
{
	uint64_t sums[TALLIES] = {0};

	for (unsigned int node = 0; node < NODES; node++)
		for (int tally = 0; tally < TALLIES; tally++)
			sums[tally] += soak->ledger->of[node].tallies[tally];
	printf("%u kills, %u stops; %" PRIu64 " small PUTs, %" PRIu64 " bulk PUTs, %" PRIu64
	       " GETs, %" PRIu64 " MiB; %" PRIu64 " failed; survivor: %ld descriptors, "
	       "%ld shared mappings, %ld KiB resident, %ld KiB mapped\n",
	       soak->kills, soak->stops, sums[TALLY_SMALL_PUTS], sums[TALLY_BULK_PUTS],
	       sums[TALLY_GETS], sums[TALLY_BYTES] >> 20, sums[TALLY_FAILED], size->descriptors,
	       size->shared_mappings, size->private_kib, size->mapped_kib);
}

static void
finish(struct soak *soak)
{
	int status = 0;

	heal(soak);
	soak->ledger->order = ORDER_EXIT;
	alarm(PATIENCE_MS / 1000);
	for (unsigned int node = 0; node < NODES; node++)
		if (waitpid(soak->pids[node], &status, 0) < 0 || status != 0)
			soak_fail("node %u did not exit cleanly: %s", node, ending(status));
}

static void
run(struct soak *soak)
{
	long settled_kib = 0;

	/* What the survivor holds before it has met anyone is what it must come back to. */
	soak->ledger->order = ORDER_PAUSE;
	revive(soak, SURVIVOR);
	await(soak, &soak->ledger->of[SURVIVOR].alone, SURVIVOR, "started");

	struct footprint first = measure(soak);

	report(soak, &first);
	for (int round = 0; round < ROUNDS; round++) {
		heal(soak);
		run_faults(soak, soak->settings.seconds * UINT64_C(1000) / ROUNDS);
		heal(soak);

		struct footprint size = settle(soak, &first);

		report(soak, &size);
		if (round == 0)
			settled_kib = size.private_kib;
		if (size.private_kib > settled_kib + GROWTH_KIB && !FREED_MEMORY_IS_KEPT)
			soak_fail("memory grew from %ld to %ld KiB", settled_kib, size.private_kib);
	}
	finish(soak);
}

static bool
parse(int argc, char **argv, struct settings *settings)
{
	static const struct option options[] = {
		{"seconds", required_argument, NULL, 0},
		{"rate", required_argument, NULL, 0},
		{"timeout", required_argument, NULL, 0},
		{"fault-ms", required_argument, NULL, 0},
		{"seed", required_argument, NULL, 's'},
		{"driver", required_argument, NULL, 'd'},
		{0},
	};
	uint32_t *numbers[] = {&settings->seconds, &settings->rate, &settings->timeout_s,
	                       &settings->fault_ms};
	int option, index;

	while ((option = getopt_long(argc, argv, "", options, &index)) != -1) {
		char *end = "";

		if (option == 'd')
			settings->driver = optarg;
		else if (option == 's')
			settings->seed = strtoull(optarg, &end, 0);
		else if (option != 0 || (*numbers[index] = strtoul(optarg, &end, 0)) == 0)
			return false;
		if (*end != '\0')
			return false;
	}
	return optind == argc;
}

int
main(int argc, char **argv)
{
	struct soak soak = {.settings = {"shm", time(NULL), 10, 5000, 1, 200}};

	if (!parse(argc, argv, &soak.settings)) {
		fputs("usage: o2-soak [--driver shm] [--seconds 10] [--rate 5000] [--timeout 1]\n"
		      "               [--fault-ms 200] [--seed N]\n"
		      "Other drivers need 192.0.2.1 to 192.0.2.4 on this host's device.\n",
		      stderr);
		return 2;
	}
	soak.random = soak.settings.seed;
	soak.ledger = mmap(NULL, sizeof(*soak.ledger), PROT_READ | PROT_WRITE,
	                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (soak.ledger == MAP_FAILED) {
		perror("cannot map the ledger");
		return 1;
	}
	enter_new_shm_namespace();
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("seed %" PRIu64 "\n", soak.settings.seed);
	run(&soak);
	puts("passed");
	return 0;
}
