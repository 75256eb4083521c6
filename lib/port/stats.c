/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's counters, summed over its control step and its queues. */
#include <errno.h>
#include <string.h>

#include "capture/capture.h"
#include "o2_stats.h"
#include "port.h"

static const struct {
	const char *name;
	const char *help;
	size_t offset;
} xstat_table[] = {
#define XSTAT_ROW(name, help) {#name, help, offsetof(struct counters, name)},
	COUNTERS(XSTAT_ROW)
#undef XSTAT_ROW
};

static uint64_t
counter_at(const struct counters *counters, size_t offset)
{
	return atomic_load_explicit((const _Atomic uint64_t *)((const char *)counters + offset),
	                            memory_order_relaxed);
}

static uint64_t
xstat_value(const struct o2_port *port, size_t offset)
{
	uint64_t value = counter_at(connd_counters(port->connd), offset);

	if (offset == offsetof(struct counters, capture_dropped))
		return capture_dropped(port->ni.capture);
	for (uint32_t i = 0; i < port->queue_count; i++)
		value += counter_at(&port->queues[i]->counters, offset);
	return value;
}

unsigned int
o2_xstats_get(const struct o2_port *port, struct o2_xstat *xstats, unsigned int count)
{
	for (unsigned int i = 0; i < count && i < RTE_DIM(xstat_table); i++)
		xstats[i] = (struct o2_xstat){
			.name = xstat_table[i].name,
			.help = xstat_table[i].help,
			.value = xstat_value(port, xstat_table[i].offset),
		};
	return RTE_DIM(xstat_table);
}

int
o2_xstat_get(const struct o2_port *port, const char *name, uint64_t *value)
{
	for (size_t i = 0; i < RTE_DIM(xstat_table); i++) {
		if (strcmp(xstat_table[i].name, name) == 0) {
			*value = xstat_value(port, xstat_table[i].offset);
			return 0;
		}
	}
	return -ENOENT;
}
