/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and driving the ends of pair.h. */
#include "pair.h"

#include <stdio.h>
#include <unistd.h>

#include "common/settings.h"
#include "o2_stats.h"

struct pair pair;

void
end_open(struct end *end, unsigned int host, const char *options, const struct o2_rpc_conf *conf)
{
	struct o2_conf *port_conf = o2_conf_create();
	char nid[O2_NID_TEXT_SIZE], words[256];
	struct o2_error error;

	snprintf(nid, sizeof(nid), "192.0.2.%u@o2ib", host);
	snprintf(words, sizeof(words), "driver=%s peer_credits=16 ntx=1024 max_peers=16 %s",
	         pair.driver, options);
	*end = (struct end){0};
	if (conf_set_words(port_conf, words, &error) != 0 ||
	    o2_rpc_open(nid, port_conf, conf, &end->rpc, &error) != 0)
		fail_msg("%s", error.text);
	o2_conf_free(port_conf);
	end->rq = o2_rpc_queue(end->rpc, 0);
	end->port = o2_lnet_port(o2_rpc_lnet(end->rpc));
	end->nid = o2_port_info(end->port)->nid;
}

void
end_close(struct end *end)
{
	if (end->rpc == NULL)
		return;
	end->paused = false;
	o2_lnet_stop(o2_rpc_lnet(end->rpc));
	RUN_UNTIL(o2_lnet_stopped(o2_rpc_lnet(end->rpc)));
	o2_rpc_close(end->rpc);
	end->rpc = NULL;
}

static void
echo(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg __rte_unused)
{
	o2_rpc_reply(rq, request, request->op, request->data, request->length);
}

void
server_open(const char *options, const struct o2_rpc_conf *conf)
{
	const struct o2_rpc_service echoing = {.handler = echo, .name = "echo"}, held = {0};

	end_open(&pair.server, 1, options, conf);
	assert_int_equal(o2_rpc_serve(pair.server.rpc, ECHO_SERVICE, &echoing, NULL), 0);
	assert_int_equal(o2_rpc_serve(pair.server.rpc, HELD_SERVICE, &held, NULL), 0);
}

int
pair_open(void **state __rte_unused)
{
	server_open("", NULL);
	end_open(&pair.client, 2, "", NULL);
	return 0;
}

int
pair_close(void **state __rte_unused)
{
	pair.server.paused = false;
	end_close(&pair.other);
	end_close(&pair.client);
	end_close(&pair.server);
	return 0;
}

static unsigned int
end_step(const struct end *end)
{
	struct o2_lnet_queue *lq;
	unsigned int work = 0;

	if (end->rpc == NULL || end->paused)
		return 0;
	for (unsigned int i = 0; (lq = o2_lnet_queue_at(o2_rpc_lnet(end->rpc), i)) != NULL; i++)
		work += o2_lnet_step(lq, NULL);
	return work;
}

void
pair_step(uint64_t deadline_ms)
{
	if (end_step(&pair.server) + end_step(&pair.client) + end_step(&pair.other) == 0)
		usleep(50);
	if (now_ms() > deadline_ms)
		fail_msg("waited in vain");
}

struct o2_call
call_to(unsigned int service)
{
	return (struct o2_call){.nid = pair.server.nid, .service = service};
}

void
submit(struct end *end, struct o2_call *call)
{
	assert_int_equal(o2_rpc_call_burst(end->rq, &call, 1), 1);
}

struct o2_call *
next_done(struct end *end)
{
	struct o2_call *call = NULL;

	RUN_UNTIL(o2_rpc_done(end->rq, &call, 1) == 1);
	return call;
}

struct o2_rpc_request *
next_request(void)
{
	struct o2_rpc_request *request = NULL;

	RUN_UNTIL(o2_rpc_requests(pair.server.rq, &request, 1) == 1);
	return request;
}

void
expect_echo(struct end *end)
{
	struct o2_call call = call_to(ECHO_SERVICE);

	submit(end, &call);
	expect_done(end, &call, 0, O2_CALL_REPLIED);
}

struct o2_rpc_stats
stats_of(const struct end *end, unsigned int service)
{
	struct o2_rpc_stats stats;

	assert_int_equal(o2_rpc_stats(end->rpc, service, &stats), 0);
	return stats;
}

uint64_t
counter_of(const struct end *end, const char *name)
{
	uint64_t value;

	assert_int_equal(o2_xstat_get(end->port, name, &value), 0);
	return value;
}
