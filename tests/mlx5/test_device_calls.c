/* SPDX-License-Identifier: BSD-3-Clause */
/* The bulk data of calls, in memory that the CPU cannot touch, on the model. */
#include <rte_eal.h>

#include "rpc/pair.h"
#include "stand_in_gpu.h"

static struct memory client_memory, server_memory;

static int
tear_down(void **state)
{
	pair_close(state);
	memory_close(&client_memory);
	memory_close(&server_memory);
	return 0;
}

/* The server reads the client's buffer, or writes it. The library then replies with the status. */
static void
move(bool server_reads, uint64_t length)
{
	static uint8_t first_byte;
	uint8_t *source = server_reads ? client_memory.contents : server_memory.contents;
	uint8_t *sink = server_reads ? server_memory.contents : client_memory.contents;
	const struct o2_bulk local = {server_memory.addr, length, .mem = server_memory.mem};
	struct o2_call call = call_to(HELD_SERVICE);

	first_byte++;
	for (uint64_t i = 0; i < length; i++)
		source[i] = first_byte + i % 251;
	call.flags = server_reads ? O2_CALL_SOURCE : O2_CALL_SINK;
	call.bulk = (struct o2_bulk){client_memory.addr, length, .mem = client_memory.mem};
	submit(&pair.client, &call);
	assert_int_equal((server_reads ? o2_rpc_bulk_read : o2_rpc_bulk_write)(
				 pair.server.rq, next_request(), 0, &local, NULL, NULL),
	                 0);
	expect_done(&pair.client, &call, 0, O2_CALL_REPLIED);
	assert_true(memcmp(sink, source, length) == 0);
}

static void
move_every_size(enum kind client, enum kind server)
{
	/* The last ends in a piece that is small enough to go inline. */
	static const uint64_t lengths[] = {1, O2_INLINE_MAX, 65536, 2 * O2_MTU + 8};

	memory_open(&client_memory, pair.client.port, client, 0);
	memory_open(&server_memory, pair.server.port, server, 0);
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		move(true, lengths[i]);
		move(false, lengths[i]);
	}
}

static void
test_between_devices_without_a_copy_function(void **state __rte_unused)
{
	move_every_size(DEVICE, DEVICE);
}

static void
test_a_clients_device_and_a_servers_host_memory(void **state __rte_unused)
{
	move_every_size(DEVICE_WITH_COPY, HOST);
}

static void
test_a_clients_host_memory_and_a_servers_device(void **state __rte_unused)
{
	move_every_size(HOST, DEVICE_WITH_COPY);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, pair_open, tear_down)

int
main(int argc __rte_unused, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(test_between_devices_without_a_copy_function),
		TEST(test_a_clients_device_and_a_servers_host_memory),
		TEST(test_a_clients_host_memory_and_a_servers_device),
	};
	int failures;

	pair.driver = "mlx5";
	if (o2_eal_init(1, argv, NULL, NULL) < 0)
		return 1;
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	return failures > 0;
}
