/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver contract: how connections end, and that everything comes back. */
#include <dirent.h>

#include <rte_common.h>

#include "contract.h"

static void
test_f17_disconnect_reaches_both_ends(void **state __rte_unused)
{
	fix.a->ops->disconnect(fix.ab->ep);
	END_WAIT(fix.a, fix.ab->error != 0 && fix.ba->saw[FAB_EV_DISCONNECTED]);
	assert_int_equal(fix.ab->error, -ECANCELED);
	fix.a->ops->disconnect(fix.ab->ep);
	fix.b->ops->disconnect(fix.ba->ep);
	END_WAIT(fix.a, fix.ab->drained && fix.ba->drained);
}

static void
test_f17_both_ends_disconnect_at_once(void **state __rte_unused)
{
	fix.a->ops->disconnect(fix.ab->ep);
	fix.b->ops->disconnect(fix.ba->ep);
	END_WAIT(fix.a, fix.ab->drained && fix.ba->drained);
}

static void
test_f17_disconnect_before_connecting(void **state __rte_unused)
{
	struct link *link = link_resolve(fix.a, fix.b->addr);

	link_equip(link, SENDS, RECEIVES);
	fix.a->ops->disconnect(link->ep);
	END_WAIT(fix.a, link->drained);
}

static void
detach(struct link *link)
{
	link->end->burst->qp_detach(link->qp);
	link->detached = true;
}

static void
test_f16_destroying_an_endpoint_tells_the_peer(void **state __rte_unused)
{
	detach(fix.ab);
	link_close(fix.ab);
	END_WAIT(fix.b, fix.ba->saw[FAB_EV_DISCONNECTED]);
}

static void
test_messages_come_before_the_error(void **state __rte_unused)
{
	/* Let a shared queue grant what it will. */
	assert_works(fix.ab, fix.ba);
	fix.a->other = NULL;
	send_filled(fix.ab, 100, 0);
	send_filled(fix.ab, 100, 1);
	link_settle(fix.ab);
	fix.a->ops->disconnect(fix.ab->ep);
	fix.b->ops->disconnect(fix.ba->ep);
	END_WAIT(fix.b, fix.ba->error != 0);
	assert_int_equal(fix.ba->arrived - fix.ba->taken, 2);
	expect_filled(fix.ba, 100, 0);
	expect_filled(fix.ba, 100, 1);
}

static void
test_held_message_outlives_its_qp(void **state __rte_unused)
{
	struct link *out, *in;
	struct fab_wc held;

	send_filled(fix.ab, FAB_MESSAGE_MAX, 1);
	held = link_receive(fix.ba);
	link_close(fix.ab);
	link_destroy(fix.ba);
	link_pair(fix.a, SENDS, RECEIVES, &out, &in);
	for (int i = 0; i < SHARED_RECEIVES; i++)
		assert_works(out, in);
	assert_filled(held.buffer, FAB_MESSAGE_MAX, 1);
	link_release(fix.ba, &held);
}

/* Queue large messages, within the peer's buffers, and poll neither end. */
static void
load(struct link *link)
{
	static const uint8_t data[FAB_MESSAGE_MAX];
	uint32_t before = link->posted;

	while (link->posted - before < RECEIVES && (link_try_send(link, data, sizeof(data)) ||
	                                            link_try_send(link, data, FAB_MESSAGE_SMALL)))
		continue;
	assert_int_not_equal(link->posted, before);
	link_flush(link);
}

static int
count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	assert_non_null(folder);
	while (readdir(folder) != NULL)
		count++;
	closedir(folder);
	return count;
}

/*
 * More buffers pass through than any pool holds, so a leak would stall this. The successor has the
 * same tag, so end_poll() would trip on a stale completion.
 */
static void
test_f18_f28_closing_under_load_leaks_nothing(void **state __rte_unused)
{
	int descriptors = count_descriptors();

	for (int round = 0; round < 12; round++) {
		load(fix.ab);
		load(fix.ba);
		if (round % 3 == 0) {
			/* As when the drain's deadline has passed. */
			fix.a->ops->disconnect(fix.ab->ep);
			detach(fix.ab);
			end_pump_for(fix.a, 5 * MILLISECOND);
		}
		link_close(round % 2 ? fix.ab : fix.ba);
		link_close(round % 2 ? fix.ba : fix.ab);
		link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
		assert_works(fix.ab, fix.ba);
	}
	assert_int_equal(count_descriptors(), descriptors);
}

/* Together they can complete more than a first hardware CQ holds. */
static void
test_f26_many_deep_qps_flush_at_once(void **state __rte_unused)
{
	struct link *outs[12], *ins[12];

	for (size_t i = 0; i < RTE_DIM(outs); i++)
		link_pair(fix.a, 512, 64, &outs[i], &ins[i]);
	for (size_t i = 0; i < RTE_DIM(outs); i++)
		assert_works(outs[i], ins[i]);
	for (size_t i = 0; i < RTE_DIM(outs); i++)
		load(outs[i]);
	for (size_t i = 0; i < RTE_DIM(outs); i++)
		fix.a->ops->disconnect(outs[i]->ep);
	for (size_t i = 0; i < RTE_DIM(outs); i++) {
		END_WAIT(fix.a, outs[i]->drained);
		link_close(ins[i]);
	}
	assert_false(fix.a->lost);
	assert_works(fix.ab, fix.ba);
}

int
test_closing(void)
{
	const struct CMUnitTest closing[] = {
		CASE(test_f17_disconnect_reaches_both_ends, connected),
		CASE(test_f17_both_ends_disconnect_at_once, connected),
		CASE(test_f17_disconnect_before_connecting, opened),
		CASE(test_f16_destroying_an_endpoint_tells_the_peer, connected),
		CASE(test_messages_come_before_the_error, connected),
		CASE(test_held_message_outlives_its_qp, connected),
		CASE(test_f18_f28_closing_under_load_leaks_nothing, connected),
		CASE(test_f26_many_deep_qps_flush_at_once, connected),
	};

	return cmocka_run_group_tests(closing, NULL, NULL);
}
