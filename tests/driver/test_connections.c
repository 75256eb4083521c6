/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver contract: listening, dialling, accepting and rejecting. */
#include <poll.h>

#include <rte_common.h>

#include "contract.h"

static struct link *
dial(uint32_t addr, uint32_t seed)
{
	struct link *link = link_resolve(fix.a, addr);
	uint8_t data[FAB_PRIVATE_MAX];

	assert_true(link->saw[FAB_EV_RESOLVED]);
	link_equip(link, SENDS, RECEIVES);
	fill(data, sizeof(data), seed);
	assert_int_equal(fix.a->ops->connect(link->ep, data, sizeof(data)), 0);
	return link;
}

static void
test_device_is_described(void **state __rte_unused)
{
	assert_true(fix.a->dev->name[0] != '\0');
	assert_true(fix.a->dev->link_up);
	assert_true(fix.a->dev->fd >= 0 && fix.a->cq->fd >= 0);
	assert_true(fab_driver_find(fix.specs[0].driver, 0)->probe(fix.a->addr));
}

static void
test_private_data_crosses_both_ways(void **state __rte_unused)
{
	struct link *out = dial(fix.b->addr, 1), *in = link_await_request(fix.b);
	const struct fab_event *request = &in->events[FAB_EV_REQUEST];
	uint8_t data[FAB_PRIVATE_MAX];

	assert_int_equal(request->addr, fix.a->addr);
	assert_int_equal(request->data_length, FAB_PRIVATE_MAX);
	assert_filled(request->data, FAB_PRIVATE_MAX, 1);

	link_equip(in, SENDS, RECEIVES);
	fill(data, sizeof(data), 2);
	assert_int_equal(fix.b->ops->accept(in->ep, data, sizeof(data)), 0);
	END_WAIT(fix.a, out->saw[FAB_EV_ESTABLISHED] && in->saw[FAB_EV_ESTABLISHED]);
	assert_int_equal(out->events[FAB_EV_ESTABLISHED].data_length, FAB_PRIVATE_MAX);
	assert_filled(out->events[FAB_EV_ESTABLISHED].data, FAB_PRIVATE_MAX, 2);
	assert_works(out, in);
}

static void
test_reject_carries_data(void **state __rte_unused)
{
	struct link *out = dial(fix.b->addr, 1), *in = link_await_request(fix.b);
	const struct fab_event *rejected = &out->events[FAB_EV_REJECTED];
	uint8_t data[24];

	fill(data, sizeof(data), 3);
	fix.b->ops->reject(in->ep, data, sizeof(data));
	link_close(in);
	END_WAIT(fix.a, out->saw[FAB_EV_REJECTED]);
	assert_int_equal(rejected->reject, FAB_REJECT_BY_PEER);
	assert_true(rejected->data_length >= sizeof(data));
	assert_filled(rejected->data, sizeof(data), 3);
	assert_false(out->saw[FAB_EV_ESTABLISHED]);
}

static bool
dial_failed(const struct link *link)
{
	return link->saw[FAB_EV_REJECTED] || link->saw[FAB_EV_UNREACHABLE] ||
	       link->saw[FAB_EV_DISCONNECTED];
}

static void
test_request_dropped_unanswered_fails_the_dial(void **state __rte_unused)
{
	struct link *out = dial(fix.b->addr, 1);

	link_close(link_await_request(fix.b));
	END_WAIT(fix.a, dial_failed(out));
	assert_false(out->saw[FAB_EV_ESTABLISHED]);
}

static void
test_f07_nobody_listens(void **state __rte_unused)
{
	uint32_t addr = fix.b->addr;
	struct link *out;

	end_close(fix.b);
	fix.b = NULL;
	out = link_resolve(fix.a, addr);
	if (out->saw[FAB_EV_UNREACHABLE])
		return;
	link_equip(out, SENDS, RECEIVES);
	assert_int_equal(fix.a->ops->connect(out->ep, "?", 1), 0);
	END_WAIT(fix.a, out->saw[FAB_EV_REJECTED]);
	assert_int_equal(out->events[FAB_EV_REJECTED].reject, FAB_REJECT_NO_LISTENER);
}

static void
test_an_address_has_one_listener(void **state __rte_unused)
{
	const struct fab_driver *driver = fab_driver_find(fix.specs[1].driver, 0);
	struct fab_dev_conf conf = end_dev_conf(fix.b->addr);
	struct o2_error error = {0};
	struct fab_dev *dev;
	int status = driver->open(&conf, &dev, &error);

	if (status == 0) {
		status = dev->ops->listen(dev, &error);
		dev->ops->close(dev);
	}
	assert_int_equal(status, -EADDRINUSE);
	assert_true(error.text[0] != '\0');
	link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
}

/* Any step may fail, or the connection break. The acceptor must not be left waiting. */
static void
test_f12_dialler_gives_up_before_the_answer(void **state __rte_unused)
{
	struct link *out = dial(fix.b->addr, 1), *in = link_await_request(fix.b);

	link_close(out);
	if (link_create_qp(in, SENDS, RECEIVES) == 0) {
		fix.b->burst->qp_attach(in->qp);
		if (fix.b->ops->accept(in->ep, "!", 1) == 0)
			END_WAIT(fix.b, dial_failed(in) || link_is_broken(in));
	}
	link_close(in);
	link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
	assert_works(fix.ab, fix.ba);
}

/* end_poll() fails on an event that names a destroyed endpoint. */
static void
test_no_event_follows_ep_destroy(void **state __rte_unused)
{
	struct fab_ep *ep;

	for (int i = 0; i < 8; i++) {
		assert_int_equal(fix.a->ops->resolve(fix.a->dev, fix.b->addr, &ep), 0);
		fix.a->ops->ep_destroy(ep);
	}
	for (uint64_t until = now_ns() + 50 * MILLISECOND; now_ns() < until;)
		assert_int_equal(end_poll(fix.a), 0);
}

static void
test_unattached_qp_makes_way_for_another(void **state __rte_unused)
{
	struct link *out = link_resolve(fix.a, fix.b->addr), *in;

	assert_int_equal(link_create_qp(out, SENDS, RECEIVES), 0);
	fix.a->ops->qp_destroy(out->qp);
	fix.a->ops->qp_free(out->qp);
	link_equip(out, 4, 4);
	assert_int_equal(fix.a->ops->connect(out->ep, "?", 1), 0);
	in = link_await_request(fix.b);
	link_equip(in, SENDS, RECEIVES);
	assert_int_equal(fix.b->ops->accept(in->ep, "!", 1), 0);
	END_WAIT(fix.a, out->saw[FAB_EV_ESTABLISHED] && in->saw[FAB_EV_ESTABLISHED]);
	assert_works(out, in);
}

static void
test_f09_data_may_precede_established(void **state __rte_unused)
{
	struct link *out = dial(fix.b->addr, 1), *in = link_await_request(fix.b);

	link_equip(in, SENDS, RECEIVES);
	assert_int_equal(fix.b->ops->accept(in->ep, "!", 1), 0);
	fix.a->other = NULL;
	END_WAIT(fix.a, out->saw[FAB_EV_ESTABLISHED]);
	send_filled(out, 200, 1);
	fix.a->other = fix.b;
	expect_filled(in, 200, 1);
	END_WAIT(fix.b, in->saw[FAB_EV_ESTABLISHED]);
}

static void
test_descriptor_wakes_the_control_thread(void **state __rte_unused)
{
	struct pollfd pollfd = {.fd = fix.b->dev->fd, .events = POLLIN};

	end_poll(fix.b);
	assert_int_equal(poll(&pollfd, 1, 0), 0);
	fix.a->other = NULL;
	dial(fix.b->addr, 1);
	while (link_request(fix.b) == NULL) {
		assert_int_equal(poll(&pollfd, 1, PATIENCE / MILLISECOND), 1);
		end_poll(fix.b);
	}
	assert_int_equal(poll(&pollfd, 1, 0), 0);
}

int
test_connections(void)
{
	const struct CMUnitTest connections[] = {
		CASE(test_device_is_described, opened),
		CASE(test_private_data_crosses_both_ways, opened),
		CASE(test_reject_carries_data, opened),
		CASE(test_request_dropped_unanswered_fails_the_dial, opened),
		CASE(test_f07_nobody_listens, opened),
		CASE(test_an_address_has_one_listener, opened),
		CASE(test_f12_dialler_gives_up_before_the_answer, opened),
		CASE(test_no_event_follows_ep_destroy, opened),
		CASE(test_unattached_qp_makes_way_for_another, opened),
		CASE(test_f09_data_may_precede_established, opened),
		CASE(test_descriptor_wakes_the_control_thread, opened),
	};

	return cmocka_run_group_tests(connections, NULL, NULL);
}
