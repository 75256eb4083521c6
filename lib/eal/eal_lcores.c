/* SPDX-License-Identifier: BSD-3-Clause */
/* EAL's lcores: those that the configuration names, or as many as the queues need. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>

#include <rte_common.h>

#include "common/errors.h"
#include "config/conf.h"
#include "config/syntax.h"
#include "eal.h"

#define MAP_SIZE (CPU_SETSIZE * 8)

/* Writes a set of CPUs as EAL reads it, such as "0-3,8". The text has room for MAP_SIZE bytes. */
static void
format_cpus(const cpu_set_t *cpus, char *text)
{
	const char *separator = "";

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, cpus))
			continue;

		int first = cpu;

		while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
			cpu++;
		text += sprintf(text, "%s%d", separator, first);
		if (cpu > first)
			text += sprintf(text, "-%d", cpu);
		separator = ",";
	}
}

/*
 * EAL would pin the main lcore of every process to the mask's first CPU. Ours float over the
 * mask, so that the scheduler keeps processes apart.
 */
static void
float_lcores(struct eal_args *args, const cpu_set_t *allowed, uint32_t queues)
{
	char cpus[MAP_SIZE] = "";

	format_cpus(allowed, cpus);
	if (queues == 1)
		eal_args_add(args, "--lcores=0@(%s)", cpus);
	else /* One more, for the control step. */
		eal_args_add(args, "--lcores=(0-%u)@(%s)", RTE_MIN(queues, RTE_MAX_LCORE - 1U),
		             cpus);
}

/*
 * Gives each queue a CPU of its own, for as long as there are CPUs. The control step runs on the
 * remaining CPUs, or shares all of them if none remains.
 */
static void
pin_lcores(struct eal_args *args, const struct o2_conf *conf, const cpu_set_t *all,
           const cpu_set_t *data)
{
	uint32_t queues = RTE_MIN(conf->queues + conf->clients, RTE_MAX_LCORE - 1U), lcore = 0;
	bool data_named = CPU_COUNT(data) > 0;
	char map[MAP_SIZE] = "", control[MAP_SIZE] = "";
	cpu_set_t rest = *all;
	int length = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE && lcore < queues; cpu++) {
		bool reserved = cpu == conf->control_lcore && CPU_COUNT(all) > 1;

		if (data_named ? CPU_ISSET(cpu, data) : CPU_ISSET(cpu, all) && !reserved) {
			length +=
				sprintf(map + length, "%s%u@%d", lcore > 0 ? "," : "", lcore, cpu);
			CPU_CLR(cpu, &rest);
			lcore++;
		}
	}
	if (conf->control_lcore >= 0)
		sprintf(control, "%d", conf->control_lcore);
	else if (CPU_COUNT(&rest) > 0 || lcore > 1)
		format_cpus(CPU_COUNT(&rest) > 0 ? &rest : all, control);
	if (control[0] == '\0')
		eal_args_add(args, "--lcores=%s", map);
	else
		eal_args_add(args, "--lcores=%s,%u@(%s)", map, lcore, control);
}

/*
 * EAL panics if it cannot move a thread to its CPU. A CPU outside the affinity mask may still be
 * usable, so this asks the kernel by trying to move there.
 */
static int
check_usable(const cpu_set_t *wanted, const cpu_set_t *allowed, struct o2_error *error)
{
	cpu_set_t granted;

	CPU_ZERO(&granted);
	if (sched_setaffinity(0, sizeof(*wanted), wanted) == 0) {
		sched_getaffinity(0, sizeof(granted), &granted);
		sched_setaffinity(0, sizeof(*allowed), allowed);
	}
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, wanted) && !CPU_ISSET(cpu, &granted))
			return error_set(
				error, -EINVAL,
				"the lcore options name CPU %d, which this process cannot use",
				cpu);
	return 0;
}

static int
configured_lcores(struct eal_args *args, const struct o2_conf *conf, const cpu_set_t *allowed,
                  struct o2_error *error)
{
	cpu_set_t all, data = {0}, wanted;
	int ret = cpu_list_parse(conf->lcores, &all, error);

	if (ret == 0)
		ret = cpu_list_parse(conf->data_lcores, &data, error);
	if (ret < 0)
		return ret;
	if (CPU_COUNT(&all) == 0)
		all = *allowed;
	CPU_OR(&wanted, &all, &data);
	if (conf->control_lcore >= 0)
		CPU_SET(conf->control_lcore, &wanted);
	ret = check_usable(&wanted, allowed, error);
	if (ret == 0)
		pin_lcores(args, conf, &all, &data);
	return ret;
}

int
eal_lcore_defaults(struct eal_args *args, const struct o2_conf *conf, struct o2_error *error)
{
	cpu_set_t allowed;

	if (eal_args_has(args, "-l", "-c", "--lcores", "--main-lcore", "-s", "-S") ||
	    sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return 0;
	if (conf != NULL &&
	    (conf->lcores[0] != '\0' || conf->data_lcores[0] != '\0' || conf->control_lcore >= 0))
		return configured_lcores(args, conf, &allowed, error);
	float_lcores(args, &allowed, conf != NULL ? conf->queues + conf->clients : 1);
	return 0;
}
