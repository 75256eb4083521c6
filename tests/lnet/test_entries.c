/* SPDX-License-Identifier: BSD-3-Clause */
/* Portal entries on virtual time: deadlines, peers that go down, and sources with several NIDs. */
#include "o2_portal.h"
#include "scene.h"

static uint8_t buffer[TRAFFIC_MAX_SIZE];
static struct endpoint *server;
static struct o2_lnet_queue *lq;

static void
open_server(uint32_t flags)
{
	server = endpoint_open(cluster, NIDS(A(0, 0)), "queues=2");
	lq = o2_lnet_queue_at(server->lnet, 0);
	assert_int_equal(o2_portal_open(server->lnet, TRAFFIC_PORTAL,
	                                &(struct o2_portal_conf){.flags = flags, .owner = lq}),
	                 0);
}

static int
post(struct o2_entry entry)
{
	entry.portal = TRAFFIC_PORTAL;
	entry.ignore_bits = UINT64_MAX;
	entry.flags |= O2_ENTRY_PUT;
	entry.buf = buffer;
	entry.length = sizeof(buffer);
	return o2_entry_post(lq, &entry, NULL);
}

static struct o2_portal_event
await_event(uint64_t limit)
{
	struct o2_portal_event event;

	RUN_UNTIL(o2_portal_events(lq, &event, 1) == 1, limit);
	return event;
}

static void
assert_no_event(uint64_t duration)
{
	struct o2_portal_event event;

	cluster_run(cluster, duration);
	assert_int_equal(o2_portal_events(lq, &event, 1), 0);
}

static void
assert_unlinked(struct o2_portal_event event, int status)
{
	assert_int_equal(event.type, O2_PORTAL_UNLINK);
	assert_int_equal(event.status, status);
	assert_true(event.last);
}

static struct flow *
put_one(struct endpoint *from, uint32_t size)
{
	return flow_start(from,
	                  (struct flow){.to = A(0, 0), .left = 1, .size = size, .no_ack = true});
}

static void
keep_status(void *arg, int status, const struct o2_ping_info *info __rte_unused,
            uint64_t nanoseconds __rte_unused)
{
	*(int *)arg = status;
}

static void
test_an_entry_ends_at_its_deadline(void **state __rte_unused)
{
	struct endpoint *client = endpoint_open(cluster, NIDS(B(0, 0)), "");

	open_server(0);
	assert_int_equal(post((struct o2_entry){.timeout_ms = UINT64_C(1) << 32}), -EINVAL);
	assert_int_equal(post((struct o2_entry){.timeout_ms = 50}), 0);
	assert_no_event(49 * MILLISECOND);
	assert_unlinked(await_event(2 * MILLISECOND), -ETIMEDOUT);

	/* One that is used up in time has no further event. */
	assert_int_equal(post((struct o2_entry){.timeout_ms = 50, .uses = 1}), 0);
	put_one(client, 8);

	struct o2_portal_event event = await_event(10 * MILLISECOND);

	assert_true(event.last);
	assert_int_equal(event.incarnation, client->member->incarnation);
	assert_no_event(SECOND);

	/* The buffer is given back only after a transfer that outlasts the deadline. */
	cluster_host(cluster, B(0, 0))->traits.bandwidth = 500000;
	assert_int_equal(post((struct o2_entry){.timeout_ms = 50}), 0);
	put_one(client, sizeof(buffer));
	assert_no_event(100 * MILLISECOND);
	event = await_event(SECOND);
	assert_int_equal(event.length, sizeof(buffer));
	assert_false(event.last);
	assert_unlinked(await_event(0), -ETIMEDOUT);
}

static void
test_an_entry_ends_when_its_peer_has_no_connection_left(void **state __rte_unused)
{
	struct endpoint *client = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");
	struct endpoint *other = endpoint_open(cluster, NIDS(C(0, 0)), "");
	int status;

	open_server(0);
	assert_int_equal(post((struct o2_entry){.flags = O2_ENTRY_PEER_DOWN}), -EINVAL);
	assert_int_equal(post((struct o2_entry){.flags = O2_ENTRY_PEER_DOWN, .nid = B(0, 1)}), 0);
	assert_int_equal(post((struct o2_entry){.flags = O2_ENTRY_PEER_DOWN, .nid = C(0, 0)}), 0);
	assert_int_equal(post((struct o2_entry){.nid = B(0, 0)}), 0);
	o2_peer_connect(o2_lnet_port(server->lnet), B(0, 0));
	o2_peer_connect(o2_lnet_port(server->lnet), B(0, 1));
	put_one(other, 8);
	assert_int_equal(await_event(SECOND).nid, C(0, 0));
	assert_int_equal(o2_lnet_ping(lq, B(0, 0), 0, keep_status, &status), 0);

	/* The entry names one NID, and the node's other keeps it alive. */
	RUN_UNTIL(o2_lnet_primary(server->lnet, B(0, 1)) == B(0, 0), SECOND);
	o2_peer_disconnect(o2_lnet_port(server->lnet), B(0, 1));
	assert_no_event(2 * SECOND);
	member_crash(client->member, false);
	assert_unlinked(await_event(SECOND), -ECONNRESET);
	assert_no_event(2 * SECOND);
}

/* No entry named a source when the PUT came, so nothing had pinged its sender. */
static void
test_a_waiting_put_from_an_unpinged_second_nid_matches(void **state __rte_unused)
{
	set_link(B(0, 0), false);

	struct endpoint *client = endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");

	open_server(O2_PORTAL_LAZY);
	put_one(client, 8);
	assert_no_event(SECOND);
	assert_int_equal(post((struct o2_entry){.nid = C(0, 0), .uses = 1}), 0);
	assert_int_equal(post((struct o2_entry){.nid = B(0, 0), .uses = 1}), 0);

	struct o2_portal_event event = await_event(100 * MILLISECOND);

	assert_int_equal(event.nid, B(0, 1));
	assert_int_equal(event.primary, B(0, 0));
}

static void
test_a_ping_tests_one_pair(void **state __rte_unused)
{
	struct endpoint *a = endpoint_open(cluster, NIDS(A(0, 0), A(0, 1), A(1, 0)), "");
	int status[4] = {1, 1, 1, 1};

	endpoint_open(cluster, NIDS(B(0, 0), B(0, 1)), "");
	lq = o2_lnet_queue_at(a->lnet, 0);
	cut_silently(A(0, 1), true);
	for (unsigned int i = 0; i < 4; i++)
		assert_int_equal(o2_lnet_ping_from(lq, A(0, i / 2), B(0, i % 2), 100, keep_status,
		                                   &status[i]),
		                 0);
	cluster_run(cluster, SECOND);
	for (unsigned int i = 0; i < 4; i++)
		assert_true(i < 2 ? status[i] == 0 : status[i] < 0);
	assert_int_equal(o2_lnet_ping_from(lq, A(1, 0), B(0, 0), 0, keep_status, NULL),
	                 -ENETUNREACH);
	assert_int_equal(o2_lnet_ping_from(lq, C(0, 0), B(0, 0), 0, keep_status, NULL), -ENOENT);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE(test_an_entry_ends_at_its_deadline),
		SCENE(test_an_entry_ends_when_its_peer_has_no_connection_left),
		SCENE(test_a_waiting_put_from_an_unpinged_second_nid_matches),
		SCENE(test_a_ping_tests_one_pair),
	};

	return cmocka_run_group_tests(tests, scene_prepare, NULL);
}
