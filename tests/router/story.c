/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A routed site that a string of bytes describes. See story.h.
 *
 *   endpoints 0, 1 -- o2ib1 -- routers 0, 1 -- o2ib2 -- router 2 -- o2ib3 -- endpoint 3
 *   scripted 0 -------'          endpoint 2, scripted 1 --'
 *
 * The routes to o2ib9 form a loop between routers 0 and 2.
 */
#include "story.h"

#include <rte_common.h>

#include "scripted.h"
#include "site.h"
#include "wire/pack.h"

#define ROUTERS 3
#define ENDPOINTS 4
#define ACTIONS_MAX 100
#define QUICK                                                            \
	"timeout=5 alive_router_check_interval=3 router_ping_timeout=2 " \
	"max_recovery_ping_interval=2 "
#define PICK(story, ...) \
	((const uint32_t[]){__VA_ARGS__}[draw(story) % RTE_DIM(((const uint32_t[]){__VA_ARGS__}))])

struct story {
	struct cluster *cluster;
	const uint8_t *bytes, *end;
	struct site_router *routers[ROUTERS];
	struct endpoint *endpoints[ENDPOINTS];
	struct scripted *scripted[2];
};

static uint8_t
draw(struct story *story)
{
	return story->bytes != story->end ? *story->bytes++ : 0;
}

static o2_nid_t
router_nid(unsigned int router, unsigned int side)
{
	const unsigned int net = (router == 2 ? 2 : 1) + (side != 0);

	return cluster_nid(net, 100 + router, side == 2);
}

static void
open_router(struct story *story, unsigned int index)
{
	static const char *const routes[ROUTERS] = {
		"o2ib3:10.2.102.1@o2ib2,o2ib9:10.2.102.1@o2ib2",
		"o2ib3:10.2.102.1@o2ib2",
		"o2ib1:10.2.[100-101].1@o2ib2,o2ib9:10.2.100.1@o2ib2",
	};
	const o2_nid_t nids[] = {router_nid(index, 0), router_nid(index, 1), router_nid(index, 2)};
	const uint32_t buffers = PICK(story, 16, 2, 8), bits = draw(story);
	const uint32_t depth = PICK(story, 8, 2, 32);
	char options[512];

	snprintf(options, sizeof(options),
	         QUICK
	         "router_timeout_ms=1500 router_stall_ms=300 router_drain_timeout=3 routes=%s "
	         "tiny_router_buffers=%u small_router_buffers=%u large_router_buffers=%u "
	         "peer_credits=%u queues=%u packing=%s windows=%u srq=%u",
	         routes[index], buffers, buffers, buffers, depth, 1 + (bits & 1),
	         bits & 2 ? "off" : "on", bits & 4 ? 0 : 16, bits & 8 ? 256 : 0);
	story->routers[index] = router_open(story->cluster, nids, bits & 16 ? 3 : 2, options);
}

static void
open_endpoint(struct story *story, unsigned int index)
{
	static const char *const routes[ENDPOINTS] = {
		"o2ib2:10.1.[100-101].1@o2ib1,o2ib3:10.1.[100-101].1@o2ib1",
		"o2ib2:10.1.[100-101].1@o2ib1,o2ib3:10.1.[100-101].1@o2ib1",
		"o2ib1:10.2.[100-101].1@o2ib2,o2ib3:10.2.102.1@o2ib2",
		"o2ib1:10.3.102.1@o2ib3,o2ib2:10.3.102.1@o2ib3",
	};
	const uint32_t bits = draw(story);
	const o2_nid_t nid = cluster_nid(RTE_MAX(index, 1U), 1 + index, index % 2);
	char options[512];

	snprintf(options, sizeof(options), QUICK "routes=%s packing=%s multi_rail=%s",
	         routes[index], bits & 1 ? "off" : "on", bits & 2 ? "on" : "off");
	story->endpoints[index] = endpoint_open(story->cluster, &nid, 1, options);
}

static void
start_flow(struct story *story)
{
	const unsigned int from = draw(story) % ENDPOINTS, bits = draw(story);
	const unsigned int to = (from + 1 + bits % (ENDPOINTS - 1)) % ENDPOINTS;
	struct endpoint *endpoint = story->endpoints[from];
	const uint32_t size = PICK(story, 8, 0, 1024, O2_INLINE_MAX, 4000, 8192, 32768);
	bool has_room = endpoint->flow_count < TRAFFIC_MAX_FLOWS;

	for (unsigned int i = 0; i < endpoint->flow_count; i++)
		has_room |= flow_is_done(&endpoint->flows[i]);
	if (has_room)
		flow_start(endpoint, (struct flow){story->endpoints[to]->member->nid, .left = 24,
		                                   .window = 6, .size = size, .op = bits >> 4 & 1,
		                                   .no_ack = (bits & 32) != 0, .timeout_ms = 2000});
}

/* An endpoint would take such a message for a fault of the library, so none is for one. */
static struct lnet_fields
wild_header(struct story *story, unsigned int from)
{
	const o2_nid_t other = story->scripted[1 - from]->nid, own = story->scripted[from]->nid;
	const o2_nid_t targets[] = {other,
	                            other,
	                            other,
	                            cluster_nid(9, 1, 0),
	                            cluster_nid(3, 77, 0),
	                            cluster_nid(7, 1, 0),
	                            own + 1,
	                            O2_NID_LO,
	                            O2_NID_ANY,
	                            0};
	const o2_nid_t sources[] = {own, own, own, cluster_nid(5, 1, 0), O2_NID_LO, O2_NID_ANY, 0};
	struct lnet_fields fields = {.type = draw(story) % 4};

	fields.length = PICK(story, 8, 0, 160, O2_INLINE_MAX, 4096, SCRIPTED_BULK_MAX);
	fields.dst_nid = targets[draw(story) % RTE_DIM(targets)];
	fields.src_nid = sources[draw(story) % RTE_DIM(sources)];
	fields.match_bits = draw(story) % 2 != 0 ? O2_PING_MATCH_BITS : 11;
	fields.portal = PICK(story, 9, 9, 0, 50, 52, 300);
	fields.offset = PICK(story, 0, 0, 1);
	return fields;
}

/* A routed pack of up to four records, with one byte after its ends changed now and then. */
static void
send_wild_pack(struct story *story, unsigned int from, struct lnet_fields fields)
{
	uint8_t pack[512] = {0};
	const uint32_t start = pack_header_size(PACK_ROUTED_REQUESTS);
	uint32_t length = start;

	fields.length %= 64;
	*(struct lnet_ends *)(pack + sizeof(struct pack_header)) = lnet_ends_of(&fields);
	for (unsigned int left = 1 + draw(story) % 4; left != 0; left--) {
		pack_encode((struct pack_record *)(pack + length), &fields);
		length += pack_record_size(pack_kind_of(&fields), lnet_payload_length(&fields));
	}
	if (draw(story) % 2 != 0) {
		uint32_t at = start + draw(story) % (length - start);

		pack[at] = draw(story);
	}
	pack_encode_header((struct pack_header *)pack,
	                   fields.type == LNET_PUT || fields.type == LNET_GET
	                           ? PACK_ROUTED_REQUESTS
	                           : PACK_ROUTED_RESPONSES,
	                   length);
	scripted_send_raw(story->scripted[from], 0, pack, length);
}

static void
send_wild(struct story *story)
{
	const unsigned int bits = draw(story), from = bits & 1;
	const struct lnet_fields fields = wild_header(story, from);
	struct scripted *node = story->scripted[from];

	node->withholds_bulk = (bits & 14) == 14;
	scripted_dial(node, 0, router_nid(0, from));
	if (node->extensions != 0 && (bits & 16) != 0)
		send_wild_pack(story, from, fields);
	else
		scripted_send(node, 0, &fields);
}

static void
disturb_router(struct story *story)
{
	const unsigned int index = draw(story) % ROUTERS, what = draw(story) % 8;
	struct site_router *router = story->routers[index];
	struct sim_host *host = cluster_host(story->cluster, router_nid(index, draw(story) % 3));

	if (what < 2) {
		member_crash(router->member, what == 1);
		open_router(story, index);
	} else if (what == 2) {
		o2_router_drain(router->router);
	} else if (what == 3) {
		o2_router_resume(router->router);
	} else if (what == 4) {
		router->member->frozen_until = cluster_now(story->cluster) + 500 * MILLISECOND;
	} else if (what == 5) {
		host->traits.lose_acks = 1;
	} else {
		sim_host_set_link(host, !host->link_up);
	}
}

static void
act(struct story *story)
{
	const unsigned int what = draw(story) % 16;

	if (what < 5) {
		start_flow(story);
	} else if (what < 9) {
		send_wild(story);
	} else if (what < 11) {
		disturb_router(story);
	} else if (what == 11) {
		/* A longer stop would make the endpoint's own completions late. */
		story->endpoints[draw(story) % ENDPOINTS]->member->frozen_until =
			RTE_ALIGN_FLOOR(cluster_now(story->cluster), UINT64_C(1) << 30) +
			500 * MILLISECOND;
	} else {
		cluster_run(story->cluster,
		            PICK(story, 20, 200, 2000, 30000, 400000) * MICROSECOND);
	}
}

static void
heal(struct story *story)
{
	for (unsigned int i = 0; i < ROUTERS; i++) {
		o2_router_resume(story->routers[i]->router);
		for (unsigned int side = 0; side < 3; side++) {
			struct sim_host *host = cluster_host(story->cluster, router_nid(i, side));

			host->traits.lose_acks = 0;
			if (!host->link_up)
				sim_host_set_link(host, true);
		}
	}
	for (unsigned int i = 0; i < ENDPOINTS; i++)
		for (unsigned int f = 0; f < story->endpoints[i]->flow_count; f++)
			story->endpoints[i]->flows[f].left = 0;
	cluster_run(story->cluster, 20 * SECOND);
}

/* A connection to a router that lost power fails only when it is next used, so a try may fail. */
static void
require_traffic(struct story *story, struct endpoint *from, const struct endpoint *to)
{
	for (int tries = 0;; tries++) {
		struct flow *flow =
			flow_start(from, (struct flow){to->member->nid, .left = 2, .size = 8192,
		                                       .timeout_ms = 2000});

		CLUSTER_RUN_UNTIL(story->cluster, flow_is_done(flow), 10 * SECOND);
		if (flow->failed == 0)
			return;
		SIM_REQUIRE(&story->cluster->net.clock, tries < 3,
		            "no traffic from %lx to %lx after the faults: %d", from->member->nid,
		            to->member->nid, flow->last_error);
		cluster_run(story->cluster, 5 * SECOND);
	}
}

void
story_play(struct cluster *cluster, const uint8_t *bytes, size_t size)
{
	struct story story = {.cluster = cluster, .bytes = bytes, .end = bytes + size};

	traffic_reset();
	cluster->net.faults.latency = 100 * MICROSECOND;
	for (unsigned int i = 0; i < ROUTERS; i++)
		open_router(&story, i);
	for (unsigned int i = 0; i < ENDPOINTS; i++)
		open_endpoint(&story, i);
	for (unsigned int i = 0; i < RTE_DIM(story.scripted); i++) {
		story.scripted[i] = scripted_open(cluster, cluster_nid(1 + i, 50, 0));
		if (draw(&story) % 2 != 0)
			story.scripted[i]->extensions =
				O2IB_CONN_NOOP | O2IB_CONN_PACKING | O2IB_CONN_ROUTED_PACKS;
		scripted_dial(story.scripted[i], 0, router_nid(0, i));
	}
	cluster_run(cluster, 10 * MILLISECOND);
	for (int i = 0; i < ACTIONS_MAX && story.bytes != story.end; i++)
		act(&story);
	heal(&story);
	for (unsigned int from = 0; from < ENDPOINTS; from++)
		require_traffic(&story, story.endpoints[from],
		                story.endpoints[(from + 2) % ENDPOINTS]);
	cluster_run(cluster, 10 * SECOND);
	for (unsigned int i = 0; i < ROUTERS; i++) {
		uint64_t forwarded = router_stats(story.routers[i]).forwarded;

		CLUSTER_RUN_UNTIL(cluster, router_is_empty(story.routers[i]), SECOND);
		cluster_run(cluster, SECOND);
		/* Peers may still ping each other. A message that circulates would count thousands.
		 */
		SIM_REQUIRE(&cluster->net.clock,
		            router_stats(story.routers[i]).forwarded < forwarded + 100,
		            "router %u never comes to rest", i);
	}
	for (unsigned int i = 0; i < RTE_DIM(story.scripted); i++)
		scripted_close(story.scripted[i]);
}
