/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Start DPDK's Environment Abstraction Layer (EAL), with defaults that work on this host.
 *
 * EAL must be running before a port is opened. An application that starts it with rte_eal_init()
 * needs nothing from this header.
 */
#ifndef O2_EAL_H
#define O2_EAL_H

#include "o2_error.h"

#ifdef __cplusplus
extern "C" {
#endif

struct o2_conf;

/**
 * Call rte_eal_init(), adding a default for each thing that the arguments leave open: no PCI
 * probing, no shared configuration, bounded memory, the CPUs of the affinity mask, and hugepages
 * if there are any. It prints those defaults on standard error, and sends DPDK's log there.
 *
 * Call it once per process, on the main thread, before other threads use the environment. If this
 * user cannot write to EAL's runtime directory, the telemetry socket goes under /tmp/o2pmd-UID.
 *
 * On kernels that do not need libibverbs' fork safety, this call keeps DPDK's drivers from turning
 * it on, and so a later ibv_fork_init() fails.
 *
 * A recent DPDK ends the process itself after an unknown option. This call then cannot return
 * -EINVAL; it prints the same message, and makes the exit status 2.
 *
 * @param argc The number of arguments. May be 0.
 * @param argv The program's name, then EAL's options, which end at "--". May be NULL if argc is 0.
 * @param conf Supplies lcores and memory where the arguments do not. May be NULL.
 * @param[out] error The cause of a failure. May be NULL.
 * @return The number of arguments used, N: as after rte_eal_init(), argv[N] is then the program's
 *   name, and its own arguments follow. Or -EINVAL for a bad option; -ENOMEM; -EMFILE or -ENFILE if
 *   too few file descriptors are left; -EALREADY; or another negative errno value from EAL.
 */
int o2_eal_init(int argc, char **argv, const struct o2_conf *conf, struct o2_error *error);

#ifdef __cplusplus
}
#endif

#endif /* O2_EAL_H */
