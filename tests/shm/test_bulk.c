/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes between processes: which memory can be a source, and peers that stop halfway. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "node.h"
#include "o2_eal.h"

#define SIZE 65536U
#define REGIONS 600

/* The sink's side of one transfer. Its sink may be any memory. */
struct sink {
	struct node node;
	struct conn conn;
	struct fab_mr *mr;
	struct fab_key key;
};

static void
sink_offer(struct sink *sink)
{
	assert_int_equal(sink->node.burst->key_bind(sink->conn.qp, sink->mr, sink->mr->addr, SIZE,
	                                            &sink->key),
	                 0);
	conn_send(&sink->conn, &sink->key, sizeof(sink->key));
}

static void
sink_expect(struct sink *sink)
{
	uint8_t expected[SIZE], fill;

	conn_receive(&sink->conn, &fill, 1);
	assert_int_equal(memcmp(sink->mr->addr, memset(expected, fill, SIZE), SIZE), 0);
	assert_int_equal(sink->node.burst->key_revoke(sink->conn.qp, &sink->key), 0);
}

static pid_t
sink_open(struct sink *sink, void (*source)(void))
{
	void *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	node_listen(&sink->node, HERE, 0);
	sink->mr = node_region(&sink->node, memory, SIZE);
	assert_true(sink->mr->sink_only);

	pid_t child = child_start(source);

	conn_accept(&sink->conn, &sink->node);
	return child;
}

static void
sink_close(struct sink *sink)
{
	conn_close(&sink->conn);
	munmap(sink->mr->addr, SIZE);
	sink->node.ops->mr_destroy(sink->mr);
	node_close(&sink->node);
}

/* Write the region's last SIZE bytes to the sink that is on offer, and say what they hold. */
static void
answer_offer(struct conn *conn, const struct fab_mr *mr, uint8_t fill)
{
	void *source = memset((uint8_t *)mr->addr + mr->length - SIZE, fill, SIZE);
	struct fab_key key;

	conn_receive(conn, &key, sizeof(key));
	assert_int_equal(conn->node->burst->write(conn->qp, mr, source, SIZE, key.addr, key.rkey),
	                 0);
	conn_send(conn, &fill, 1);
}

/* Each transfer is two operations. */
static void
await_transfers(struct node *node, uint32_t count)
{
	while (node_await(node, FAB_WC_SENT).done != 2 * count)
		continue;
}

static void
send_from_many_regions(void)
{
	struct fab_mr *mrs[REGIONS];
	struct node node;
	struct conn conn;

	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);
	for (uint32_t i = 0; i < 2 * REGIONS; i++) {
		mrs[i % REGIONS] = node_region(&node, NULL, SIZE + i);
		answer_offer(&conn, mrs[i % REGIONS], i);
		await_transfers(&node, i + 1);
		if (i < REGIONS)
			node.ops->mr_destroy(mrs[i]);
	}
	/* More UNMAP_REGION packets at once than the socket holds. */
	for (uint32_t i = 0; i < REGIONS; i++)
		node.ops->mr_destroy(mrs[i]);
	node.has_event = node.ops->next_event(node.dev, &node.event);
	raise(SIGSTOP);
	node_await_event(&node, FAB_EV_DISCONNECTED);
}

static void
test_regions_come_and_go(void **state)
{
	struct sink sink;
	struct fab_wc wc;
	pid_t child = sink_open(&sink, send_from_many_regions);

	(void)state;
	for (int i = 0; i < 2 * REGIONS; i++) {
		sink_offer(&sink);
		sink_expect(&sink);
		if (i == REGIONS - 1)
			assert_int_equal(count_mappings("o2pmd-region"), 1);
	}
	child_await_stop(child);
	kill(child, SIGCONT);
	while (count_mappings("o2pmd-region") > 0) {
		node_sleep(&sink.node);
		node_step(&sink.node, &wc);
	}
	sink_close(&sink);
	child_join(child);
}

static void
send_from_dpdk_heap(void)
{
	struct node node;
	struct conn conn;

	assert_true(o2_eal_init(0, NULL, NULL, NULL) >= 0);
	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);

	/* Unaligned, and across hugepages where there are any. */
	size_t length = 3U << 20;
	struct fab_mr *mr =
		node_region(&node, (uint8_t *)rte_malloc(NULL, length + 1, 0) + 1, length);

	assert_false(mr->sink_only);
	answer_offer(&conn, mr, 0x5a);
	await_transfers(&node, 1);
}

static void
test_dpdk_memory_is_a_source_without_a_bounce(void **state)
{
	struct sink sink;
	pid_t child = sink_open(&sink, send_from_dpdk_heap);

	(void)state;
	sink_offer(&sink);
	sink_expect(&sink);
	child_join(child);
	sink_close(&sink);
}

static void
send_from_memory_of_another_device(void)
{
	struct node owner, node;
	struct conn conn;

	node_open(&owner, THERE + 1, 0);
	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);

	uint8_t *memory = node_region(&owner, NULL, (size_t)3 * SIZE)->addr;
	struct fab_mr *mr = node_region(&node, memory + SIZE + 1, SIZE + 2);

	assert_false(mr->sink_only);
	answer_offer(&conn, mr, 0x6b);
	await_transfers(&node, 1);
}

static void
test_memory_of_another_device_is_a_source_without_a_bounce(void **state)
{
	struct sink sink;
	pid_t child = sink_open(&sink, send_from_memory_of_another_device);

	(void)state;
	sink_offer(&sink);
	sink_expect(&sink);
	child_join(child);
	sink_close(&sink);
}

/* One transfer, so that the sink has the region mapped; then another, which is left waiting. */
static struct fab_mr *
start_second_transfer(struct conn *conn, struct node *node)
{
	node_open(node, THERE, 0);
	conn_dial(conn, node, HERE);

	struct fab_mr *mr = node_region(node, NULL, SIZE);

	answer_offer(conn, mr, 1);
	await_transfers(node, 1);
	answer_offer(conn, mr, 2);
	raise(SIGSTOP);
	return mr;
}

static pid_t
meet_second_transfer(struct sink *sink, void (*source)(void))
{
	pid_t child = sink_open(sink, source);

	sink_offer(sink);
	sink_expect(sink);
	sink_offer(sink);
	child_await_stop(child);
	return child;
}

static void
give_up_and_reuse_the_source(void)
{
	struct node node;
	struct conn conn;
	struct fab_mr *mr = start_second_transfer(&conn, &node);

	conn_close(&conn);
	memset(mr->addr, 3, SIZE);
}

static void
test_a_stopped_source_is_not_waited_for(void **state)
{
	struct sink sink;
	pid_t child = meet_second_transfer(&sink, give_up_and_reuse_the_source);

	(void)state;
	sink_expect(&sink);
	sink_close(&sink);
	child_kill(child);
}

static void
stop_before_the_flush(void)
{
	struct node node;
	struct conn conn;

	node_open(&node, THERE, 0);
	conn_dial(&conn, &node, HERE);

	struct fab_mr *mr = node_region(&node, NULL, SIZE);

	for (int i = 0; i < 3; i++) {
		assert_non_null(node.burst->send_begin(conn.qp, 0));
		node.burst->send_end(conn.qp, 0);
	}
	assert_int_equal(node.burst->write(conn.qp, mr, mr->addr, SIZE, 0, 0), 0);
	raise(SIGSTOP);
}

/* The write is in sight, but its source will never be exported. */
static void
test_a_source_stopped_halfway_through_a_burst_lets_us_sleep(void **state)
{
	struct sink sink;
	struct fab_wc wc;
	pid_t child = sink_open(&sink, stop_before_the_flush);

	(void)state;
	child_await_stop(child);
	conn_send(&sink.conn, "", 0);
	while (node_step(&sink.node, &wc))
		continue;
	assert_true(sink.node.burst->cq_arm(sink.node.cq));
	sink_close(&sink);
	child_kill(child);
}

static struct {
	pid_t source;
	void *page;
} interruption;

/* Halfway through the copy, let the source run to its end. */
static void
interrupt_copy(int signal)
{
	(void)signal;
	kill(interruption.source, SIGCONT);
	child_join(interruption.source);
	mprotect(interruption.page, SIZE / 2, PROT_READ | PROT_WRITE);
}

static void
test_a_source_reused_during_the_copy_is_not_delivered(void **state)
{
	struct sigaction action = {.sa_handler = interrupt_copy}, previous;
	struct sink sink;
	struct fab_wc wc;

	(void)state;
	interruption.source = meet_second_transfer(&sink, give_up_and_reuse_the_source);
	interruption.page = (uint8_t *)sink.mr->addr + SIZE / 2;
	mprotect(interruption.page, SIZE / 2, PROT_READ);
	sigaction(SIGSEGV, &action, &previous);
	while (memchr(sink.mr->addr, 3, SIZE) == NULL)
		if (node_step(&sink.node, &wc))
			assert_int_equal(wc.type, FAB_WC_SENT);
	sigaction(SIGSEGV, &previous, NULL);
	/* The sink holds a mixture, so the message that vouches for it must never come. */
	sink.node.ops->disconnect(sink.conn.ep);
	node_await(&sink.node, FAB_WC_ERROR);
	sink_close(&sink);
}

static void
test_bad_regions_are_explained(void **state)
{
	void *hole = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct o2_error error;
	struct fab_mr *mr;
	struct node node;

	(void)state;
	node_open(&node, HERE, 0);
	munmap((uint8_t *)hole + SIZE / 2, SIZE / 2);
	assert_int_equal(node.ops->mr_create(node.dev, hole, SIZE, 0, &mr, &error), -EFAULT);
	assert_contains(error.text, "not all mapped");
	assert_int_equal(node.ops->mr_create(node.dev, NULL, SIZE_MAX, 0, &mr, &error), -ENOMEM);
	assert_int_equal(node.ops->mr_create(node.dev, NULL, 0, 0, &mr, &error), -EINVAL);
	assert_int_equal(node.ops->mr_create_dmabuf(node.dev, &(struct fab_dmabuf){.length = SIZE},
	                                            0, &mr, &error),
	                 -EOPNOTSUPP);
	assert_contains(error.text, "copies with the CPU");
	munmap(hole, SIZE / 2);
	node_close(&node);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		SHM_TEST(test_regions_come_and_go),
		SHM_TEST(test_dpdk_memory_is_a_source_without_a_bounce),
		SHM_TEST(test_memory_of_another_device_is_a_source_without_a_bounce),
		SHM_TEST(test_a_stopped_source_is_not_waited_for),
		SHM_TEST(test_a_source_stopped_halfway_through_a_burst_lets_us_sleep),
		SHM_TEST(test_a_source_reused_during_the_copy_is_not_delivered),
		SHM_TEST(test_bad_regions_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
