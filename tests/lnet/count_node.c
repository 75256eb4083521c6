/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What count-instructions runs under callgrind: 8-byte PUTs between two nodes in one thread, on
 * shm.
 *
 *   count-node port|node|choose BURST NIS [OPTION=VALUE...]
 *
 * "port" drives the nodes' ports directly, as the baseline. "node" uses o2_lnet_step() and
 * o2_lnet_tx_burst(). "choose" only chooses paths, all of them loaded. It prints how many it
 * counted.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <valgrind/callgrind.h>

#include "common/settings.h"
#include "common/shm_namespace.h"
#include "lnet/dest.h"
#include "o2pmd.h"

#define DESCRIPTORS 512
#define ROUNDS 2000

static struct o2_lnet *nodes[2];
static struct o2_tx *unused[DESCRIPTORS + O2_LNET_BURST];
static unsigned int unused_count = DESCRIPTORS, burst;
static uint64_t received, payload;

static __rte_noinline void
receive(void *arg __rte_unused, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	received += count;
	o2_rx_release(queue, rxs, count);
}

static __rte_noinline void
complete(void *arg __rte_unused, struct o2_tx **txs, unsigned int count)
{
	memcpy(unused + unused_count, txs, count * sizeof(*txs));
	unused_count += count;
}

static void
round_with_ports(void)
{
	struct o2_queue *sender = nodes[0]->main->queue, *receiver = nodes[1]->main->queue;
	struct o2_tx *txs[O2_LNET_BURST];
	struct o2_rx rxs[O2_LNET_BURST];

	o2_queue_poll(sender);
	complete(NULL, txs, o2_tx_done(sender, txs, RTE_DIM(txs)));
	unused_count -= burst;
	o2_tx_burst(sender, unused + unused_count, burst);
	o2_queue_poll(receiver);
	receive(NULL, receiver, rxs, o2_rx_burst(receiver, rxs, RTE_DIM(rxs)));
}

static void
round_with_nodes(void)
{
	static const struct o2_lnet_app app = {.receive = receive, .complete = complete};

	o2_lnet_step(nodes[0]->main, &app);
	if (unused_count >= burst) {
		unused_count -= burst;
		o2_lnet_tx_burst(nodes[0]->main, unused + unused_count, burst);
	}
	o2_lnet_step(nodes[1]->main, &app);
}

static __rte_noinline struct lnet_path *
choose(struct lnet_dest *dest)
{
	return lnet_choose(dest);
}

static void
round_of_choices(void)
{
	struct lnet_path *path = choose(nodes[0]->main->last_dest);

	*path->ni_load += 1 + received++ % 3;
}

/* The control steps stay out of the count, as they do with a control thread. */
static void
open_node(unsigned int index, unsigned int nis, char **options)
{
	const struct o2_lnet_conf lnet_conf = {.flags = O2_LNET_CONTROL_THREAD};
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error;
	char words[256];

	snprintf(words, sizeof(words),
	         "driver=shm telemetry=off keepalive=0 nid=198.18.%u.[1-%u]@o2ib", index, nis);
	if (conf_set_words(conf, words, &error) != 0)
		errx(EXIT_FAILURE, "%s", error.text);
	for (; *options != NULL; options++) {
		snprintf(words, sizeof(words), "%s", *options);
		if (conf_set_words(conf, words, &error) != 0)
			errx(EXIT_FAILURE, "%s", error.text);
	}
	if (o2_lnet_open(conf, &lnet_conf, &nodes[index], &error) != 0)
		errx(EXIT_FAILURE, "%s", error.text);
	o2_conf_free(conf);
}

/* Run until every pair of NIs is connected, and then some more. */
static void
warm_up(unsigned int nis)
{
	for (unsigned int calm = 0; calm < 200; calm++) {
		uint64_t connections = 0, count;

		for (unsigned int i = 0; i < nis; i++) {
			o2_control_poll(nodes[0]->nis[i].port);
			o2_control_poll(nodes[1]->nis[i].port);
			o2_xstat_get(nodes[0]->nis[i].port, "conns_established", &count);
			connections += count;
		}
		round_with_nodes();
		if (connections < (uint64_t)nis * nis)
			calm = 0;
	}
}

int
main(int argc, char **argv)
{
	char *eal[] = {argv[0], "--no-huge", "-m", "256", "--log-level=error", NULL};
	struct o2_error error;

	if (argc < 4)
		errx(2, "usage: count-node port|node|choose BURST NIS [OPTION=VALUE...]");

	void (*round)(void) = strcmp(argv[1], "port") == 0   ? round_with_ports
	                      : strcmp(argv[1], "node") == 0 ? round_with_nodes
	                                                     : round_of_choices;
	unsigned int nis = strtoul(argv[3], NULL, 10);

	burst = strtoul(argv[2], NULL, 10);
	enter_new_shm_namespace();
	if (o2_eal_init(RTE_DIM(eal) - 1, eal, NULL, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.text);
	open_node(0, nis, argv + 4);
	open_node(1, nis, argv + 4);
	if (o2_tx_alloc(nodes[0]->port, unused, DESCRIPTORS) != 0)
		errx(EXIT_FAILURE, "too few descriptors");
	for (unsigned int i = 0; i < DESCRIPTORS; i++)
		*unused[i] = (struct o2_tx){.nid = nodes[1]->nid,
		                            .portal = 1,
		                            .buf = &payload,
		                            .length = sizeof(payload)};
	warm_up(nis);
	received = 0;
	CALLGRIND_START_INSTRUMENTATION;
	for (unsigned int i = 0; i < ROUNDS; i++)
		round();
	CALLGRIND_STOP_INSTRUMENTATION;
	printf("%lu\n", received);
	return EXIT_SUCCESS;
}
