/* SPDX-License-Identifier: BSD-3-Clause */
/* Portals, as a peer sees them. Each test runs with small messages and with bulk transfers. */
#include <stdlib.h>

#include "rig.h"

#define PORTAL 9

/* The server's queue 0 owns the entries, and is the home of near but not of far. */
static struct node *server, *near, *far;
static uint32_t unit; /* lengths and offsets are multiples of this */
static uint8_t buffer[O2_MTU], payload[O2_MTU];

static void
open_nodes(uint32_t flags, const struct o2_lnet_conf *conf)
{
	server = open_layered(1, "queues=2", conf);
	near = open_scripted(2, "");
	far = open_scripted(3, "");
	assert_int_equal(
		o2_portal_open(server->lnet, PORTAL,
	                       &(struct o2_portal_conf){.flags = flags, .owner = server->lq}),
		0);
	memset(buffer, 0, sizeof(buffer));
}

static uint64_t
post(struct o2_entry entry)
{
	uint64_t handle;

	entry.portal = PORTAL;
	entry.buf = buffer;
	entry.length *= unit;
	entry.max_size *= unit;
	assert_int_equal(o2_entry_post(server->lq, &entry, &handle), 0);
	return handle;
}

static struct o2_tx
put_args(uint64_t bits, uint32_t offset, uint32_t length)
{
	return (struct o2_tx){
		.nid = server->nid,
		.portal = PORTAL,
		.match_bits = bits,
		.hdr_data = ~bits,
		.offset = offset * unit,
		.buf = payload,
		.length = length * unit,
		.flags = O2_TX_ACK,
	};
}

/* The units that the ACK reports, or -1 if the PUT was dropped. */
static int
put(struct node *from, uint64_t bits, uint32_t offset, uint32_t length)
{
	struct o2_tx tx = transfer(from, put_args(bits, offset, length));

	if (tx.status == -ENODATA)
		return -1;
	assert_int_equal(tx.status, 0);
	return tx.actual / unit;
}

static struct o2_portal_event
await_event(void)
{
	struct o2_portal_event event;

	RUN_UNTIL(o2_portal_events(server->lq, &event, 1) == 1);
	return event;
}

static void
assert_no_event(void)
{
	struct o2_portal_event event;

	run_for(5);
	assert_int_equal(o2_portal_events(server->lq, &event, 1), 0);
}

static void
test_put_lands_and_is_described(void **state __rte_unused)
{
	struct o2_portal_event event;

	open_nodes(0, NULL);
	post((struct o2_entry){.match_bits = 7,
	                       .length = 10,
	                       .uses = 1,
	                       .user = &event,
	                       .flags = O2_ENTRY_PUT | O2_ENTRY_REMOTE_OFFSET});
	assert_int_equal(put(far, 7, 2, 3), 3);
	event = await_event();
	assert_int_equal(event.type, O2_PORTAL_PUT);
	assert_int_equal(event.status, 0);
	assert_ptr_equal(event.user, &event);
	assert_int_equal(event.portal, PORTAL);
	assert_int_equal(event.nid, far->nid);
	assert_int_equal(event.primary, far->nid);
	assert_int_equal(event.pid, O2_PID);
	assert_int_equal(event.match_bits, 7);
	assert_int_equal(event.hdr_data, ~UINT64_C(7));
	assert_int_equal(event.offset, 2 * unit);
	assert_int_equal(event.length, 3 * unit);
	assert_true(event.last);
	assert_memory_equal(buffer + 2 * unit, payload, 3 * unit);
	assert_int_equal(buffer[2 * unit - 1] | buffer[5 * unit], 0);
	assert_int_equal(put(far, 7, 2, 3), -1);
}

static void
test_get_reads_what_the_entry_allows(void **state __rte_unused)
{
	static uint8_t sink[O2_MTU];
	struct o2_portal_event event;
	struct o2_tx get;

	open_nodes(0, NULL);
	memcpy(buffer, payload, sizeof(buffer));
	post((struct o2_entry){.match_bits = 1, .length = 8, .flags = O2_ENTRY_PUT});
	post((struct o2_entry){.match_bits = 2,
	                       .length = 8,
	                       .flags = O2_ENTRY_GET | O2_ENTRY_REMOTE_OFFSET | O2_ENTRY_TRUNCATE});
	assert_int_equal(put(near, 2, 0, 1), -1);
	get = put_args(1, 5, 4);
	get.op = O2_GET;
	get.flags = 0;
	get.buf = sink;
	assert_int_equal(transfer(far, get).status, -ENODATA);
	get.match_bits = 2;
	assert_int_equal(transfer(far, get).actual, 3 * unit);
	assert_memory_equal(sink, payload + 5 * unit, 3 * unit);
	event = await_event();
	assert_int_equal(event.type, O2_PORTAL_GET);
	assert_int_equal(event.requested, 4 * unit);
	assert_int_equal(event.length, 3 * unit);
	assert_false(event.last);
}

static void
test_first_fitting_entry_wins(void **state __rte_unused)
{
	const uint16_t flags = O2_ENTRY_PUT | O2_ENTRY_REMOTE_OFFSET;
	int other_pid, from_far, masked, any;

	open_nodes(0, NULL);
	post((struct o2_entry){.match_bits = 0x15,
	                       .pid = 1,
	                       .length = 1,
	                       .user = &other_pid,
	                       .flags = flags | O2_ENTRY_PID});
	post((struct o2_entry){.match_bits = 0x15,
	                       .nid = far->nid,
	                       .pid = O2_PID,
	                       .length = 1,
	                       .user = &from_far,
	                       .flags = flags | O2_ENTRY_PID});
	post((struct o2_entry){.match_bits = 0x1f,
	                       .ignore_bits = 0x0f,
	                       .nid = O2_NID_ANY,
	                       .length = 1,
	                       .uses = 2,
	                       .user = &masked,
	                       .flags = flags});
	post((struct o2_entry){.match_bits = 0x15, .length = 1, .user = &any, .flags = flags});
	assert_int_equal(put(near, 0x25, 0, 1), -1);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(put(near, 0x15, 0, 1), 1);
		assert_ptr_equal(await_event().user, i < 2 ? &masked : &any);
		assert_int_equal(put(far, 0x15, 0, 1), 1);
		assert_ptr_equal(await_event().user, &from_far);
	}
}

static void
test_too_long_is_cut_or_dropped(void **state __rte_unused)
{
	const uint16_t remote = O2_ENTRY_PUT | O2_ENTRY_REMOTE_OFFSET;
	struct o2_tx beyond;

	open_nodes(0, NULL);
	post((struct o2_entry){.match_bits = 1, .length = 4, .flags = remote});
	post((struct o2_entry){.ignore_bits = 3, .length = 6, .flags = remote | O2_ENTRY_TRUNCATE});
	/* The first entry fits, so the second is not tried. */
	assert_int_equal(put(far, 1, 0, 5), -1);
	assert_int_equal(put(far, 1, 2, 3), -1);
	assert_int_equal(put(far, 2, 7, 1), -1);
	beyond = put_args(2, 0, 1);
	beyond.offset = UINT32_MAX;
	assert_int_equal(transfer(far, beyond).status, -ENODATA);
	assert_no_event();
	assert_int_equal(put(far, 2, 4, 5), 2);
	assert_int_equal(await_event().requested, 5 * unit);
	assert_memory_equal(buffer + 4 * unit, payload, 2 * unit);
	assert_int_equal(buffer[6 * unit], 0);
	assert_int_equal(put(far, 2, 6, 5), 0);
	assert_int_equal(await_event().length, 0);
}

static void
test_request_buffer_fills_and_unlinks(void **state __rte_unused)
{
	struct o2_portal_event events[4];
	uint64_t handle;

	open_nodes(0, NULL);
	handle = post((struct o2_entry){.length = 10, .max_size = 4, .flags = O2_ENTRY_PUT});
	assert_int_equal(put(near, 0, 0, 5), -1);
	assert_int_equal(put(near, 0, 9, 2), 2);
	assert_int_equal(put(far, 0, 9, 4), 4);
	/* Events come as transfers end, and this one's has a ring to cross first. */
	run_for(1);
	assert_int_equal(put(near, 0, 9, 1), 1);
	assert_int_equal(put(near, 0, 9, 1), -1);
	assert_int_equal(o2_entry_unlink(server->lq, handle), -ENOENT);
	run_for(5);
	assert_int_equal(o2_portal_events(server->lq, events, 4), 3);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(events[i].offset, i * (i + 1) * unit);
		assert_int_equal(events[i].last, i == 2);
		assert_memory_equal(buffer + events[i].offset, payload, events[i].length);
	}
}

static void
test_unlink_gives_one_last_event(void **state __rte_unused)
{
	struct o2_entry entry = {.length = 4, .flags = O2_ENTRY_PUT, .user = &entry};
	struct o2_portal_event event;
	uint64_t handle;

	open_nodes(0, NULL);
	assert_int_equal(o2_entry_unlink(server->lq, 0), -ENOENT);
	handle = post(entry);
	assert_int_equal(put(near, 0, 0, 1), 1);
	assert_false(await_event().last);
	assert_int_equal(o2_entry_unlink(server->lq, handle), 0);
	assert_int_equal(o2_entry_unlink(server->lq, handle), -ENOENT);
	assert_int_equal(put(near, 0, 0, 1), -1);
	event = await_event();
	assert_int_equal(event.type, O2_PORTAL_UNLINK);
	assert_ptr_equal(event.user, &entry);
	assert_true(event.last);
	/* The next entry takes the same slot, but not the same handle. */
	post(entry);
	assert_int_equal(o2_entry_unlink(server->lq, handle), -ENOENT);
	assert_no_event();
}

static void
test_lazy_put_waits_and_unlink_waits_for_it(void **state __rte_unused)
{
	struct o2_portal_event event;
	struct o2_tx *wanted, *other, get;
	uint64_t handle;

	open_nodes(O2_PORTAL_LAZY, NULL);
	other = start_tx(far, put_args(1, 0, 2));
	wanted = start_tx(far, put_args(2, 0, 2));
	get = put_args(2, 0, 2);
	get.op = O2_GET;
	get.flags = 0;
	assert_int_equal(transfer(far, get).status, -ENODATA);
	RUN_UNTIL(o2_lnet_room(lq_at(server, 1)) == o2_lnet_room(server->lq) - 2);
	assert_no_event();
	assert_true(wanted->tag != 0 && other->tag != 0);

	handle = post((struct o2_entry){.match_bits = 2, .length = 4, .flags = O2_ENTRY_PUT});
	assert_int_equal(o2_entry_unlink(server->lq, handle), 0);
	assert_int_equal(o2_portal_events(server->lq, &event, 1), 0);
	event = await_event();
	assert_int_equal(event.type, O2_PORTAL_PUT);
	assert_true(event.last);
	assert_memory_equal(buffer, payload, 2 * unit);
	assert_int_equal(finish_tx(far, wanted).status, 0);

	assert_int_equal(o2_portal_flush(server->lq, PORTAL), 1);
	assert_int_equal(finish_tx(far, other).status, -ENODATA);
	assert_no_event();
}

static void
test_transfer_from_a_dead_peer_ends_its_entry(void **state __rte_unused)
{
	struct o2_portal_event event;
	struct o2_peer_info peer;

	open_nodes(O2_PORTAL_LAZY, NULL);
	start_tx(far, put_args(1, 0, 2));
	RUN_UNTIL(o2_lnet_room(lq_at(server, 1)) < o2_lnet_room(server->lq));
	close_node(far);
	RUN_UNTIL(o2_peer_get(server->port, NID(3), &peer) != 0 || peer.conns == 0);
	post((struct o2_entry){.match_bits = 1, .length = 2, .uses = 1, .flags = O2_ENTRY_PUT});
	event = await_event();
	assert_true(event.last);
	/* A small message had brought its data along. */
	assert_int_equal(event.status != 0, unit > O2_INLINE_MAX);
	assert_int_equal(event.length, event.status != 0 ? 0 : 2 * unit);
}

static void
test_uncollected_events_are_back_pressure(void **state __rte_unused)
{
	struct o2_lnet_stats stats;
	struct o2_tx *txs[20];

	open_nodes(0, &(struct o2_lnet_conf){.max_messages = 4});
	post((struct o2_entry){.ignore_bits = UINT64_MAX, .length = 20, .flags = O2_ENTRY_PUT});
	for (size_t i = 0; i < RTE_DIM(txs); i++)
		txs[i] = start_tx(far, put_args(i, 0, 1));
	RUN_UNTIL(txs[3]->tag == 0);
	run_for(5);
	assert_int_equal(o2_lnet_room(lq_at(server, 1)), 0);
	assert_int_not_equal(txs[4]->tag, 0);
	for (size_t i = 0; i < RTE_DIM(txs); i++) {
		struct o2_portal_event event = await_event();

		assert_int_equal(event.offset, event.match_bits * unit);
	}
	for (size_t i = 0; i < RTE_DIM(txs); i++)
		assert_int_equal(finish_tx(far, txs[i]).status, 0);
	o2_lnet_stats(server->lnet, &stats);
	assert_int_equal(stats.dropped, 0);
	assert_int_equal(stats.forwarded, RTE_DIM(txs));
	assert_int_equal(stats.received_bytes, RTE_DIM(txs) * unit);
}

static void
test_application_keeps_its_own_traffic(void **state __rte_unused)
{
	struct o2_tx own, *hoard[8192], *tx;
	unsigned int hoarded = 0;
	struct o2_rx rx;

	open_nodes(0, NULL);
	post((struct o2_entry){.length = 4, .flags = O2_ENTRY_PUT});
	/* It takes every descriptor, and the layer still works. */
	while (hoarded < RTE_DIM(hoard) && o2_tx_alloc(server->port, &hoard[hoarded], 1) == 0)
		hoarded++;
	own = put_args(5, 0, 1);
	own.portal = PORTAL + 1;
	tx = start_tx(near, own);
	assert_int_equal(put(near, 0, 0, 1), 1);
	o2_tx_free(server->port, hoard, hoarded);
	rx = await_mail(server, PORTAL + 1, NULL);
	assert_int_equal(accept_mail(server, &rx, buffer, unit), unit);
	assert_int_equal(finish_tx(near, tx).status, 0);
	assert_int_equal(server->mail_count, 0);
}

static void
test_bad_calls_are_refused(void **state __rte_unused)
{
	const struct o2_entry good = {
		.portal = PORTAL, .buf = buffer, .length = 8, .flags = O2_ENTRY_PUT};
	struct o2_entry bad[8];
	struct o2_mem *mem;

	open_nodes(0, &(struct o2_lnet_conf){.max_entries = 1});
	assert_int_equal(o2_mem_alloc(server->port, 4096, 0, &mem, NULL), 0);
	assert_int_equal(o2_portal_open(server->lnet, PORTAL, NULL), -EEXIST);
	assert_int_equal(o2_portal_open(server->lnet, O2_PORTALS, NULL), -EINVAL);
	assert_int_equal(o2_portal_open(server->lnet, 1, &(struct o2_portal_conf){.flags = 2}),
	                 -EINVAL);
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		bad[i] = good;
	bad[0].portal = PORTAL + 1;
	bad[1].portal = PORTAL + O2_PORTALS;
	bad[2].flags = O2_ENTRY_TRUNCATE;
	bad[3].flags |= 1U << 15;
	bad[4].buf = NULL;
	bad[5].max_size = 9;
	bad[6].reserved[0] = 1;
	bad[7].mem = mem;
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		assert_int_equal(o2_entry_post(server->lq, &bad[i], NULL), -EINVAL);
	assert_int_equal(o2_entry_post(lq_at(server, 1), &good, NULL), -EXDEV);
	assert_int_equal(o2_entry_post(server->lq, &good, NULL), 0);
	assert_int_equal(o2_entry_post(server->lq, &good, NULL), -ENOBUFS);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_put_lands_and_is_described),
		RIG_TEST(test_get_reads_what_the_entry_allows),
		RIG_TEST(test_first_fitting_entry_wins),
		RIG_TEST(test_too_long_is_cut_or_dropped),
		RIG_TEST(test_request_buffer_fills_and_unlinks),
		RIG_TEST(test_unlink_gives_one_last_event),
		RIG_TEST(test_lazy_put_waits_and_unlink_waits_for_it),
		RIG_TEST(test_transfer_from_a_dead_peer_ends_its_entry),
		RIG_TEST(test_uncollected_events_are_back_pressure),
		RIG_TEST(test_application_keeps_its_own_traffic),
		RIG_TEST(test_bad_calls_are_refused),
	};
	int failures;

	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = 1 + i % 251;
	unit = 13;
	failures = cmocka_run_group_tests_name("small", tests, rig_start, NULL);
	unit = 50001;
	return failures + cmocka_run_group_tests_name("bulk", tests, NULL, NULL);
}
