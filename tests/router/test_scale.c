/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * test_scale CLIENTS SERVERS ROUTERS: a large site in the simulator. It prints the routers' memory
 * for each peer, as JSON.
 *
 * The clients are scripted, speak the kernel's wire, and connect to every router. The servers are
 * whole nodes. All at once, each client sends a PUT and a GET through every router, and one client
 * in sixteen sends bulk data too. Each request must arrive once and intact, and be answered once.
 */
#include <err.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "scripted.h"
#include "sim/objects.h"
#include "site.h"

#define SHARED_RECEIVES 4096U
#define WAVE 1000 /* clients that dial together */
#define SMALL 64U
#define BULK 8192U
#define BULK_EVERY 16
#define CHECK(...) SIM_REQUIRE(&cluster->net.clock, __VA_ARGS__)

enum kind {
	SMALL_PUT,
	SMALL_GET,
	BULK_PUT,
	KINDS,
};

/* What has happened to a request. Its index is in its match bits and in its handle. */
enum {
	DELIVERED = 1,
	ANSWERED = 2,
};

static struct cluster *cluster;
static unsigned int client_count, server_count, router_count;
static struct site_router *routers[SCRIPTED_CONNS];
static struct scripted **clients;
static uint8_t *requests;
static uint64_t sent, delivered, answered;

static void
report_failure(struct sim_clock *clock, const char *text)
{
	errx(EXIT_FAILURE, "at %.6f s: %s", (double)clock->now / SECOND, text);
}

static void
check_payload(const uint8_t *payload, uint32_t length, uint64_t request)
{
	for (uint32_t i = 0; i < length; i++)
		CHECK(payload[i] == scripted_byte(request, i), "request %lu is damaged", request);
}

static void
server_receives(void *server, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count)
{
	for (const struct o2_rx *rx = rxs; rx != rxs + count; rx++) {
		struct o2_tx *tx;

		CHECK(rx->nid == clients[rx->match_bits / KINDS / router_count]->nid &&
		              requests[rx->match_bits] == 0,
		      "request %lu arrives twice, or from a stranger", rx->match_bits);
		requests[rx->match_bits] = DELIVERED;
		CHECK(o2_tx_alloc(o2_lnet_port(server), &tx, 1) == 0, "no descriptor");
		tx->buf = sim_alloc(&cluster->net.clock, rx->length);
		tx->length = rx->length;
		tx->match_bits = rx->match_bits;
		for (uint32_t i = 0; rx->op == O2_GET && i < rx->length; i++)
			((uint8_t *)tx->buf)[i] = scripted_byte(rx->match_bits, i);
		o2_rx_accept(queue, rx, tx);
	}
}

static void
server_completes(void *server, struct o2_tx **txs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		CHECK(txs[i]->status == 0, "a server's transfer fails: %d", txs[i]->status);
		check_payload(txs[i]->buf, txs[i]->length, txs[i]->match_bits);
		sim_free(&cluster->net.clock, txs[i]->buf);
	}
	delivered += count;
	o2_tx_free(o2_lnet_port(server), txs, count);
}

static void
client_receives(struct scripted *client, const struct lnet_header *header, const uint8_t *payload)
{
	const uint64_t request = header->handle.object;

	CHECK(client == clients[request / KINDS / router_count] && requests[request] == DELIVERED,
	      "request %lu is answered twice, or to a stranger", request);
	CHECK(header->type == (request % KINDS == SMALL_GET ? LNET_REPLY : LNET_ACK),
	      "request %lu has the wrong response", request);
	check_payload(payload, header->payload_length, request);
	requests[request] |= ANSWERED;
	answered++;
}

static void
open_servers(void)
{
	char options[128];

	snprintf(options, sizeof(options), "ntx=512 routes=o2ib1:10.2.[240-%u].1@o2ib2:1",
	         240 + router_count - 1);
	for (unsigned int i = 0; i < server_count; i++) {
		struct member *server =
			member_open(cluster, &(o2_nid_t){cluster_nid(2, i, 0)}, 1, options, NULL);

		server->app = (struct o2_lnet_app){.receive = server_receives,
		                                   .complete = server_completes,
		                                   .arg = server->lnet};
	}
}

static void
open_routers(void)
{
	const unsigned int capacity = rte_align32pow2(client_count + server_count);
	char options[256];

	snprintf(options, sizeof(options),
	         "srq=%u max_peers=%u max_conns=%u ntx=8192 windows=512 tiny_router_buffers=2048 "
	         "small_router_buffers=4096 large_router_buffers=64 bounce_mb=0",
	         SHARED_RECEIVES, capacity, capacity);
	for (unsigned int i = 0; i < router_count; i++)
		routers[i] = router_between(cluster, 1, 2, 240 + i, options);
}

static void
connect_clients(void)
{
	for (unsigned int i = 0; i < client_count; i++) {
		clients[i] = scripted_open(cluster, cluster_nid(1, i / 250, i % 250));
		clients[i]->received = client_receives;
		for (unsigned int r = 0; r < router_count; r++)
			scripted_dial(clients[i], r, cluster_nid(1, 240 + r, 0));
		if (i % WAVE == WAVE - 1)
			cluster_run(cluster, 200 * MILLISECOND);
	}
	cluster_run(cluster, SECOND);
}

static void
send_requests(unsigned int client, unsigned int router)
{
	const int kinds = (client + router) % BULK_EVERY == 0 ? KINDS : BULK_PUT;

	for (int kind = 0; kind < kinds; kind++, sent++) {
		const uint64_t request = ((uint64_t)client * router_count + router) * KINDS + kind;
		const struct lnet_fields fields = {
			.type = kind == SMALL_GET ? LNET_GET : LNET_PUT,
			.length = kind == BULK_PUT ? BULK : SMALL,
			.dst_nid =
				cluster_nid(2, sim_random(&cluster->net.clock) % server_count, 0),
			.src_nid = clients[client]->nid,
			.dst_pid = O2_PID,
			.src_pid = O2_PID,
			.handle = {1, request},
			.match_bits = request,
			.portal = 9,
		};

		CHECK(scripted_send(clients[client], router, &fields),
		      "client %u is not connected to router %u", client, router);
	}
}

/* The process's resident memory, less what the simulator and the scripted clients have taken. */
static long
resident_bytes(void)
{
	malloc_trim(0);

	FILE *statm = fopen("/proc/self/statm", "re");
	char text[128];

	CHECK(statm != NULL && fgets(text, sizeof(text), statm) != NULL, "cannot read statm");
	fclose(statm);
	return strtol(strchr(text, ' '), NULL, 10) * sysconf(_SC_PAGESIZE) -
	       (long)cluster->net.clock.allocated;
}

static void
report(long router_bytes)
{
	uint64_t forwarded = 0;

	for (unsigned int i = 0; i < router_count; i++) {
		CHECK(router_stats(routers[i]).dropped == 0, "router %u drops messages", i);
		CHECK(router_is_empty(routers[i]), "router %u keeps messages", i);
		forwarded += router_stats(routers[i]).forwarded;
	}
	CHECK(forwarded == 2 * sent, "%lu messages are forwarded, for %lu requests", forwarded,
	      sent);
	/* The simulated device has no memory behind an empty receive buffer; a real one has. */
	router_bytes =
		router_bytes / RTE_MAX(router_count, 1U) + 2L * SHARED_RECEIVES * FAB_MESSAGE_MAX;
	printf("{\"clients\":%u,\"servers\":%u,\"routers\":%u,\"requests\":%lu,\"forwarded\":%lu,"
	       "\"router_bytes\":%ld,\"router_bytes_per_peer\":%ld}\n",
	       client_count, server_count, router_count, sent, forwarded, router_bytes,
	       router_bytes / (client_count + server_count));
}

int
main(int argc, char **argv)
{
	if (argc == 4) {
		client_count = strtoul(argv[1], NULL, 10);
		server_count = strtoul(argv[2], NULL, 10);
		router_count = strtoul(argv[3], NULL, 10);
	}
	if (client_count - 1 >= 50000 || server_count - 1 >= 200 ||
	    router_count - 1 >= SCRIPTED_CONNS)
		errx(2, "usage: %s CLIENTS(1..50000) SERVERS(1..200) ROUTERS(1..8)", argv[0]);
	if (cluster_prepare(256 + client_count * router_count / 40) != 0)
		errx(EXIT_FAILURE, "cannot start EAL");
	cluster = cluster_create(1, report_failure);
	clients = sim_alloc_lasting(&cluster->net, client_count * sizeof(struct scripted *));
	requests = sim_alloc_lasting(&cluster->net, (size_t)client_count * router_count * KINDS);
	open_servers();

	const long before = resident_bytes();

	open_routers();
	connect_clients();
	for (unsigned int client = 0; client < client_count; client++)
		for (unsigned int router = 0; router < router_count; router++)
			send_requests(client, router);
	CLUSTER_RUN_UNTIL(cluster, answered == sent && delivered == sent, 30 * SECOND);
	cluster_run(cluster, SECOND);
	report(resident_bytes() - before);
	for (unsigned int i = 0; i < client_count; i++)
		scripted_close(clients[i]);
	cluster_destroy(cluster);
	return EXIT_SUCCESS;
}
