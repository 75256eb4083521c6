/* SPDX-License-Identifier: BSD-3-Clause */
/* "doctor": runs the checks and prints what they found. */
#include "doctor.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"
#include "settings.h"

static json_t *
format_text(const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	return text_to_json(text);
}

void
finding(struct doctor *doctor, const char *check, enum outcome outcome, const char *format, ...)
{
	static const char *const words[] = {"ok", "warn", "fail"};
	va_list args;

	va_start(args, format);
	json_array_append_new(doctor->findings,
	                      json_pack("{ss ss so}", "check", check, "status", words[outcome],
	                                "finding", format_text(format, args)));
	va_end(args);
	doctor->failed |= outcome == OUTCOME_FAIL;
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
		printf("%-5s %-10s %s\n", string_at(one, "status"), string_at(one, "check"),
		       string_at(one, "finding"));
		if (*string_at(one, "remedy") != '\0')
			printf("%16s $ %s\n", "", string_at(one, "remedy"));
	}
}

/* Checks the device of each NI. The other checks go by the first NI's NUMA node. */
static void
check_nis(struct doctor *doctor)
{
	unsigned int count = RTE_MAX(o2_conf_ni_count(doctor->conf), 1U);
	struct doctor first = *doctor;

	for (unsigned int i = 0; i < count; i++) {
		doctor->nid = o2_conf_nid(doctor->conf, i);
		doctor->addr = 0;
		doctor->device = (struct host_device){0};
		doctor->numa_node = -1;
		if (count > 1 && doctor->nid != 0)
			finding(doctor, "nid", OUTCOME_OK, "%s", text_nid(doctor->nid).s);
		check_fabric(doctor);
		if (i == 0)
			first = *doctor;
	}
	doctor->device = first.device;
	doctor->numa_node = first.numa_node;
}

static int
conclude(const struct doctor *doctor)
{
	if (doctor->failed && doctor->falls_back)
		return complain(EXIT_FAILED,
		                "this host cannot use RDMA as asked; a node would start "
		                "on shm, and reach no other host");
	return doctor->failed ? complain(EXIT_FAILED, "this host is not ready") : EXIT_OK;
}

int
command_doctor(const struct options *options)
{
	struct o2_conf *conf =
		conf_build(options, options->files.paths, options->files.count, NULL);
	struct doctor doctor = {.conf = conf, .numa_node = -1};
	struct o2_error error;
	bool failed_for_rdma;

	if (conf == NULL)
		return EXIT_USAGE;
	doctor.findings = json_array();
	if (o2_conf_ni_count(conf) > 0 && o2_conf_check(conf, &error) != 0)
		finding(&doctor, "options", OUTCOME_FAIL, "%s", error.text);
	if (conf_is(conf, "driver", "shm"))
		finding(&doctor, "device", OUTCOME_OK,
		        "shm needs no device, locked memory or privileged port");
	else
		check_nis(&doctor);
	if (!conf_is(conf, "driver", "shm") && (!doctor.falls_back || doctor.failed))
		check_memlock(&doctor);
	failed_for_rdma = doctor.failed;
	doctor.failed = false;
	check_hugepages(&doctor);
	check_lcores(&doctor);
	/* After one of these two fails, a node does not start on shm either. */
	doctor.falls_back &= !doctor.failed;
	doctor.failed |= failed_for_rdma;

	if (options->json)
		print_tree(options, json_pack("{sO}", "doctor", doctor.findings));
	else
		print_findings(doctor.findings);
	json_decref(doctor.findings);
	o2_conf_free(conf);
	return conclude(&doctor);
}
