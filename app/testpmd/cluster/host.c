/* SPDX-License-Identifier: BSD-3-Clause */
/* What a node says of its host, so that a slow one can be found and understood. */
#include "host.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include <rte_version.h>

#include "common/program.h"

static void
note_if_error(json_t *errors, const char *name, json_int_t value)
{
	/* "fail" is not among these, because dials normally fail while the ranks start. */
	static const char *const signs[] = {"err",    "timeout", "discard", "down",
	                                    "out_of", "retr",    "rnr",     "stall"};

	for (size_t i = 0; i < RTE_DIM(signs) && value != 0; i++) {
		if (strstr(name, signs[i]) != NULL) {
			value += json_integer_value(json_object_get(errors, name));
			json_object_set_new(errors, name, json_integer(value));
			return;
		}
	}
}

/* Add the kernel's counters for the link, such as symbol errors and retransmissions. */
static void
note_device_errors(json_t *errors, const char *device)
{
	char pattern[PATH_MAX], text[32];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/sys/class/infiniband/%s/ports/*/*counters/*", device);
	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "re");

		if (file == NULL)
			continue;
		if (fgets(text, sizeof(text), file) != NULL)
			note_if_error(errors, strrchr(found.gl_pathv[i], '/') + 1,
			              strtoll(text, NULL, 10));
		fclose(file);
	}
	globfree(&found);
}

static json_t *
firmware_of(const char *device)
{
	char path[PATH_MAX], text[128] = "";

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/fw_ver", device);

	FILE *file = fopen(path, "re");

	if (file != NULL && fgets(text, sizeof(text), file) != NULL)
		text[strcspn(text, "\n")] = '\0';
	if (file != NULL)
		fclose(file);
	return text_to_json(text);
}

json_t *
host_describe(const struct node *node, const struct o2_port *port)
{
	const struct o2_port_info *info = o2_port_info(port != NULL ? port : node->port);
	json_t *counters = json_object(), *errors = json_object(), *value;
	struct utsname system = {0};
	const char *name;

	for (uint32_t i = 0; i < node->port_count; i++) {
		if (port != NULL && port != node->ports[i])
			continue;
		add_port_counters(counters, node->ports[i]);
		note_device_errors(errors, o2_port_info(node->ports[i])->device);
	}
	json_object_foreach(counters, name, value)
		note_if_error(errors, name, json_integer_value(value));
	json_decref(counters);
	uname(&system);
	return json_pack("{so so so so ss ss ss so sI so}", "host", text_to_json(system.nodename),
	                 "device", text_to_json(info->device), "detail", text_to_json(info->detail),
	                 "firmware", firmware_of(info->device), "driver", info->driver, "version",
	                 o2_version_text(), "dpdk", rte_version(), "kernel",
	                 text_to_json(system.release), "link_mbps", (json_int_t)info->link_mbps,
	                 "error_counters", errors);
}
