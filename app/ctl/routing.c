/* SPDX-License-Identifier: BSD-3-Clause */
/* "routing show": a router's pools in the shape that lnetctl prints, and then its counters. */
#include "routing.h"

#include <stdio.h>
#include <string.h>

#include "remote.h"

#define PAGE_BYTES 4096

/* Returns {"cpt[N]": {"tiny": {...}, ...}}. A queue's share of a pool is like a CPU partition's. */
static json_t *
describe_queue(const struct remote_port *port, long queue)
{
	json_t *rows = remote_ask(port, "router/pools,%s,%ld", remote_nid(port), queue);
	json_t *pools = json_object(), *row;
	const char *key;
	char name[32];

	json_object_foreach(rows, key, row)
		json_object_set_new(pools, string_at(row, "pool"),
		                    json_pack("{sI sI sI sI}", "npages",
		                              integer_at(row, "buffer_size") / PAGE_BYTES,
		                              "nbuffers", integer_at(row, "buffers"), "credits",
		                              integer_at(row, "free"), "mincredits",
		                              integer_at(row, "least_free")));
	json_decref(rows);
	snprintf(name, sizeof(name), "cpt[%ld]", queue);
	return json_pack("{so}", name, pools);
}

/* Reads a table, and returns an object that has each row's value under its name. */
static json_t *
read_by_name(const struct remote_port *port, const char *table, const char *name, const char *value)
{
	json_t *rows = remote_rows(port, "router/%s,%s", table, remote_nid(port));
	json_t *object = json_object(), *row;
	size_t index;

	json_array_foreach(rows, index, row)
		json_object_set(object, string_at(row, name), json_object_get(row, value));
	json_decref(rows);
	return object;
}

static void
print_router(const struct options *options, const struct remote_port *port, json_t *info)
{
	json_t *routing = json_array();
	json_t *router =
		json_pack("{ss sI}", "nid", remote_nid(port), "pid", (json_int_t)port->pid);

	for (long queue = 0; queue < integer_at(info, "queues"); queue++)
		json_array_append_new(routing, describe_queue(port, queue));
	json_array_append_new(
		routing, json_pack("{si}", "enable", strcmp(string_at(info, "state"), "off") != 0));
	json_object_update(router, info);
	json_object_set_new(router, "drops", read_by_name(port, "drops", "reason", "messages"));
	json_object_set_new(router, "flows",
	                    remote_rows(port, "router/flows,%s", remote_nid(port)));
	print_tree(options,
	           json_pack("{so so so}", "routing", routing, "buffers",
	                     read_by_name(port, "pools", "pool", "buffers"), "router", router));
}

int
command_routing_show(const struct options *options)
{
	struct remote_ports found;
	unsigned int shown = 0;

	if (!remote_find(options, &found))
		return EXIT_FAILED;

	bool complete = !found.incomplete;

	for (size_t i = 0; i < found.count; i++) {
		const struct remote_port *port = &found.ports[i];
		json_t *info = remote_ask(port, "router/info,%s", remote_nid(port));

		complete &= info != NULL;
		if (json_is_object(info)) {
			/* Each router is a YAML document, or a line of JSON. */
			if (shown++ != 0 && !options->json)
				puts("---");
			print_router(options, port, info);
		}
		json_decref(info);
	}
	remote_close(&found);
	if (shown == 0 && complete)
		return complain(EXIT_FAILED, "no running node is a router%s",
		                options->nid != 0 ? " whose primary NID that is" : "");
	return complete ? EXIT_OK : EXIT_FAILED;
}
