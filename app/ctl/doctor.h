/* SPDX-License-Identifier: BSD-3-Clause */
/* "doctor", and its checks. */
#ifndef O2CTL_DOCTOR_H
#define O2CTL_DOCTOR_H

#include <o2_conf.h>

#include "host.h"
#include "output.h"

enum outcome {
	OUTCOME_OK,
	OUTCOME_WARN, /* a node works, but could be faster, or may not scale */
	OUTCOME_FAIL,
};

struct doctor {
	const struct o2_conf *conf;
	json_t *findings;
	bool failed;
	bool falls_back; /* the driver is auto, and would choose shm for want of a device */

	o2_nid_t nid; /* the NI that check_fabric() is to check; 0: any */

	/* What the checks of the fabric found, for the others. */
	uint32_t addr;             /* 0: none that has a device */
	struct host_device device; /* name is "": none */
	int numa_node;             /* -1: unknown */
};

/* Runs the checks, and returns the exit status. */
int command_doctor(const struct options *options);

/* Records the result of one check. */
void finding(struct doctor *doctor, const char *check, enum outcome outcome, const char *format,
             ...) __attribute__((format(printf, 4, 5)));

/* The command that mends the latest finding. */
void remedy(struct doctor *doctor, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Device, link, GID, MTU and service port. */
void check_fabric(struct doctor *doctor);

void check_memlock(struct doctor *doctor);
void check_hugepages(struct doctor *doctor);
void check_lcores(struct doctor *doctor);

#endif /* O2CTL_DOCTOR_H */
