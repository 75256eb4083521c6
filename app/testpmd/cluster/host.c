/* SPDX-License-Identifier: BSD-3-Clause */
/* What a node says of its host, so that a slow one can be found and understood. */
#include "host.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

json_t *
host_describe(const struct node *node)
{
	const struct o2_port_info *info = o2_port_info(node->port);
	json_t *counters = node_add_counters(node, json_object()), *errors = json_object(), *value;
	char hostname[HOST_NAME_MAX + 1] = "";
	const char *name;

	json_object_foreach(counters, name, value)
		note_if_error(errors, name, json_integer_value(value));
	json_decref(counters);
	note_device_errors(errors, info->device);
	gethostname(hostname, sizeof(hostname) - 1);
	return json_pack("{so so sI so}", "host", text_to_json(hostname), "device",
	                 text_to_json(info->device), "link_mbps", (json_int_t)info->link_mbps,
	                 "error_counters", errors);
}
