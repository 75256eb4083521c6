/* SPDX-License-Identifier: BSD-3-Clause */
/* What is in use: see usage.h. */
#include "usage.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node.h"

size_t
mapped_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128];

	assert_non_null(file);
	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoull(line, NULL, 10) * getpagesize();
}

struct resources
rdma_resources(void)
{
	FILE *output = popen("rdma resource", "re");
	struct resources resources = {0};

	assert_non_null(output);
	assert_true(fread(resources.text, 1, sizeof(resources.text) - 1, output) > 0);
	assert_int_equal(pclose(output), 0);
	return resources;
}

void
await_resources(const struct resources *expected)
{
	uint64_t deadline = now_ns() + PATIENCE;

	while (strcmp(rdma_resources().text, expected->text) != 0) {
		if (now_ns() > deadline)
			fail_msg("began with %s but has %s", expected->text, rdma_resources().text);
		nodes_run_for(100 * MILLISECOND);
	}
}

static void
run(const char *command, int wait_options)
{
	char *args[] = {"bash", "-ec", (char *)command, NULL};
	int status = -1;
	pid_t child;

	assert_int_equal(posix_spawnp(&child, args[0], NULL, NULL, args, environ), 0);
	NODES_WAIT(waitpid(child, &status, wait_options) == child);
	if (status != 0)
		fail_msg("%s: status %#x", command, status);
}

void
shell(const char *command)
{
	run(command, WNOHANG);
}

void
shell_alone(const char *command)
{
	run(command, 0);
}
