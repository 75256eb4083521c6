/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer ignores credits, leaves things unfinished, writes where it may not, or refuses for ever.
 */
#include <rte_common.h>

#include "groups.h"
#include "raw.h"
#include "usage.h"

#define BULK 5000U
#define CANARY 4242

static int
set_up(void **state __rte_unused)
{
	raw_open("timeout=2 connect_timeout=1");
	return 0;
}

static void
test_sending_without_credit(void **state __rte_unused)
{
	union message message;

	raw_connect();
	raw.node->holds = true;
	for (int i = 0; i < RAW_DEPTH; i++)
		raw_send(&message, raw_immediate(&message, 8));
	NODES_WAIT(raw.node->inbox_count == RAW_DEPTH);
	assert_false(link_is_broken(raw.link));

	raw_send(&message, raw_immediate(&message, 8));
	NODES_WAIT(link_is_broken(raw.link));
	assert_int_equal(raw.node->inbox_count, RAW_DEPTH);
	raw.node->holds = false;
	raw_expect_close(-EPROTO);
}

static unsigned int
free_descriptors(struct o2_port *port)
{
	struct o2_tx *txs[128];
	unsigned int count = 0;

	while (count < RTE_DIM(txs) && o2_tx_alloc(port, &txs[count], 1) == 0)
		count++;
	o2_tx_free(port, txs, count);
	return count;
}

static void
test_bulk_pings_leave_the_pool_to_the_application(void **state __rte_unused)
{
	union message message;
	uint64_t pings = 0;

	raw_open("ntx=127");
	raw_connect();

	unsigned int before = free_descriptors(raw.node->port);

	for (int i = 0; i < RAW_DEPTH; i++) {
		uint32_t length = raw_get_req(&message, SLOT_SIZE);

		message.get_req.lnet.match_bits = htole64(O2_PING_MATCH_BITS);
		message.get_req.lnet.get.portal = O2_PING_PORTAL;
		raw_send(&message, length);
	}
	NODES_WAIT(o2_xstat_get(raw.node->port, "rx_pings", &pings) == 0 && pings == RAW_DEPTH);
	assert_in_range(free_descriptors(raw.node->port), before - 2, before);
	for (int i = 0; i < RAW_DEPTH; i++) {
		raw_expect(&message, O2IB_GET_DONE);
		assert_true(message.done.status == 48 || message.done.status == -ENOBUFS);
	}
}

/* A port redials for sends that outlive their connection. Nobody answers that here. */
static void
test_never_returning_credit(void **state __rte_unused)
{
	raw_connect();
	for (int i = 0; i < 3 * RAW_DEPTH; i++)
		node_send(raw.node, raw.ends.src_nid, O2_PUT, 8);
	node_assert_reaches(raw.bystander, raw.node->nid);
	NODES_WAIT(raw.node->in_flight == 0);
	assert_int_equal(raw.node->failed, 3 * RAW_DEPTH);
	assert_in_range(raw.link->arrived, RAW_DEPTH / 2, RAW_DEPTH);
}

static void
test_f06_never_answering_a_dial(void **state __rte_unused)
{
	struct slot *slot = node_send(raw.node, raw.ends.src_nid, O2_PUT, 8);

	link_await_request(raw.end);
	node_assert_reaches(raw.bystander, raw.node->nid);
	NODES_WAIT(!slot->busy);
	assert_int_not_equal(slot->tx->status, 0);
	NODES_WAIT(node_peer(raw.node, raw.ends.src_nid).state == O2_PEER_DOWN);
}

/* With rdma_cm, a dialler that reads no event never sends the handshake's last packet. */
static void
test_never_finishing_a_handshake(void **state __rte_unused)
{
	unsigned int (*poll_raw)(void) = nodes_also;
	union message message;

	raw.link = raw_dial(&message, raw_connreq(&message));
	nodes_also = NULL;
	NODES_WAIT(node_peer(raw.node, raw.ends.src_nid).state != O2_PEER_DOWN);
	node_assert_reaches(raw.bystander, raw.node->nid);
	NODES_WAIT(node_peer(raw.node, raw.ends.src_nid).state != O2_PEER_CONNECTING);
	nodes_also = poll_raw;
	raw_connect();
}

static void
test_never_answering_a_rendezvous(void **state __rte_unused)
{
	raw_connect();
	node_send(raw.node, raw.ends.src_nid, O2_PUT, BULK);
	node_send(raw.node, raw.ends.src_nid, O2_GET, BULK);
	NODES_WAIT(raw.node->in_flight == 0);
	assert_int_equal(raw.node->failed, 2);
	assert_int_equal(raw.node->last_failure, -ETIMEDOUT);
	raw_expect_close(0);
}

struct offer {
	struct slot *slot;
	uint64_t cookie, addr;
	uint32_t rkey;
};

/* The raw peer starts a PUT, and the node offers a sink. */
static struct offer
obtain_sink(void)
{
	struct offer offer = {.slot = raw.node->serving};
	union message message;

	raw_connect();
	raw_send(&message, raw_put_req(&message, BULK));
	raw_expect(&message, O2IB_PUT_ACK);
	offer.cookie = message.put_ack.sink_cookie;
	offer.addr = o2ib_frags(&message.put_ack.sink)->addr;
	offer.rkey = message.put_ack.sink.rkey;
	while (offer.slot->number != raw.last_number)
		offer.slot++;
	return offer;
}

/* The write may not even be posted, if our QP has failed already. */
static void
assert_write_changes_nothing(const struct offer *offer, uint32_t offset)
{
	fill(offer->slot->buffer, SLOT_SIZE, CANARY);
	if (raw.end->burst->write(raw.link->qp, raw.memory, raw.memory->addr, BULK,
	                          offer->addr + offset, offer->rkey) == 0) {
		raw.link->posted++;
		link_flush(raw.link);
	}
	NODES_WAIT(link_is_broken(raw.link));
	nodes_run_for(100 * MILLISECOND);
	assert_filled(offer->slot->buffer, SLOT_SIZE, CANARY);
}

static void
test_f22_write_after_the_timeout(void **state __rte_unused)
{
	struct offer offer = obtain_sink();
	unsigned int (*poll_raw)(void) = nodes_also;

	/* So that it does not learn of the close. */
	nodes_also = NULL;
	NODES_WAIT(!offer.slot->busy);
	assert_int_equal(offer.slot->tx->status, -ETIMEDOUT);
	nodes_also = poll_raw;
	assert_write_changes_nothing(&offer, 0);
	raw_expect_close(0);
}

static void
test_write_with_an_expired_key(void **state __rte_unused)
{
	struct offer offer = obtain_sink();
	union message message;

	link_write(raw.link, raw.memory, raw.memory->addr, BULK, offer.addr, offer.rkey);
	raw_send(&message,
	         o2ib_encode_done(&message.done, &raw.ends, O2IB_PUT_DONE, offer.cookie, BULK));
	NODES_WAIT(!offer.slot->busy);
	assert_int_equal(offer.slot->tx->status, 0);
	assert_write_changes_nothing(&offer, 0);
	node_assert_reaches(raw.bystander, raw.node->nid);
}

static void
test_write_past_the_sinks_end(void **state __rte_unused)
{
	struct offer offer;

	need_bounds_checks(raw.end);
	offer = obtain_sink();
	assert_write_changes_nothing(&offer, BULK - 1);
	NODES_WAIT(!offer.slot->busy);
	assert_int_not_equal(offer.slot->tx->status, 0);
	raw_expect_close(0);
}

static unsigned int
refuse_dials(void)
{
	struct o2ib_reject reject;
	unsigned int dials = 0;
	struct link *link;

	for (; (link = link_request(raw.end)) != NULL; dials++) {
		raw.end->ops->reject(link->ep, &reject,
		                     o2ib_encode_reject(&reject, O2IB_REJECT_CONN_RACE,
		                                        raw.ends.src_incarnation, RAW_DEPTH,
		                                        O2IB_MAX_FRAGS));
		link_close(link);
	}
	return dials;
}

/* Each dead attempt that stayed would hold a QP and a MiB of receive buffers. */
static void
test_f01_f02_refusing_every_dial(void **state __rte_unused)
{
	unsigned int seconds = test_is_long || strcmp(test_driver, "verbs") == 0 ? 10 : 3;
	unsigned int dials = 0;
	size_t start;

	raw_open("peer_credits=128");
	node_assert_reaches(raw.node, raw.bystander->nid);
	start = mapped_bytes();
	node_send(raw.node, raw.ends.src_nid, O2_PUT, 8);
	for (unsigned int second = 0; second < seconds; second++) {
		unsigned int moved = raw.bystander->succeeded;

		for (uint64_t until = now_ns() + SECOND;
		     now_ns() < until || raw.bystander->succeeded == moved; nodes_poll()) {
			node_load(raw.bystander, raw.node->nid, 1);
			dials += refuse_dials();
			assert_int_equal(raw.bystander->failed, 0);
			assert_true(node_peer(raw.node, raw.ends.src_nid).dead_dials <= 1);
		}
		assert_true(mapped_bytes() < start + 5 * MIB);
	}
	print_message("%u dials in %u s, while %u messages moved\n", dials, seconds,
	              raw.bystander->succeeded);
	assert_in_range(dials, 3, 15 + seconds);
}

#define RAW_CASE(test) cmocka_unit_test_setup_teardown(test, set_up, raw_close)

int
test_bad_conduct(void)
{
	const struct CMUnitTest bad_conduct[] = {
		RAW_CASE(test_sending_without_credit),
		RAW_CASE(test_never_returning_credit),
		RAW_CASE(test_f06_never_answering_a_dial),
		RAW_CASE(test_never_finishing_a_handshake),
		RAW_CASE(test_never_answering_a_rendezvous),
		RAW_CASE(test_f22_write_after_the_timeout),
		RAW_CASE(test_write_with_an_expired_key),
		RAW_CASE(test_write_past_the_sinks_end),
		cmocka_unit_test_teardown(test_bulk_pings_leave_the_pool_to_the_application,
	                                  raw_close),
		cmocka_unit_test_teardown(test_f01_f02_refusing_every_dial, raw_close),
	};

	return cmocka_run_group_tests(bad_conduct, NULL, NULL);
}
