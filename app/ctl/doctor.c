/* SPDX-License-Identifier: BSD-3-Clause */
/* "doctor": runs the checks and prints what they found. */
#include "doctor.h"

#include <stdio.h>
#include <stdlib.h>

static json_t *
format_text(const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	return json_text(text);
}

void
finding(struct doctor *doctor, const char *check, enum verdict verdict, const char *format, ...)
{
	static const char *const words[] = {"ok", "warn", "fail"};
	va_list args;

	va_start(args, format);
	json_array_append_new(doctor->findings,
	                      json_pack("{ss ss so}", "check", check, "status", words[verdict],
	                                "finding", format_text(format, args)));
	va_end(args);
	doctor->failed |= verdict == VERDICT_FAIL;
}

void
remedy(struct doctor *doctor, const char *format, ...)
{
	json_t *latest = json_array_get(doctor->findings, json_array_size(doctor->findings) - 1);
	va_list args;

	va_start(args, format);
	json_object_set_new(latest, "remedy", format_text(format, args));
	va_end(args);
}

static void
print_findings(const json_t *findings)
{
	size_t index;
	json_t *one;

	json_array_foreach(findings, index, one) {
		printf("%-5s %-10s %s\n", text_of(one, "status"), text_of(one, "check"),
		       text_of(one, "finding"));
		if (*text_of(one, "remedy") != '\0')
			printf("%16s $ %s\n", "", text_of(one, "remedy"));
	}
}

int
command_doctor(const struct request *request)
{
	struct o2_conf *conf = conf_build(request, request->config, NULL);
	struct doctor doctor = {.conf = conf, .numa_node = -1};
	struct o2_error error;

	if (conf == NULL)
		return EXIT_USAGE;
	doctor.findings = json_array();
	if ((conf_nid(conf) != 0 || !conf_is(conf, "interface", "")) &&
	    o2_conf_check(conf, &error) != 0)
		finding(&doctor, "options", VERDICT_FAIL, "%s", error.text);
	if (conf_is(conf, "driver", "shm")) {
		finding(&doctor, "device", VERDICT_OK,
		        "shm needs no device, locked memory or privileged port");
	} else {
		check_fabric(&doctor);
		check_memlock(&doctor);
	}
	check_hugepages(&doctor);
	check_lcores(&doctor);

	if (request->json)
		print_tree(request, json_pack("{sO}", "doctor", doctor.findings));
	else
		print_findings(doctor.findings);
	json_decref(doctor.findings);
	o2_conf_free(conf);
	return doctor.failed ? complain(EXIT_FAILURE, "this host is not ready") : EXIT_SUCCESS;
}
