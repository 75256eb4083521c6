/* SPDX-License-Identifier: BSD-3-Clause */
/* The /o2/rpc/ commands of rte_telemetry, which run on its threads. */
#include "telemetry.h"

#include <pthread.h>
#include <stdio.h>

#include <rte_telemetry.h>
#include <rte_version.h>

#include "internal.h"
#include "wire/nid_text.h"

#if RTE_VERSION >= RTE_VERSION_NUM(23, 3, 0, 0)
#define add_number rte_tel_data_add_dict_uint
#else
#define add_number rte_tel_data_add_dict_u64
#endif

/* This is global because rte_telemetry hands its callbacks no context. */
static struct {
	pthread_mutex_t lock;
	LIST_HEAD(, o2_rpc) nodes;
} shown = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *const counter_names[] = {
	"calls",     "completed",  "failed",   "resent",     "handled",       "replied",
	"abandoned", "duplicates", "deferred", "bytes_read", "bytes_written", "pieces_retried",
};

static_assert(RTE_DIM(counter_names) == sizeof(struct rpc_counters) / sizeof(uint64_t),
              "every counter has a name");

static void
add_latency(struct rte_tel_data *reply, const char *side, const struct o2_rpc_latency *latency)
{
	const struct {
		const char *name;
		uint64_t value;
	} figures[] = {
		{"samples", latency->samples}, {"mean_ns", latency->mean}, {"p50_ns", latency->p50},
		{"p99_ns", latency->p99},      {"p999_ns", latency->p999}, {"max_ns", latency->max},
	};
	char key[32];

	for (size_t i = 0; i < RTE_DIM(figures); i++) {
		snprintf(key, sizeof(key), "%s_%s", side, figures[i].name);
		add_number(reply, key, figures[i].value);
	}
}

static int
tell_service(const struct o2_rpc *rpc, const char *arg, struct rte_tel_data *reply)
{
	char name[SERVICE_NAME_SIZE] = "";
	uint64_t counters[RTE_DIM(counter_names)];
	struct o2_rpc_stats stats;
	uint32_t number;

	if (!nid_scan_char(&arg, ',') || !nid_scan_number(&arg, UINT32_MAX, &number) ||
	    *arg != '\0' || o2_rpc_stats(rpc, number, &stats) != 0)
		return -EINVAL;

	bool served = atomic_load(&rpc->services[number].handler) != NULL;

	/* ASCII alone: one broken UTF-8 sequence would spoil the whole reply. */
	for (size_t i = 0; served && rpc->services[number].name[i] != '\0'; i++) {
		unsigned char c = rpc->services[number].name[i];

		name[i] = c < ' ' || c > '~' ? '?' : c;
	}
	rte_tel_data_start_dict(reply);
	rte_tel_data_add_dict_string(reply, "name", name);
	add_number(reply, "served", served);
	memcpy(counters, &stats, sizeof(counters));
	for (size_t i = 0; i < RTE_DIM(counters); i++)
		add_number(reply, counter_names[i], counters[i]);
	add_latency(reply, "call", &stats.call_latency);
	add_latency(reply, "handler", &stats.handler_latency);
	return 0;
}

static int
tell_services(const struct o2_rpc *rpc, const char *arg, struct rte_tel_data *reply)
{
	struct o2_rpc_stats stats;

	rte_tel_data_start_array(reply, RTE_TEL_INT_VAL);
	for (unsigned int i = 0; o2_rpc_stats(rpc, i, &stats) == 0; i++)
		if (stats.calls != 0 || atomic_load(&rpc->services[i].handler) != NULL)
			rte_tel_data_add_array_int(reply, (int)i);
	return *arg == '\0' ? 0 : -EINVAL;
}

static int
answer_for_node(const char *command, const char *params, struct rte_tel_data *reply)
{
	const struct o2_rpc *rpc;
	int status = -ENODEV;
	o2_nid_t nid;

	if (params == NULL || !nid_scan(&params, &nid))
		return -EINVAL;
	pthread_mutex_lock(&shown.lock);
	LIST_FOREACH(rpc, &shown.nodes, shown)
		if (rpc->nid == nid)
			break;
	if (rpc != NULL && strcmp(command, "/o2/rpc/service") == 0)
		status = tell_service(rpc, params, reply);
	else if (rpc != NULL)
		status = tell_services(rpc, params, reply);
	pthread_mutex_unlock(&shown.lock);
	return status;
}

static int
answer_list(const char *command __rte_unused, const char *params __rte_unused,
            struct rte_tel_data *reply)
{
	char text[O2_NID_TEXT_SIZE];
	const struct o2_rpc *rpc;

	rte_tel_data_start_array(reply, RTE_TEL_STRING_VAL);
	pthread_mutex_lock(&shown.lock);
	LIST_FOREACH(rpc, &shown.nodes, shown)
		rte_tel_data_add_array_string(reply, o2_nid_format(rpc->nid, text));
	pthread_mutex_unlock(&shown.lock);
	return 0;
}

RTE_INIT(rpc_telemetry_register)
{
	rte_telemetry_register_cmd("/o2/rpc/list", answer_list,
	                           "Returns the NIDs of the nodes with calls. Takes no parameters");
	rte_telemetry_register_cmd(
		"/o2/rpc/services", answer_for_node,
		"Returns the services that a node offers or calls. Parameters: NID");
	rte_telemetry_register_cmd("/o2/rpc/service", answer_for_node,
	                           "Returns a service's figures. Parameters: NID,service number");
}

void
rpc_telemetry_add(struct o2_rpc *rpc)
{
	pthread_mutex_lock(&shown.lock);
	LIST_INSERT_HEAD(&shown.nodes, rpc, shown);
	pthread_mutex_unlock(&shown.lock);
}

void
rpc_telemetry_remove(struct o2_rpc *rpc)
{
	pthread_mutex_lock(&shown.lock);
	if (rpc->shown.le_prev != NULL)
		LIST_REMOVE(rpc, shown);
	pthread_mutex_unlock(&shown.lock);
}
