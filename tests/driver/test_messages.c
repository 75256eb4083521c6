/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver contract: sends, receives, back-pressure and sleep. */
#include <poll.h>

#include <string.h>

#include <rte_common.h>

#include "contract.h"

static void
test_every_small_size_and_the_largest(void **state __rte_unused)
{
	for (uint32_t length = 1; length <= FAB_MESSAGE_MAX; length += length < 272 ? 1 : 239) {
		send_filled(fix.ab, length, length);
		expect_filled(fix.ba, length, length);
	}
	link_settle(fix.ab);
	assert_int_equal(fix.ab->done, 272 + 16);
	assert_int_equal(fix.a->cq->stray + fix.b->cq->stray, 0);
}

static void
test_message_may_be_shorter_than_its_room(void **state __rte_unused)
{
	static const uint32_t rooms[] = {FAB_MESSAGE_SMALL, 200, FAB_MESSAGE_MAX};
	void *buffer;

	for (size_t i = 0; i < RTE_DIM(rooms); i++) {
		END_WAIT(fix.a, (buffer = fix.a->burst->send_begin(fix.ab->qp, rooms[i])) != NULL);
		fill(buffer, rooms[i], i);
		fix.a->burst->send_end(fix.ab->qp, 9);
		fix.ab->posted++;
		link_flush(fix.ab);
		expect_filled(fix.ba, 9, i);
	}
}

/* Enough of them that a driver which has several ways to copy tries each. */
static void
test_long_payloads_at_every_alignment(void **state __rte_unused)
{
	const struct fab_burst_ops *burst = fix.a->burst;
	uint32_t longest = RTE_MIN(fab_message_max(fix.a->dev), fab_message_max(fix.b->dev));
	uint8_t data[FAB_MESSAGE_LONG], *buffer;

	for (uint32_t i = 0; i < 3000; i++) {
		uint32_t head = i % 67;
		uint32_t length = i % 3 == 0 ? head + FAB_COPY_LEAST + i % 71 : longest - i % 71;

		fill(data, length, i);
		END_WAIT(fix.a, (buffer = burst->send_begin(fix.ab->qp, length)) != NULL);
		memcpy(buffer, data, burst->send_copy != NULL ? head : length);
		if (burst->send_copy != NULL)
			burst->send_copy(fix.ab->qp, buffer + head, data + head, length - head);
		burst->send_end(fix.ab->qp, length);
		fix.ab->posted++;
		link_flush(fix.ab);
		expect_filled(fix.ba, length, i);
	}
}

/* Mostly small, so that rings wrap at every alignment. */
static uint32_t
length_of(uint32_t number)
{
	return number % 11 == 0 ? 1 + number * 97 % FAB_MESSAGE_MAX : 1 + number * 13 % 256;
}

/* Send a burst within the peer's buffers, as credits would, and check what has arrived. */
static void
stream_step(struct link *from, struct link *to, uint32_t total, uint32_t window)
{
	uint8_t data[FAB_MESSAGE_MAX];
	uint32_t before = from->posted;

	while (from->posted < total && from->posted - to->taken < window) {
		fill(data, length_of(from->posted), from->posted);
		if (!link_try_send(from, data, length_of(from->posted)))
			break;
	}
	if (from->posted != before)
		link_flush(from);
	while (to->taken != to->arrived)
		expect_filled(to, length_of(to->taken), to->taken);
}

static bool
stream_both_ways(struct link *ab, struct link *ba, uint32_t total, uint32_t window)
{
	stream_step(ab, ba, total, window);
	stream_step(ba, ab, total, window);
	return ab->taken == total && ba->taken == total;
}

static void
test_stream_both_ways_in_order(void **state __rte_unused)
{
	END_WAIT(fix.a, stream_both_ways(fix.ab, fix.ba, 1000, RECEIVES));
	link_settle(fix.ab);
	link_settle(fix.ba);
}

static void
test_bursts_longer_than_any_batch(void **state __rte_unused)
{
	link_pair(fix.a, 300, 300, &fix.ab, &fix.ba);
	END_WAIT(fix.a, stream_both_ways(fix.ab, fix.ba, 700, fix.shared ? SHARED_RECEIVES : 300));
}

static void
test_f25_full_send_queue_is_back_pressure(void **state __rte_unused)
{
	uint8_t data[FAB_MESSAGE_SMALL];
	uint32_t sent = 0;

	/* shm has no send queue. It is the peer's buffers that fill, each with many messages. */
	link_pair(fix.a, 4, strcmp(fix.a->dev->name, "shm") == 0 ? 16 : 512, &fix.ab, &fix.ba);
	/* With no poll, nothing completes. */
	do
		fill(data, sizeof(data), sent);
	while (link_try_send(fix.ab, data, sizeof(data)) && ++sent < LINK_INBOX);
	assert_in_range(sent, 1, LINK_INBOX - 1);
	link_flush(fix.ab);
	for (uint32_t i = 0; i < sent; i++)
		expect_filled(fix.ba, sizeof(data), i);
	link_settle(fix.ab);
	assert_works(fix.ab, fix.ba);
}

static void
test_f35_small_messages_need_no_pool(void **state __rte_unused)
{
	struct link *hogs[4], *fed[4];
	uint8_t data[FAB_MESSAGE_SMALL], large[FAB_MESSAGE_MAX];

	fill(large, sizeof(large), 2);
	for (size_t i = 0; i < RTE_DIM(hogs); i++)
		link_pair(fix.a, 2 * SENDS, 2 * SENDS, &hogs[i], &fed[i]);
	for (size_t i = 0; i < RTE_DIM(hogs); i++) {
		while (hogs[i]->posted < 12 && link_try_send(hogs[i], large, sizeof(large)))
			continue;
		if (hogs[i]->posted > 0)
			link_flush(hogs[i]);
	}
	fill(data, sizeof(data), 1);
	assert_true(link_try_send(fix.ab, data, sizeof(data)));
	link_flush(fix.ab);
	for (size_t i = 0; i < RTE_DIM(hogs); i++)
		for (uint32_t left = hogs[i]->posted; left > 0; left--)
			expect_filled(fed[i], FAB_MESSAGE_MAX, 2);
	expect_filled(fix.ba, sizeof(data), 1);
}

static void
test_operations_of_two_qps_interleave(void **state __rte_unused)
{
	struct link *outs[2] = {fix.ab}, *ins[2] = {fix.ba};
	uint8_t data[100];

	link_pair(fix.a, SENDS, RECEIVES, &outs[1], &ins[1]);
	for (uint32_t i = 0; i < 4; i++) {
		fill(data, sizeof(data), i);
		assert_true(link_try_send(outs[i % 2], data, sizeof(data)));
	}
	link_flush(outs[0]);
	link_flush(outs[1]);
	for (uint32_t i = 0; i < 4; i++)
		expect_filled(ins[i % 2], sizeof(data), i);
	link_settle(outs[0]);
	link_settle(outs[1]);
}

static void
test_held_messages_stay_intact_and_return_in_any_order(void **state __rte_unused)
{
	struct fab_wc held[RECEIVES - 1];
	uint32_t ids[RTE_DIM(held)];

	for (uint32_t round = 0; round < 6; round++) {
		for (uint32_t i = 0; i < RTE_DIM(held); i++) {
			send_filled(fix.ab, 300, i);
			held[i] = link_receive(fix.ba);
			ids[i * 4 % RTE_DIM(held)] = held[i].id;
		}
		for (uint32_t i = 0; i < 5; i++) {
			send_filled(fix.ab, FAB_MESSAGE_MAX, 99);
			expect_filled(fix.ba, FAB_MESSAGE_MAX, 99);
		}
		for (uint32_t i = 0; i < RTE_DIM(held); i++) {
			assert_filled(held[i].buffer, 300, i);
			memset(held[i].buffer, 0xff, 300);
		}
		fix.b->burst->recv_release(fix.ba->qp, ids, RTE_DIM(ids));
	}
}

/* Offer messages until the peer, which holds them all, has taken none for a while. */
static void
send_until_dry(struct link *from, struct link *to, uint64_t quiet)
{
	uint8_t data[8];

	for (uint64_t last = now_ns(); now_ns() - last < quiet; end_pump(fix.a)) {
		fill(data, sizeof(data), from->posted);
		if (from->posted == to->arrived && link_try_send(from, data, sizeof(data))) {
			link_flush(from);
			last = now_ns();
		}
	}
}

static void
test_f27_dry_shared_queue_is_back_pressure(void **state __rte_unused)
{
	uint32_t sent;

	/* Far longer than six RNR waits. */
	send_until_dry(fix.ab, fix.ba, 300 * MILLISECOND);
	sent = fix.ab->posted;
	assert_in_range(fix.ba->arrived, 1, SHARED_RECEIVES + 2);
	assert_false(link_is_broken(fix.ab));
	for (uint32_t i = 0; i < sent; i++)
		expect_filled(fix.ba, 8, i);
	assert_works(fix.ab, fix.ba);
}

static void
test_a_busy_qp_does_not_starve_another(void **state __rte_unused)
{
	struct link *out, *in;

	link_pair(fix.a, SENDS, RECEIVES, &out, &in);
	END_WAIT(fix.a, (stream_step(fix.ab, fix.ba, UINT32_MAX, RECEIVES), fix.ba->taken > 50));
	send_filled(out, 8, 1);
	END_WAIT(fix.a, (stream_step(fix.ab, fix.ba, UINT32_MAX, RECEIVES), in->arrived > 0));
	expect_filled(in, 8, 1);
}

/* Returns once the CQ is armed, with nothing left to poll. */
static void
fall_asleep(struct end *end)
{
	END_WAIT(end, end->burst->cq_arm(end->cq) && end_poll(end) == 0);
}

static void
assert_wakes(struct end *end)
{
	struct pollfd pollfd = {.fd = end->cq->fd, .events = POLLIN};

	assert_int_equal(poll(&pollfd, 1, PATIENCE / MILLISECOND), 1);
}

static void
test_sleeper_wakes_for_a_message(void **state __rte_unused)
{
	struct pollfd pollfd = {.fd = fix.b->cq->fd, .events = POLLIN};

	for (uint32_t round = 0; round < 6; round++) {
		fall_asleep(fix.b);
		assert_int_equal(poll(&pollfd, 1, 5), 0);
		assert_true(link_try_send(fix.ab, "message", 8));
		link_flush(fix.ab);
		assert_wakes(fix.b);
		END_WAIT(fix.b, fix.ba->arrived > round);
		link_release(fix.ba, &fix.ba->inbox[fix.ba->taken++]);
		link_settle(fix.ab);
	}
}

static void
test_sleeper_wakes_for_its_own_disconnect(void **state __rte_unused)
{
	struct pollfd pollfd = {.fd = fix.a->cq->fd, .events = POLLIN};
	uint64_t deadline = now_ns() + PATIENCE;
	struct fab_event event;

	fall_asleep(fix.a);
	fix.a->ops->disconnect(fix.ab->ep);
	/* Only the control thread runs meanwhile. */
	while (poll(&pollfd, 1, 10) == 0) {
		assert_true(now_ns() < deadline);
		fix.a->ops->next_event(fix.a->dev, &event);
	}
	END_WAIT(fix.a, fix.ab->error != 0);
}

int
test_messages(void)
{
	const struct CMUnitTest messages[] = {
		CASE(test_every_small_size_and_the_largest, connected),
		CASE(test_message_may_be_shorter_than_its_room, connected),
		CASE(test_long_payloads_at_every_alignment, connected),
		CASE(test_stream_both_ways_in_order, connected),
		CASE(test_bursts_longer_than_any_batch, opened),
		CASE(test_f25_full_send_queue_is_back_pressure, opened),
		CASE(test_f35_small_messages_need_no_pool, connected),
		CASE(test_operations_of_two_qps_interleave, connected),
		CASE(test_held_messages_stay_intact_and_return_in_any_order, connected),
		CASE(test_a_busy_qp_does_not_starve_another, connected),
		CASE(test_sleeper_wakes_for_a_message, connected),
		CASE(test_sleeper_wakes_for_its_own_disconnect, connected),
	};
	const struct CMUnitTest shared_queue[] = {
		CASE(test_f27_dry_shared_queue_is_back_pressure, connected),
	};

	return cmocka_run_group_tests(messages, NULL, NULL) +
	       (fix.shared ? cmocka_run_group_tests(shared_queue, NULL, NULL) : 0);
}
