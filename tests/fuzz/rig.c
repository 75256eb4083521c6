/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's side of the fuzzing rig. */
#include "rig.h"

#include <rte_common.h>
#include <rte_log.h>

#include "common/port_audit.h"
#include "fuzz.h"
#include "o2_selftest.h"
#include "port/port_internal.h"

#define BURST 8
#define STOP_LIMIT_S 10

int
LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
	char *eal[] = {"fuzz", "--no-huge", "-m", "256", "--no-telemetry"};

	REQUIRE(o2_eal_init(RTE_DIM(eal), eal, NULL, NULL) >= 0);
	rte_log_set_global_level(RTE_LOG_EMERG);
	return 0;
}

static struct o2_conf *
make_conf(unsigned int options)
{
	const char *const settings[][2] = {
		{"nid", "192.0.2.1@o2ib"},
		{"timeout", "5"},
		{"keepalive", "2"},
		{"peer_credits", "8"},
		{"ntx", "64"},
		{"responses", "16"},
		{"windows", "4"},
		{"max_peers", "4"},
		{"max_conns", "8"},
		{"telemetry", "off"},
		{"bounce_mb", options & RIG_BOUNCE_BUFFERS ? "2" : "0"},
		{"srq", options & RIG_SHARED_RECEIVES ? "64" : "0"},
		{"cksum", options & RIG_CHECKSUMS ? "on" : "off"},
		{"conns_per_peer", options & RIG_TWO_CONNECTIONS ? "2" : "1"},
	};
	struct o2_conf *conf = o2_conf_create();

	for (size_t i = 0; i < RTE_DIM(settings); i++)
		REQUIRE(o2_conf_set(conf, settings[i][0], settings[i][1], NULL) == 0);
	return conf;
}

void
rig_open(struct rig *rig, unsigned int options)
{
	struct port_origin origin = {&fab_sim_driver, &rig->client, PORT_INCARNATION};
	struct o2_lnet_conf lnet_conf = {.max_entries = 64, .max_messages = 64};
	struct o2_conf *conf = make_conf(options);

	*rig = (struct rig){0};
	sim_net_init(&rig->net, 1);
	rig->client = (struct sim_client){sim_host(&rig->net, PORT_ADDR), raw_ignore_wake, NULL};
	rig->client.host->traits.no_windows = options & RIG_NO_WINDOWS;
	rig->client.host->traits.long_messages = options & RIG_LONG_MESSAGES;
	sim_host(&rig->net, PEER_ADDR)->traits.long_messages = options & RIG_LONG_MESSAGES;
	if (options & RIG_SMALL_DEVICE) {
		rig->client.host->traits.max_receives = 12;
		rig->client.host->traits.max_sends = 4;
	}
	raw_open(&rig->peer, &rig->net);

	REQUIRE(port_open_from(conf, &origin, &rig->port, NULL) == 0);
	REQUIRE(o2_lnet_create(rig->port, &lnet_conf, &rig->lnet, NULL) == 0);
	REQUIRE(o2_selftest_create(rig->lnet, NULL, &rig->selftest, NULL) == 0);
	REQUIRE(o2_mem_alloc(rig->port, (size_t)RIG_DESCRIPTORS * RIG_BUFFER_SIZE, 0, &rig->mem,
	                     NULL) == 0);
	REQUIRE(o2_tx_alloc(rig->port, rig->txs, RIG_DESCRIPTORS) == 0);
	rig->queue = o2_port_queue(rig->port, 0);
	o2_conf_free(conf);
}

/* Every other descriptor names no region, and so needs a bounce buffer. */
static struct o2_tx *
take_tx(struct rig *rig, uint32_t length)
{
	for (size_t i = 0; i < RIG_DESCRIPTORS; i++) {
		if (rig->busy[i])
			continue;
		rig->busy[i] = true;
		*rig->txs[i] = (struct o2_tx){
			.nid = o2_nid_make(O2IB_NET, PEER_ADDR),
			.portal = 10,
			.tag = i,
			.buf = (char *)o2_mem_addr(rig->mem) + i * RIG_BUFFER_SIZE,
			.length = RTE_MIN(length, (uint32_t)RIG_BUFFER_SIZE),
			.mem = i % 2 == 0 ? rig->mem : NULL,
		};
		return rig->txs[i];
	}
	return NULL;
}

void
rig_send(struct rig *rig, enum o2_op op, uint16_t flags, uint32_t length)
{
	struct o2_tx *tx = take_tx(rig, length);

	if (tx == NULL)
		return;
	tx->op = op;
	tx->flags = op == O2_PUT ? flags : 0;
	REQUIRE(o2_tx_burst(rig->queue, &tx, 1) == 1);
}

static void
ping_done(void *arg, int status, const struct o2_ping_info *info, uint64_t nanoseconds __rte_unused)
{
	struct rig *rig = arg;

	REQUIRE(rig->pings-- > 0 && (status == 0) == (info != NULL));
}

void
rig_ping(struct rig *rig)
{
	rig->pings += o2_lnet_ping(o2_lnet_queue(rig->lnet, rig->queue),
	                           o2_nid_make(O2IB_NET, PEER_ADDR), 0, ping_done, rig) == 0;
}

static void
settle(struct rig *rig, const struct o2_rx *rx)
{
	struct o2_tx *tx = rig->habit == RIG_ACCEPT ? take_tx(rig, RIG_BUFFER_SIZE) : NULL;
	char payload[O2_INLINE_LONG];

	REQUIRE(rx->portal < O2_PORTALS);
	if (rx->data != NULL) {
		REQUIRE(rx->op == O2_PUT && rx->length <= sizeof(payload));
		memcpy(payload, rx->data, rx->length);
	}
	if (tx != NULL)
		o2_rx_accept(rig->queue, rx, tx);
	else if (rig->habit == RIG_DROP)
		o2_rx_drop(rig->queue, rx, 1);
	else
		o2_rx_release(rig->queue, rx, 1);
}

static void
complete(struct rig *rig, const struct o2_tx *tx)
{
	REQUIRE(tx->tag < RIG_DESCRIPTORS && rig->txs[tx->tag] == tx && rig->busy[tx->tag]);
	REQUIRE(tx->status < 0 || (tx->status == 0 && tx->actual <= tx->length));
	REQUIRE(!sim_dev_reaches(rig->client.dev, tx->buf, tx->length));
	rig->busy[tx->tag] = false;
}

/* Returns whether anything happened. */
static bool
step(struct rig *rig)
{
	struct o2_lnet_queue *lq = o2_lnet_queue(rig->lnet, rig->queue);
	struct o2_rx rxs[BURST];
	struct o2_tx *txs[BURST];
	unsigned int work = o2_control_poll(rig->port) + raw_poll(&rig->peer);
	unsigned int polled = o2_queue_poll(rig->queue);
	unsigned int messages = o2_rx_burst(rig->queue, rxs, rig->habit == RIG_LEAVE ? 0 : BURST);
	unsigned int completions = o2_tx_done(rig->queue, txs, BURST);

	for (unsigned int i = 0, ours = o2_lnet_take_done(lq, txs, completions); i < ours; i++)
		complete(rig, txs[i]);
	for (unsigned int i = 0, ours = o2_lnet_take_rx(lq, rxs, messages); i < ours; i++)
		settle(rig, &rxs[i]);
	work += messages + completions + o2_lnet_poll(lq);
	return work > 0 || (polled > 0 && rig->habit != RIG_LEAVE);
}

void
rig_run(struct rig *rig, uint64_t nanoseconds)
{
	struct sim_clock *clock = &rig->net.clock;
	uint64_t end = clock->now + nanoseconds;

	do {
		while (step(rig))
			;
	} while (sim_advance(clock, RTE_MIN(end, clock->now + SECOND / 4)) || clock->now < end);

	const char *fault = port_audit(rig->port);

	if (fault != NULL)
		fuzz_fail(__FILE__, __LINE__, fault);
}

void
rig_close(struct rig *rig)
{
	rig->habit = RIG_RELEASE;
	o2_port_stop(rig->port);
	for (int tenths = 0; !o2_port_stopped(rig->port); tenths++) {
		REQUIRE(tenths < STOP_LIMIT_S * 10);
		rig_run(rig, SECOND / 10);
	}
	rig_run(rig, 0);
	for (size_t i = 0; i < RIG_DESCRIPTORS; i++)
		REQUIRE(!rig->busy[i]);
	REQUIRE(rig->pings == 0);

	o2_port_close(rig->port);
	o2_selftest_free(rig->selftest);
	o2_lnet_free(rig->lnet);
	raw_close(&rig->peer);
	sim_net_fini(&rig->net);
}
