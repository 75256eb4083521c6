/* SPDX-License-Identifier: BSD-3-Clause */
/* Bulk: both directions, many pieces, many fragments, and what a transfer may not do. */
#include <malloc.h>
#include <sys/uio.h>

#include "o2_peer.h"
#include "pair.h"

#define PENDING 1 /* the status of a transfer that has not ended */
#define LONG_BULK ((20U << 20) + 12345)

static void
note_status(struct o2_rpc_queue *rq __rte_unused, struct o2_rpc_request *request __rte_unused,
            int status, void *arg)
{
	*(int *)arg = status;
}

static void
start_transfer(struct o2_rpc_request *request, bool reads, uint64_t offset, struct o2_bulk local,
               int *status)
{
	*status = PENDING;
	assert_int_equal((reads ? o2_rpc_bulk_read : o2_rpc_bulk_write)(
				 pair.server.rq, request, offset, &local, note_status, status),
	                 0);
	assert_int_equal(*status, PENDING);
}

static int
transfer(struct o2_rpc_request *request, bool reads, uint64_t offset, struct o2_bulk local)
{
	int status;

	start_transfer(request, reads, offset, local, &status);
	RUN_UNTIL(status != PENDING);
	return status;
}

static struct o2_bulk
registered(const struct end *end, size_t length)
{
	struct o2_mem *mem;

	assert_int_equal(o2_mem_alloc(end->port, length, 0, &mem, NULL), 0);
	return (struct o2_bulk){.buf = o2_mem_addr(mem), .length = length, .mem = mem};
}

static struct o2_rpc_request *
start_call(struct o2_call *call, uint8_t flags, struct o2_bulk bulk)
{
	*call = call_to(HELD_SERVICE);
	call->flags = flags;
	call->bulk = bulk;
	submit(&pair.client, call);
	return next_request();
}

static void
finish_call(struct o2_call *call, struct o2_rpc_request *request)
{
	assert_int_equal(o2_rpc_reply(pair.server.rq, request, 0, NULL, 0), 0);
	expect_done(&pair.client, call, 0, O2_CALL_REPLIED);
}

static void
test_many_pieces_move_both_ways_in_constant_memory(void **state __rte_unused)
{
	struct o2_bulk here = registered(&pair.server, LONG_BULK);
	struct o2_bulk there = registered(&pair.client, LONG_BULK);
	struct o2_call call;
	struct o2_rpc_request *request = start_call(&call, O2_CALL_SOURCE | O2_CALL_SINK, there);
	size_t heap = mallinfo2().uordblks;

	assert_int_equal(request->bulk_length, LONG_BULK);
	pattern_fill(there.buf, LONG_BULK, 1);
	assert_int_equal(transfer(request, true, 0, here), 0);
	assert_true(pattern_holds(here.buf, LONG_BULK, 1));
	pattern_fill(here.buf, LONG_BULK, 2);
	assert_int_equal(o2_rpc_bulk_write(NULL, request, 0, &here, NULL, NULL), 0);
	assert_int_equal(o2_rpc_reply(pair.server.rq, request, 0, NULL, 0), -EBUSY);
	expect_done(&pair.client, &call, 0, O2_CALL_REPLIED);
	assert_true(pattern_holds(there.buf, LONG_BULK, 2));
	assert_true(mallinfo2().uordblks < heap + (256 << 10));
	assert_int_equal(stats_of(&pair.server, HELD_SERVICE).bytes_read, LONG_BULK);
	assert_int_equal(stats_of(&pair.server, HELD_SERVICE).bytes_written, LONG_BULK);
}

/* Fragments of up to longest bytes, with a byte between each two. Returns the bytes in them. */
static uint64_t
make_fragments(struct iovec *iov, uint32_t count, uint8_t *memory, uint32_t longest)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < count; i++) {
		iov[i] = (struct iovec){memory + length + i, i * 37 % (longest + 1)};
		length += iov[i].iov_len;
	}
	return length;
}

static void
test_thousands_of_fragments_at_both_ends(void **state __rte_unused)
{
	static uint8_t client_memory[300000], server_memory[300000], flat[300000], again[300000];
	static struct iovec client_iov[5000], server_iov[3000];
	uint64_t length = make_fragments(server_iov, RTE_DIM(server_iov), server_memory, 99);
	struct o2_bulk there = {.buf = client_iov, .iovcnt = RTE_DIM(client_iov)};
	struct o2_bulk here = {.buf = server_iov, .length = length, .iovcnt = RTE_DIM(server_iov)};
	struct o2_call call;

	there.length = make_fragments(client_iov, RTE_DIM(client_iov), client_memory, 70);
	assert_true(there.length > length + 1000);

	struct o2_rpc_request *request = start_call(&call, O2_CALL_SOURCE | O2_CALL_SINK, there);

	/* From flat memory into the client's fragments, into the server's, back, and out again. */
	pattern_fill(flat, length, 3);
	assert_int_equal(
		transfer(request, false, 1000, (struct o2_bulk){.buf = flat, .length = length}), 0);
	assert_int_equal(transfer(request, true, 1000, here), 0);
	memset(client_memory, 0, sizeof(client_memory));
	assert_int_equal(transfer(request, false, 7, here), 0);
	assert_int_equal(
		transfer(request, true, 7, (struct o2_bulk){.buf = again, .length = length}), 0);
	assert_true(pattern_holds(again, length, 3));
	for (unsigned int i = 0; i < RTE_DIM(client_iov); i++)
		assert_int_equal(((uint8_t *)client_iov[i].iov_base)[client_iov[i].iov_len], 0);
	assert_memory_equal(server_iov[1].iov_base, flat, server_iov[1].iov_len);
	finish_call(&call, request);
}

static void
test_a_transfer_keeps_to_what_the_client_offers(void **state __rte_unused)
{
	char offered[100] = "unchanged", local[101] = "";
	struct o2_call call;
	struct o2_rpc_request *request = start_call(
		&call, O2_CALL_SOURCE, (struct o2_bulk){.buf = offered, .length = sizeof(offered)});

	assert_int_equal(request->flags, O2_CALL_SOURCE);
	assert_int_equal(transfer(request, false, 0, (struct o2_bulk){.buf = local, .length = 1}),
	                 -EACCES);
	assert_int_equal(transfer(request, true, 0, (struct o2_bulk){.buf = local, .length = 101}),
	                 -ERANGE);
	assert_int_equal(
		transfer(request, true, UINT64_MAX, (struct o2_bulk){.buf = local, .length = 2}),
		-ERANGE);
	assert_int_equal(transfer(request, true, 0, (struct o2_bulk){.buf = NULL, .length = 1}),
	                 -EINVAL);
	assert_int_equal(transfer(request, true, 100, (struct o2_bulk){.buf = local, .length = 0}),
	                 0);
	assert_int_equal(transfer(request, true, 2, (struct o2_bulk){.buf = local, .length = 98}),
	                 0);
	assert_string_equal(local, "changed");
	finish_call(&call, request);
}

static void
test_a_buffer_outside_its_region_fails_at_either_end(void **state __rte_unused)
{
	struct o2_bulk here = registered(&pair.server, 65536),
		       there = registered(&pair.client, 65536);
	struct o2_bulk outside = {
		.buf = RTE_PTR_ADD(here.buf, 4096), .length = here.length, .mem = here.mem};
	struct o2_call call;

	there.buf = RTE_PTR_ADD(there.buf, 4096);

	struct o2_rpc_request *request = start_call(&call, O2_CALL_SINK, there);

	assert_int_equal(transfer(request, false, 0, outside), -EFAULT);
	assert_int_equal(transfer(request, false, 0, here), -ECANCELED);
	expect_done(&pair.client, &call, -EFAULT, O2_CALL_MAY_HAVE_RUN);
}

static void
test_a_cancel_waits_for_moving_pieces_and_spares_the_connection(void **state __rte_unused)
{
	struct o2_bulk here = registered(&pair.server, LONG_BULK);
	struct o2_bulk there = registered(&pair.client, LONG_BULK);
	struct o2_call call;
	struct o2_rpc_request *request = start_call(&call, O2_CALL_SINK, there);
	struct o2_peer_info server;
	int status;

	start_transfer(request, false, 0, here, &status);
	RUN_UNTIL(stats_of(&pair.server, HELD_SERVICE).bytes_written != 0);
	assert_int_equal(o2_rpc_cancel(pair.client.rq, &call), 0);
	expect_done(&pair.client, &call, -ECANCELED, O2_CALL_MAY_HAVE_RUN);
	pattern_fill(there.buf, LONG_BULK, 4);
	RUN_UNTIL(status != PENDING);
	assert_int_equal(status, -ECANCELED);
	assert_true(pattern_holds(there.buf, LONG_BULK, 4));
	assert_int_equal(o2_peer_get(pair.client.port, pair.server.nid, &server), 0);
	assert_true(server.connects == 1 && server.conns == 1);
}

static void
test_a_transfer_survives_a_lost_connection(void **state __rte_unused)
{
	struct o2_bulk here = registered(&pair.server, LONG_BULK);
	struct o2_bulk there = registered(&pair.client, LONG_BULK);
	struct o2_call call;
	struct o2_rpc_request *request = start_call(&call, O2_CALL_SOURCE, there);
	int status;

	pattern_fill(there.buf, LONG_BULK, 5);
	pair.client.paused = true;
	start_transfer(request, true, 0, here, &status);
	pair_step(UINT64_MAX);
	assert_int_equal(o2_peer_delete(pair.server.port, pair.client.nid), 0);
	RUN_UNTIL(stats_of(&pair.server, HELD_SERVICE).pieces_retried != 0);
	pair.client.paused = false;
	RUN_UNTIL(status != PENDING);
	assert_int_equal(status, 0);
	assert_true(pattern_holds(here.buf, LONG_BULK, 5));
	finish_call(&call, request);
}

int
test_bulk(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(test_many_pieces_move_both_ways_in_constant_memory),
		PAIR_TEST(test_thousands_of_fragments_at_both_ends),
		PAIR_TEST(test_a_transfer_keeps_to_what_the_client_offers),
		PAIR_TEST(test_a_buffer_outside_its_region_fails_at_either_end),
		PAIR_TEST(test_a_cancel_waits_for_moving_pieces_and_spares_the_connection),
		PAIR_TEST(test_a_transfer_survives_a_lost_connection),
	};

	return cmocka_run_group_tests_name("bulk", tests, NULL, NULL);
}
