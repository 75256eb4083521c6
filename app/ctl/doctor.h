/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks of "doctor". */
#ifndef O2CTL_DOCTOR_H
#define O2CTL_DOCTOR_H

#include "ctl.h"
#include "host.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARN, /* it works, but could be faster or may not scale */
	VERDICT_FAIL,
};

struct doctor {
	const struct o2_conf *conf;
	json_t *findings;
	bool failed;

	/* What the checks of the fabric found, for the others. */
	uint32_t addr;             /* 0: none that has a device */
	struct host_device device; /* name is "": none */
	int numa_node;             /* -1: unknown */
};

void finding(struct doctor *doctor, const char *check, enum verdict verdict, const char *format,
             ...) __attribute__((format(printf, 4, 5)));

/* The command that mends the latest finding. */
void remedy(struct doctor *doctor, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Device, link, GID, MTU and service port. */
void check_fabric(struct doctor *doctor);

void check_memlock(struct doctor *doctor);
void check_hugepages(struct doctor *doctor);
void check_lcores(struct doctor *doctor);

#endif /* O2CTL_DOCTOR_H */
