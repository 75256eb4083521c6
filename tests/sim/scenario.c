/* SPDX-License-Identifier: BSD-3-Clause */
/* What all scenarios begin and end with, and their shared steps. */
#include "scenario.h"

#include <inttypes.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_log.h>

#define SEEDS 3
#define NEWCOMER NID(10, 9, 9, 9)

static uint64_t seed;
static bool tracing;
static unsigned int lines_logged;

static void
broken(struct sim_clock *clock, const char *text)
{
	/* A world that has failed is past checking. */
	clock->fail = NULL;
	fail_msg("seed %" PRIu64 ", at %.6f s: %s", seed, (double)clock->now / SECOND, text);
}

int
scenario_begin(void **state)
{
	struct world *world = world_create(seed, broken);

	world->net.clock.trace = tracing ? stdout : NULL;
	*state = world;
	return 0;
}

int
scenario_end(void **state)
{
	struct world *world = *state;
	struct node *node, *newcomer = NULL;

	rte_log_set_level_pattern("o2.*", tracing ? RTE_LOG_DEBUG : RTE_LOG_CRIT);
	if (world->net.clock.fail == NULL)
		return -1;
	TAILQ_FOREACH(node, &world->nodes, entry) {
		if (node->kernel != NULL)
			node_stop(node);
		app_release_held(node);
	}
	world_finish(world);
	world_run(world, 30 * SECOND);
	TAILQ_FOREACH(node, &world->nodes, entry) {
		if (node->state != NODE_RUNNING || node == newcomer)
			continue;
		if (newcomer == NULL)
			newcomer = node_open(world, NEWCOMER, "");
		world_require_traffic(node, newcomer, 0);
		world_run(world, SECOND);
		audit_idle(node);
	}
	world_destroy(world);
	return 0;
}

static ssize_t
count_lines(void *cookie __rte_unused, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		lines_logged += text[i] == '\n';
	return tracing ? (ssize_t)fwrite(text, 1, length, stdout) : (ssize_t)length;
}

void
log_watch(void)
{
	lines_logged = 0;
	rte_log_set_level_pattern("o2.*", RTE_LOG_NOTICE);
}

unsigned int
log_lines(void)
{
	return lines_logged;
}

int
scenario_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count)
{
	FILE *log = fopencookie(NULL, "w", (cookie_io_functions_t){.write = count_lines});
	uint64_t first = 1, last = SEEDS;
	int failed = 0;

	if (log == NULL || world_prepare(512) != 0)
		return EXIT_FAILURE;
	rte_openlog_stream(log);
	if (argc > 1) {
		first = last = strtoull(argv[1], NULL, 10);
		tracing = argc > 2;
	}
	if (tracing) {
		cmocka_set_test_filter(argv[2]);
		rte_log_set_level_pattern("o2.*", RTE_LOG_DEBUG);
	}
	for (seed = first; seed <= last && failed == 0; seed++)
		failed = _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL);
	rte_eal_cleanup();
	return failed != 0;
}

void
run_steps(struct world *world, unsigned int count)
{
	for (uint64_t end = world_now(world) + SECOND; count != 0; count--)
		sim_advance(&world->net.clock, end);
}

struct message *
send_many(struct node *from, o2_nid_t to, struct order order, unsigned int count)
{
	struct message *first = app_send(from, to, order);

	assert_non_null(first);
	while (--count != 0)
		assert_non_null(app_send(from, to, order));
	return first;
}

int
send_and_wait(struct node *from, o2_nid_t to, struct order order)
{
	struct message *message = send_many(from, to, order, 1);

	AWAIT(from->world, 600 * SECOND, message->finished != 0);
	return message->status;
}

unsigned int
count_status(const struct message *first, int status)
{
	const struct world *world = first->from->world;
	unsigned int count = 0;

	for (uint32_t id = first->id; id <= world->message_count; id++)
		count +=
			world->messages[id]->finished != 0 && world->messages[id]->status == status;
	return count;
}

struct o2_peer_info
peer_of(const struct node *node, o2_nid_t nid)
{
	struct o2_peer_info info;

	assert_int_equal(o2_peer_get(node->port, nid, &info), 0);
	return info;
}
