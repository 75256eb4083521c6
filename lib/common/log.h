/* SPDX-License-Identifier: BSD-3-Clause */
/* One rte_log type per component ("o2.connd" and so on), and a limit for what peers can provoke. */
#ifndef O2_COMMON_LOG_H
#define O2_COMMON_LOG_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_log.h>

/* Written once, before main(). */
extern int log_type_port, log_type_connd, log_type_config, log_type_lnet, log_type_shm,
	log_type_verbs, log_type_mlx5;

/* O2_LOG(connd, WARNING, "depth is %u", depth) */
#define O2_LOG(component, level, format, ...)                                             \
	rte_log(RTE_LOG_##level, log_type_##component, "o2." #component ": " format "\n", \
	        ##__VA_ARGS__)

struct log_limit {
	uint64_t window_start;
	uint32_t lines;
};

/* Whether one more line may be logged: ten in any ten seconds. Time is in nanoseconds. */
bool log_allowed(struct log_limit *limit, uint64_t now);

#endif /* O2_COMMON_LOG_H */
