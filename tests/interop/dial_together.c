/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * dial-together NID KERNEL_NID: makes a port and this host's kernel dial each other at once.
 *
 * Each round starts our dial, freezes it after so many control steps, and lets "lnetctl ping" start
 * the kernel's. Both pings must then succeed.
 */
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "o2_lnet.h"
#include "o2pmd.h"

#define ROUNDS 4
#define PENDING 1

static struct o2_port *port;
static struct o2_lnet_queue *lq;

static void
drive(void)
{
	if (o2_port_poll(port) + o2_lnet_serve(lq) == 0)
		o2_port_wait(port, 10);
}

static void
keep_status(void *arg, int status, const struct o2_ping_info *info, uint64_t nanoseconds)
{
	(void)info;
	(void)nanoseconds;
	*(int *)arg = status;
}

static uint64_t
counter(const char *name)
{
	uint64_t value;

	if (o2_xstat_get(port, name, &value) != 0)
		errx(1, "there is no counter %s", name);
	return value;
}

static void
hang_up(o2_nid_t kernel)
{
	struct o2_peer_info peer;

	o2_peer_disconnect(port, kernel);
	for (int i = 0; i < 30 || (o2_peer_get(port, kernel, &peer) == 0 && peer.conns != 0); i++)
		drive();
}

/* Returns once the kernel has a connection id toward us. The stream ends when its ping does. */
static FILE *
start_kernel_dial(const char *self)
{
	char command[256];
	FILE *lnetctl;

	snprintf(command, sizeof(command),
	         "lnetctl ping %s >/dev/null & for _ in $(seq 100); do rdma resource show cm_id | "
	         "grep -q 'ko2ibl.*dst-addr %.*s:' && break; sleep 0.1; done; echo; wait $!",
	         self, (int)strcspn(self, "@"), self);
	lnetctl = popen(command, "r");
	if (lnetctl == NULL || fgetc(lnetctl) == EOF)
		errx(1, "cannot run lnetctl");
	usleep(200000);
	return lnetctl;
}

static void
race(const char *self, o2_nid_t kernel, int steps)
{
	int status = PENDING;
	FILE *lnetctl;

	if (o2_lnet_ping(lq, kernel, 0, keep_status, &status) != 0)
		errx(1, "cannot start a ping");
	o2_queue_poll(o2_port_queue(port, 0));
	for (int i = 0; i < steps; i++) {
		usleep(20000);
		o2_control_poll(port);
	}
	lnetctl = start_kernel_dial(self);
	for (struct pollfd ended = {.fd = fileno(lnetctl)};
	     status == PENDING || poll(&ended, 1, 0) == 0;)
		drive();
	if (status != 0)
		errx(1, "after %d steps, our ping failed: %s", steps, o2_strerror(status));
	if (pclose(lnetctl) != 0)
		errx(1, "after %d steps, the kernel's ping failed", steps);
	hang_up(kernel);
}

int
main(int argc, char **argv)
{
	char *eal[] = {argv[0], "--no-huge", "-m", "192", "--log-level=error"};
	struct o2_conf *conf = o2_conf_create();
	struct o2_lnet *lnet = NULL;
	struct o2_error error;
	o2_nid_t kernel = 0;

	if (argc != 3 || conf == NULL)
		errx(2, "usage: dial-together NID KERNEL_NID");
	if (o2_nid_parse(argv[2], &kernel, &error) != 0 ||
	    o2_conf_set(conf, "nid", argv[1], &error) != 0 ||
	    o2_conf_set(conf, "peer_credits", "8", &error) != 0 ||
	    o2_eal_init(sizeof(eal) / sizeof(eal[0]), eal, conf, &error) < 0 ||
	    o2_port_open(conf, &port, &error) != 0 ||
	    o2_lnet_create(port, NULL, &lnet, &error) != 0)
		errx(1, "%s", error.text);
	lq = o2_lnet_queue(lnet, o2_port_queue(port, 0));
	for (int round = 0; round < ROUNDS; round++)
		race(argv[1], kernel, round);
	printf("%s and the kernel dialled at once %d times: it won %" PRIu64
	       " races and lost %" PRIu64 "\n",
	       argv[1], ROUNDS, counter("races_won"), counter("races_lost"));
	if (counter("races_won") + counter("races_lost") == 0)
		errx(1, "the dials never met");
	o2_port_close(port);
	o2_lnet_free(lnet);
	o2_conf_free(conf);
	return 0;
}
