/* SPDX-License-Identifier: BSD-3-Clause */
/* The options whose effect shows only in an open port: the home function, and "interface". */
#include "common/real_time.h"
#include "common/settings.h"
#include "common/shm_namespace.h"
#include "o2pmd.h"
#include "unit/unit.h"

#define SMALL "max_peers=8 max_conns=8 ntx=64 responses=64 peer_credits=4 bounce_mb=0 "

static struct o2_conf *
conf_of(const char *options)
{
	struct o2_conf *conf = o2_conf_create();
	char words[256];

	snprintf(words, sizeof(words), SMALL "%s", options);
	assert_int_equal(conf_set_words(conf, words, NULL), 0);
	return conf;
}

static uint32_t
add_to_address(o2_nid_t nid, void *amount)
{
	return o2_nid_addr(nid) + *(const uint32_t *)amount;
}

/* Sends one message from NID_B to the server, and returns the index of the queue that got it. */
static unsigned int
queue_that_receives(struct o2_port *server)
{
	struct o2_conf *conf = conf_of("driver=shm nid=192.0.2.2@o2ib");
	uint64_t deadline = now_ms() + 60000;
	unsigned int index = 0;
	struct o2_port *client;
	struct o2_tx *tx;
	struct o2_rx rx;

	assert_int_equal(o2_port_open(conf, &client, NULL), 0);
	o2_conf_free(conf);
	assert_int_equal(o2_tx_alloc(client, &tx, 1), 0);
	tx->op = O2_PUT;
	tx->nid = NID_A;
	tx->portal = 7;
	assert_int_equal(o2_tx_burst(o2_port_queue(client, 0), &tx, 1), 1);
	for (; o2_rx_burst(o2_port_queue(server, index), &rx, 1) == 0; index = (index + 1) % 3) {
		assert_true(now_ms() < deadline);
		o2_port_poll(client);
		o2_port_poll(server);
	}
	o2_rx_release(o2_port_queue(server, index), &rx, 1);
	o2_port_close(client);
	return index;
}

UNIT_TEST(test_the_home_function_picks_the_queue_that_receives)
{
	struct o2_conf *conf = conf_of("driver=shm nid=192.0.2.1@o2ib queues=3");

	/* The last round goes back to the default, which is the address. */
	for (uint32_t amount = 1; amount <= 3; amount++) {
		unsigned int expected = (o2_nid_addr(NID_B) + amount) % 3;
		struct o2_port *server;

		o2_conf_set_home(conf, amount < 3 ? add_to_address : NULL, &amount);
		assert_int_equal(o2_port_open(conf, &server, NULL), 0);
		assert_ptr_equal(o2_port_home(server, NID_B), o2_port_queue(server, expected));
		assert_int_equal(queue_that_receives(server), expected);
		o2_port_close(server);
	}
	o2_conf_free(conf);
}

UNIT_TEST(test_an_interface_without_an_rdma_device_is_refused_unless_shm_is_asked_for)
{
	struct o2_conf *conf = conf_of("interface=lo");
	struct o2_error error;
	struct o2_port *port;

	assert_int_equal(o2_port_open(conf, &port, &error), -EINVAL);
	assert_contains(error.text, "interface lo has no RDMA device");
	assert_int_equal(o2_conf_set(conf, "driver", "shm", NULL), 0);
	assert_int_equal(o2_port_open(conf, &port, NULL), 0);
	o2_port_close(port);
	o2_conf_free(conf);
}

int
main(void)
{
	char *eal[] = {"test", "--no-huge", "-m64", "--no-telemetry"};
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_home_function_picks_the_queue_that_receives),
		cmocka_unit_test(
			test_an_interface_without_an_rdma_device_is_refused_unless_shm_is_asked_for),
	};

	if (enter_new_shm_namespace() != 0 || o2_eal_init(RTE_DIM(eal), eal, NULL, NULL) < 0)
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
