/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port reports when a dial on shm runs out of file descriptors, at either end. */
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>

#include "common/real_time.h"
#include "common/settings.h"
#include "node.h"
#include "o2_eal.h"
#include "o2_loop.h"
#include "o2_peer.h"

#define FD_LIMIT 256
#define PATIENCE_MS 30000

static struct o2_port *
open_port(const char *nid)
{
	struct o2_conf *conf = o2_conf_create();
	struct o2_error error;
	struct o2_port *port = NULL;
	char words[128];

	snprintf(words, sizeof(words), "driver=shm nid=%s max_peers=2 ntx=512", nid);
	if (conf_set_words(conf, words, &error) != 0 || o2_port_open(conf, &port, &error) != 0)
		fail_msg("%s", error.text);
	o2_conf_free(conf);
	return port;
}

/* Dial between two ports of this process, while it can open only "spare" more files. */
static struct o2_peer_info
dial_with(int spare)
{
	struct o2_port *dialler = open_port("192.0.2.1@o2ib"),
		       *listener = open_port("192.0.2.2@o2ib");
	o2_nid_t nid = o2_port_info(listener)->nid;
	uint64_t deadline = now_ms() + PATIENCE_MS;
	struct o2_peer_info info = {0};
	int fillers[FD_LIMIT], count = 0;

	while ((fillers[count] = dup(STDERR_FILENO)) >= 0)
		count++;
	while (spare-- > 0 && count > 0)
		close(fillers[--count]);
	assert_int_equal(o2_peer_connect(dialler, nid), 0);
	while (info.state != O2_PEER_UP && info.last_error == 0) {
		assert_true(now_ms() < deadline);
		o2_port_poll(dialler);
		o2_port_poll(listener);
		o2_peer_get(dialler, nid, &info);
	}
	while (count > 0)
		close(fillers[--count]);
	o2_port_close(dialler);
	o2_port_close(listener);
	return info;
}

/* Each spare file moves the failure on to a later step of the handshake. */
static void
test_no_step_of_a_dial_blames_an_absent_listener(void **state __rte_unused)
{
	bool blamed_itself = false, blamed_listener = false;
	struct o2_peer_info info;
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = FD_LIMIT;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	for (int spare = 0; (info = dial_with(spare)).state != O2_PEER_UP; spare++) {
		const char *text = info.last_error_text;

		print_message("%d spare: %s\n", spare, text);
		assert_in_range(spare, 0, 20);
		assert_true(info.last_error == -ENOBUFS || info.last_error == -ECONNREFUSED);
		blamed_itself |= strstr(text, "this process has no file descriptor") != NULL;
		blamed_listener |= strstr(text, "rejected: it has no file descriptor") != NULL;
	}
	assert_true(blamed_itself && blamed_listener);
}

int
main(int argc __rte_unused, char **argv)
{
	const struct CMUnitTest tests[] = {
		SHM_TEST(test_no_step_of_a_dial_blames_an_absent_listener),
	};
	struct o2_error error;

	if (o2_eal_init(1, argv, NULL, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}

	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	rte_eal_cleanup();
	return failed;
}
