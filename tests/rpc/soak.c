/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rpc-soak: the checked workload between real processes, which are killed and stopped at random.
 * The history of calls lies in memory that they all share, so it survives them.
 */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/random.h"
#include "common/real_time.h"
#include "common/settings.h"
#include "common/shm_namespace.h"
#include "o2_eal.h"
#include "workload.h"

#define MAX_CLIENTS 64
#define MAX_CALLS (1U << 31)
#define PATIENCE_MS 240000
#define REPLIES_TO_RECOVER 20 /* a client must get this many once the faults have ended */

static const char usage[] =
	"usage: rpc-soak [--clients N] [--seconds S] [--seed N] [--calm] [--bulk BYTES]\n"
	"                [--server 'nid=NID NAME=VALUE...'] [--client 'nid=NID NAME=VALUE...']\n"
	"The clients share one address. --calm sends no signals.";

/* What the supervisor and the nodes share. Process 0 is the server. */
struct shared {
	atomic_bool ending;
	atomic_uint ready;
	atomic_ulong nids[1 + MAX_CLIENTS];
	struct work_history history; /* last, because its marks follow it */
};

static struct shared *shared;
static struct {
	unsigned int clients, seconds, bulk;
	uint64_t seed, random;
	bool calm;
	char server[512], client[512];
	pid_t pids[1 + MAX_CLIENTS];
	unsigned int kills, stops;
} soak = {3,
          5,
          3 << 20,
          1,
          .server = "nid=192.0.2.1@o2ib driver=shm",
          .client = "nid=192.0.2.2@o2ib driver=shm"};

void
work_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	_exit(EXIT_FAILURE);
}

/* A client ends once it has shown that its calls still succeed, and all of them have completed. */
static int
watch_for_end(void *arg, struct o2_lnet_queue *lq)
{
	struct work *work = arg;
	static unsigned int replied_before;

	if (!shared->ending)
		replied_before = work->replied;
	else if (work->replied >= replied_before + REPLIES_TO_RECOVER)
		work->winding_down = true;
	if (work->winding_down && work->in_flight == 0)
		o2_lnet_stop(lq->lnet);
	return 0;
}

static _Noreturn void
run_node(unsigned int index)
{
	struct work_conf work_conf = {
		.history = &shared->history,
		.server = shared->nids[0],
		.seed = random_next(&soak.random),
		.window = 4,
		.message_max = 20000,
		.bulk_max = soak.bulk,
		.scatters = true,
		.slack = PATIENCE_MS * MILLISECOND,
	};
	const struct o2_rpc_conf rpc_conf = {.client_timeout_ms = soak.calm ? PATIENCE_MS : 3000};
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error = {.text = "out of memory"};
	struct o2_lnet *lnet;
	struct work work;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (conf == NULL || o2_conf_set(conf, "process", index != 0 ? "-1" : "0", &error) < 0 ||
	    conf_set_words(conf, index != 0 ? soak.client : soak.server, &error) < 0 ||
	    o2_eal_init(0, NULL, conf, &error) < 0 || o2_lnet_open(conf, NULL, &lnet, &error) < 0)
		work_fail("%s", error.text);
	(index != 0 ? work_start_client : work_start_server)(&work, lnet, &work_conf, &rpc_conf);
	shared->nids[index] = lnet->nid;
	shared->ready++;
	o2_lnet_loop(
		o2_lnet_queue_at(lnet, 0),
		&(struct o2_lnet_app){.work = index != 0 ? watch_for_end : NULL, .arg = &work});
	o2_lnet_close(lnet);
	_exit(EXIT_SUCCESS);
}

/* Sleep a little. It is a failure if a node has failed, or the deadline has passed. */
static void
nap(uint64_t deadline_ms, const char *awaited)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (status != 0 || !shared->ending)
			errx(EXIT_FAILURE, "a node ended with status %#x; seed %lu", status,
			     soak.seed);
		for (unsigned int i = 0; i <= soak.clients; i++)
			soak.pids[i] = soak.pids[i] == pid ? 0 : soak.pids[i];
	}
	if (now_ms() > deadline_ms)
		errx(EXIT_FAILURE, "waited in vain for %s; seed %lu", awaited, soak.seed);
	usleep(10000);
}

static void
start_nodes(unsigned int first, unsigned int count)
{
	unsigned int expected = shared->ready + count;

	for (unsigned int i = first; i < first + count; i++) {
		random_next(&soak.random);
		soak.pids[i] = fork();
		if (soak.pids[i] < 0)
			err(EXIT_FAILURE, "fork");
		if (soak.pids[i] == 0)
			run_node(i);
	}
	for (uint64_t deadline = now_ms() + PATIENCE_MS; shared->ready < expected;)
		nap(deadline, "a node to start");
}

/* The faults come in turn, so that even a short run has each kind at each end. */
static void
strike(unsigned int turn)
{
	unsigned int victim = turn % 2 == 0 ? 0 : 1 + random_next(&soak.random) % soak.clients;
	int status;

	shared->history.may_forget = true;
	if (turn / 2 % 2 == 0) {
		kill(soak.pids[victim], SIGSTOP);
		/* One stop in sixteen outlasts the server's memory of a client. */
		usleep(random_next(&soak.random) % (turn % 32 == 29 ? 4000000 : 300000));
		kill(soak.pids[victim], SIGCONT);
		soak.stops++;
		return;
	}
	kill(soak.pids[victim], SIGKILL);
	if (waitpid(soak.pids[victim], &status, 0) < 0 || !WIFSIGNALED(status) ||
	    WTERMSIG(status) != SIGKILL)
		errx(EXIT_FAILURE, "a node ended with status %#x; seed %lu", status, soak.seed);
	start_nodes(victim, 1);
	soak.kills++;
}

static void
parse(int argc, char **argv)
{
	static const struct option options[] = {
		{"clients", required_argument, NULL, 'n'},
		{"seconds", required_argument, NULL, 't'},
		{"seed", required_argument, NULL, 'r'},
		{"bulk", required_argument, NULL, 'b'},
		{"server", required_argument, NULL, 's'},
		{"client", required_argument, NULL, 'c'},
		{"calm", no_argument, NULL, 'q'},
		{NULL, 0, NULL, 0},
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'n')
			soak.clients = strtoul(optarg, NULL, 10);
		else if (option == 't')
			soak.seconds = strtoul(optarg, NULL, 10);
		else if (option == 'r')
			soak.seed = strtoull(optarg, NULL, 10);
		else if (option == 'b')
			soak.bulk = strtoul(optarg, NULL, 10);
		else if (option == 's' || option == 'c')
			snprintf(option == 's' ? soak.server : soak.client, sizeof(soak.server),
			         "%s", optarg);
		else if (option == 'q')
			soak.calm = true;
		else
			errx(2, "%s", usage);
	}
	if (optind != argc || soak.clients == 0 || soak.clients > MAX_CLIENTS || soak.bulk == 0)
		errx(2, "%s", usage);
	soak.random = soak.seed;
}

static void
check_nids(void)
{
	for (unsigned int i = 1; i <= soak.clients; i++)
		for (unsigned int j = 1; j < i; j++)
			if (shared->nids[i] == shared->nids[j] ||
			    o2_nid_addr(shared->nids[i]) != o2_nid_addr(shared->nids[j]))
				errx(EXIT_FAILURE,
				     "the clients do not each have a NID on one address");
}

int
main(int argc, char **argv)
{
	parse(argc, argv);
	enter_new_shm_namespace();
	shared = mmap(NULL, sizeof(*shared) + MAX_CALLS, PROT_READ | PROT_WRITE,
	              MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (shared == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the history");

	struct work_history *history = &shared->history;

	history->end = MAX_CALLS;
	start_nodes(0, 1);
	start_nodes(1, soak.clients);
	check_nids();

	uint64_t end = now_ms() + soak.seconds * UINT64_C(1000);

	for (unsigned int turn = 0; now_ms() < end || (!soak.calm && turn < 4); turn++) {
		uint64_t target = history->replied + 1 + random_next(&soak.random) % 100;

		for (uint64_t deadline = now_ms() + PATIENCE_MS; history->replied < target;)
			nap(deadline, "calls to succeed");
		if (!soak.calm)
			strike(turn);
	}
	shared->ending = true;
	end = now_ms() + PATIENCE_MS;
	for (unsigned int i = 1; i <= soak.clients; i++)
		while (soak.pids[i] != 0)
			nap(end, "a client's calls to complete");
	kill(soak.pids[0], SIGKILL);
	waitpid(soak.pids[0], NULL, 0);
	printf("%u clients on one address, %u kills, %u stops, seed %lu: %lu calls replied, %lu "
	       "not "
	       "run, %lu may have run\n",
	       soak.clients, soak.kills, soak.stops, soak.seed, history->replied, history->not_run,
	       history->may_have_run);
	return EXIT_SUCCESS;
}
