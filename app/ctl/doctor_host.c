/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the memlock limit, hugepages and the placement of lcores. */
#include "doctor.h"

#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "settings.h"

/* When memory_mb does not say: what a node with a few peers takes, and what many take. */
#define LEAST_MB 64
#define AMPLE_MB 1024

static bool
may_lock_anything(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

static unsigned long
memory_mb(const struct doctor *doctor, unsigned long otherwise)
{
	long configured = conf_number(doctor->conf, "memory_mb");

	return configured != 0 ? (unsigned long)configured : otherwise;
}

void
check_memlock(struct doctor *doctor)
{
	struct rlimit limit = {0};
	unsigned long mb;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || may_lock_anything()) {
		finding(doctor, "memlock", OUTCOME_OK, "unlimited");
		return;
	}
	mb = limit.rlim_cur >> 20;
	if (mb >= memory_mb(doctor, AMPLE_MB)) {
		finding(doctor, "memlock", OUTCOME_OK, "%lu MiB", mb);
		return;
	}
	finding(doctor, "memlock", mb < LEAST_MB ? OUTCOME_FAIL : OUTCOME_WARN,
	        "%lu MiB, where a node may register %lu; each connection takes %ld KiB", mb,
	        memory_mb(doctor, AMPLE_MB), conf_number(doctor->conf, "peer_credits") * 8 + 8);
	if (limit.rlim_max == RLIM_INFINITY)
		remedy(doctor, "ulimit -l unlimited");
	else
		remedy(doctor,
		       "sudo prlimit --memlock=unlimited --pid $$   # for good: o2pmd-setup "
		       "--memlock USER");
}

static unsigned long
count_pages(const char *directory, unsigned long page_kb, const char *file)
{
	char text[32];

	return strtoul(
		host_read(text, sizeof(text), "%s/hugepages-%lukB/%s", directory, page_kb, file),
		NULL, 10);
}

void
check_hugepages(struct doctor *doctor)
{
	static const unsigned long page_kb[] = {2048, 32768, 524288, 1048576};
	char directory[64] = "/sys/kernel/mm/hugepages", where[40] = "";
	unsigned long free_mb = 0;

	if (conf_is(doctor->conf, "hugepages", "off")) {
		finding(doctor, "hugepages", OUTCOME_OK, "none are needed, as the option is off");
		return;
	}
	if (doctor->numa_node >= 0) {
		snprintf(directory, sizeof(directory), "/sys/devices/system/node/node%d/hugepages",
		         doctor->numa_node);
		snprintf(where, sizeof(where), " on the device's NUMA node %d", doctor->numa_node);
	}
	for (size_t i = 0; i < RTE_DIM(page_kb); i++)
		free_mb +=
			count_pages(directory, page_kb[i], "free_hugepages") * (page_kb[i] >> 10);
	if (free_mb >= memory_mb(doctor, LEAST_MB)) {
		finding(doctor, "hugepages", OUTCOME_OK, "%lu MiB are free%s", free_mb, where);
		return;
	}
	if (conf_is(doctor->conf, "hugepages", "on"))
		finding(doctor, "hugepages", OUTCOME_FAIL, "%lu MiB are free%s, and %lu are needed",
		        free_mb, where, memory_mb(doctor, LEAST_MB));
	else
		finding(doctor, "hugepages", OUTCOME_WARN,
		        "%lu MiB are free%s, so plain pages will be used", free_mb, where);
	remedy(doctor, "echo %lu | sudo tee %s/hugepages-2048kB/nr_hugepages",
	       count_pages(directory, 2048, "nr_hugepages") +
	               (memory_mb(doctor, AMPLE_MB) - free_mb + 1) / 2,
	       directory);
}

/* Adds a list such as "0,2-5", which the library or the kernel wrote. */
static void
add_cpus(cpu_set_t *cpus, const char *list)
{
	for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		for (long cpu = first; cpu <= last; cpu++)
			CPU_SET(cpu, cpus);
	}
}

/* The first of cpus that the kernel's list lacks, or -1. An empty list says nothing. */
static int
first_outside(const cpu_set_t *cpus, char *list)
{
	cpu_set_t listed;

	CPU_ZERO(&listed);
	add_cpus(&listed, list);
	for (int cpu = 0; *list != '\0' && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus) && !CPU_ISSET(cpu, &listed))
			return cpu;
	return -1;
}

void
check_lcores(struct doctor *doctor)
{
	char online[1024], near[1024];
	cpu_set_t named, polling;
	long queues = conf_number(doctor->conf, "queues");
	int cpu;

	host_read(online, sizeof(online), "/sys/devices/system/cpu/online");
	host_read(near, sizeof(near), "/sys/devices/system/node/node%d/cpulist", doctor->numa_node);
	CPU_ZERO(&polling);
	add_cpus(&polling, o2_conf_get_text(doctor->conf, conf_is(doctor->conf, "data_lcores", "")
	                                                          ? "lcores"
	                                                          : "data_lcores"));
	named = polling;
	add_cpus(&named, o2_conf_get_text(doctor->conf, "lcores"));
	if (conf_number(doctor->conf, "control_lcore") >= 0)
		CPU_SET(conf_number(doctor->conf, "control_lcore"), &named);
	if (CPU_COUNT(&polling) == 0)
		sched_getaffinity(0, sizeof(polling), &polling);

	if ((cpu = first_outside(&named, online)) >= 0) {
		finding(doctor, "lcores", OUTCOME_FAIL, "CPU %d is not online; these are: %s", cpu,
		        online);
		remedy(doctor,
		       "o2-testpmd -- --set lcores=%s --set data_lcores= --set control_lcore=-1",
		       *near != '\0' ? near : online);
	} else if ((cpu = first_outside(&polling, near)) >= 0) {
		finding(doctor, "lcores", OUTCOME_WARN,
		        "CPU %d may poll, and is not on %s's NUMA node %d", cpu,
		        doctor->device.name, doctor->numa_node);
		remedy(doctor, "o2-testpmd -- --set lcores=%s --set data_lcores=", near);
	} else if (CPU_COUNT(&polling) < queues) {
		finding(doctor, "lcores", OUTCOME_WARN, "%ld queues would share %d CPU(s)", queues,
		        CPU_COUNT(&polling));
		remedy(doctor, "o2-testpmd -- --set queues=%d", CPU_COUNT(&polling));
	} else {
		finding(doctor, "lcores", OUTCOME_OK, "%d CPU(s) for %ld queue(s)%s",
		        CPU_COUNT(&polling), queues,
		        *near != '\0' ? ", on the device's NUMA node" : "");
	}
}
