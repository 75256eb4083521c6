/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting EAL and opening the node. */
#include "node.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>

#include <rte_common.h>
#include <rte_lcore.h>

#include <o2_eal.h>

#include "protocol.h"

static struct o2_lnet *_Atomic running;

void
node_start_eal(int *argc, char ***argv)
{
	struct o2_error error;
	int used = o2_eal_init(*argc, *argv, NULL, &error);

	if (used < 0)
		errx(2, "%s", error.text);
	*argc -= used;
	*argv += used;
}

static void
stop(int signal_number __rte_unused)
{
	o2_lnet_stop(running);
}

struct o2_rpc *
node_open(const char *nid)
{
	const struct sigaction action = {.sa_handler = stop};
	struct o2_error error = {.text = "out of memory"};
	struct o2_conf *conf = o2_conf_create();
	struct o2_rpc *rpc;
	char queues[16];

	snprintf(queues, sizeof(queues), "%u", rte_lcore_count());
	if (conf == NULL || o2_conf_set(conf, "queues", queues, &error) < 0 ||
	    o2_rpc_open(nid, conf, NULL, &rpc, &error) < 0)
		errx(1, "%s", error.text);
	o2_conf_free(conf);
	running = o2_rpc_lnet(rpc);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	return rpc;
}

void
node_run(struct o2_rpc *rpc)
{
	struct o2_error error;

	if (o2_rpc_run(rpc, &error) < 0)
		errx(1, "%s", error.text);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	o2_rpc_close(rpc);
}

struct o2_buf_pool *
node_create_pool(struct o2_rpc *rpc, uint32_t blocks)
{
	struct o2_port *port = o2_lnet_port(o2_rpc_lnet(rpc));
	struct o2_buf_pool *pool;
	struct o2_error error;

	if (o2_buf_pool_create(port, BLOCK_SIZE, blocks, 0, &pool, &error) < 0)
		errx(1, "%s", error.text);
	return pool;
}
