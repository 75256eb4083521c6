/* SPDX-License-Identifier: BSD-3-Clause */
/* Log types, and the limit on lines. */
#include "log.h"

#include <rte_common.h>

#include "nanotime.h"

#define LINES_PER_WINDOW 10
#define WINDOW (10 * SECOND)

RTE_LOG_REGISTER(log_type_port, o2.port, NOTICE)
RTE_LOG_REGISTER(log_type_connd, o2.connd, NOTICE)
RTE_LOG_REGISTER(log_type_config, o2.config, NOTICE)
RTE_LOG_REGISTER(log_type_lnet, o2.lnet, NOTICE)
RTE_LOG_REGISTER(log_type_shm, o2.shm, NOTICE)
RTE_LOG_REGISTER(log_type_verbs, o2.verbs, NOTICE)
RTE_LOG_REGISTER(log_type_mlx5, o2.mlx5, NOTICE)

bool
log_allowed(struct log_limit *limit, uint64_t now)
{
	if (limit->lines == 0 || now - limit->window_start >= WINDOW)
		*limit = (struct log_limit){.window_start = now};
	if (limit->lines == LINES_PER_WINDOW)
		return false;
	limit->lines++;
	return true;
}
