/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Logging. Each component has its own rte_log type, such as "o2.connd". Lines that a peer can cause
 * go through a struct log_limit, so that no peer can flood the log.
 */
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

/* Counts the lines logged since window_start. Start it zeroed. */
struct log_limit {
	uint64_t window_start;
	uint32_t lines;
};

/* Whether one more line may be logged: ten in each ten-second window. `now` is in nanoseconds. */
bool log_allowed(struct log_limit *limit, uint64_t now);

#endif /* O2_COMMON_LOG_H */
