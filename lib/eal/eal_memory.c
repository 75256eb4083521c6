/* SPDX-License-Identifier: BSD-3-Clause */
/* EAL's memory: hugepages if enough are free, else plain pages, and never without a bound. */
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_common.h>

#include "common/errors.h"
#include "config/conf.h"
#include "eal.h"

#define LEAST_MB 8       /* EAL's own tables and the smallest port. */
#define LEAST_HUGE_MB 64 /* With fewer free, a port's first connections could use them up. */
#define PLAIN_MB 512     /* Touched only as it is used. */
#define HUGE_LIMIT_MB 4096

static uint64_t
read_number(const char *path)
{
	char text[32] = "";
	FILE *file = fopen(path, "re");

	if (file == NULL)
		return 0;

	bool valid = fgets(text, sizeof(text), file) != NULL;

	fclose(file);
	return valid ? strtoull(text, NULL, 10) : 0;
}

static uint64_t
free_hugepage_mb(void)
{
	uint64_t kb = 0;
	glob_t found;

	if (glob("/sys/kernel/mm/hugepages/hugepages-*kB/free_hugepages", 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];

		kb += read_number(path) * strtoull(strrchr(path, '-') + 1, NULL, 10);
	}
	globfree(&found);
	return kb >> 10;
}

/* The most MiB that plain pages could give: the host's memory, or the address space's limit. */
static uint64_t
plain_mb(void)
{
	uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	struct rlimit limit;

	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < bytes)
		bytes = limit.rlim_cur;
	return bytes >> 20;
}

/* The total of -m or --socket-mem, or 0 if neither is given. */
static int
requested_mb(const struct eal_args *args, uint64_t *total, struct o2_error *error)
{
	bool by_socket = !eal_args_has(args, "-m");
	const char *option = by_socket ? "--socket-mem" : "-m";
	const char *value = eal_args_value(args, option);
	char *end;

	*total = 0;
	if (value == NULL)
		return 0;
	for (const char *next = value;; next = end + 1) {
		uint64_t mb = strtoull(next, &end, 10);

		if (!isdigit((unsigned char)*next) || mb > INT32_MAX ||
		    (*end != '\0' && !(by_socket && *end == ',')))
			return error_set(error, -EINVAL, "EAL option %s takes MiB, not '%s'",
			                 option, value);
		*total += mb;
		if (*end == '\0')
			break;
	}
	if (*total < LEAST_MB)
		return error_set(error, -ENOMEM,
		                 "too little memory: %s %s, where the least is %d MiB; try -m %d",
		                 option, value, LEAST_MB, PLAIN_MB);
	return 0;
}

static void
use_hugepages(struct eal_args *args, uint64_t wanted)
{
	/* --in-memory needs neither root nor a mounted hugetlbfs, but excludes these. */
	if (!eal_args_has(args, "--in-memory", "--huge-dir", "--huge-unlink", "--legacy-mem",
	                  "--proc-type"))
		eal_args_add(args, "--in-memory");
	if (wanted != 0 || eal_args_has(args, "--socket-limit"))
		return;
	if (eal_args_has(args, "--legacy-mem")) {
		eal_args_add(args, "-m%" PRIu64, RTE_MIN(free_hugepage_mb(), (uint64_t)PLAIN_MB));
		return;
	}

	/* Pages are taken as they are needed, so processes that start together each get some. */
	char limits[RTE_MAX_NUMA_NODES * sizeof("," RTE_STR(HUGE_LIMIT_MB))];
	int length = sprintf(limits, "%d", HUGE_LIMIT_MB);

	for (int node = 1; node < RTE_MAX_NUMA_NODES; node++) {
		char path[64];

		snprintf(path, sizeof(path), "/sys/devices/system/node/node%d", node);
		if (access(path, F_OK) != 0)
			break;
		length += sprintf(limits + length, ",%d", HUGE_LIMIT_MB);
	}
	eal_args_add(args, "--socket-limit=%s", limits);
}

static int
use_plain_pages(struct eal_args *args, uint64_t wanted, struct o2_error *error)
{
	uint64_t available = plain_mb();

	if (wanted > available)
		return error_set(error, -ENOMEM,
		                 "too little memory: %" PRIu64
		                 " MiB is asked for, and this process "
		                 "can have %" PRIu64 "; lower -m",
		                 wanted, available);

	/* EAL refuses these without hugepages. The defaults below say the same for plain pages. */
	eal_args_remove(args, "--in-memory", false);
	eal_args_remove(args, "--socket-mem", true);
	if (!eal_args_has(args, "--no-huge"))
		eal_args_add(args, "--no-huge");
	if (wanted == 0)
		wanted = RTE_MIN(available / 2, (uint64_t)PLAIN_MB);
	if (!eal_args_has(args, "-m"))
		eal_args_add(args, "-m%" PRIu64, wanted);
	return 0;
}

int
eal_memory_defaults(struct eal_args *args, const struct o2_conf *conf, struct o2_error *error)
{
	const char *hugepages = conf != NULL ? conf->hugepages : "auto";
	uint64_t wanted;

	if (conf != NULL && conf->memory_mb != 0 && !eal_args_has(args, "-m", "--socket-mem"))
		eal_args_add(args, "-m%" PRIu32, conf->memory_mb);

	int ret = requested_mb(args, &wanted, error);
	bool insisted = eal_args_has(args, "--huge-dir", "--huge-unlink", "--huge-worker-stack",
	                             "--single-file-segments", "--socket-limit", "--legacy-mem",
	                             "--match-allocations");

	if (ret < 0)
		return ret;
	if (eal_args_has(args, "--no-huge") || (!insisted && strcmp(hugepages, "off") == 0))
		return use_plain_pages(args, wanted, error);
	insisted |= strcmp(hugepages, "on") == 0;

	uint64_t free_mb = free_hugepage_mb();
	uint64_t needed = wanted != 0 ? wanted : insisted ? LEAST_MB : LEAST_HUGE_MB;

	if (free_mb >= needed) {
		use_hugepages(args, wanted);
		return 0;
	}
	if (!insisted)
		return use_plain_pages(args, wanted, error);
	return error_set(error, -ENOMEM,
	                 "too little memory: the options call for %" PRIu64
	                 " MiB of hugepages, and "
	                 "%" PRIu64 " MiB are free; raise vm.nr_hugepages, or do without hugepages",
	                 needed, free_mb);
}
