/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Start DPDK with defaults that work on this host. Optional: rte_eal_init() does too. */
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
 * if there are any. It prints those defaults on standard error, and sends DPDK's log there. Once
 * per process, on the main thread. On kernels that do not need libibverbs' fork safety, a later
 * ibv_fork_init() fails: this keeps DPDK's drivers from turning it on.
 *
 * @param argc, argv The program's name, then EAL options, which end at "--". May be 0 and NULL.
 * @param conf Supplies lcores and memory where the arguments do not. May be NULL.
 * @return The number of arguments used, N: as after rte_eal_init(), argv[N] is then the program's
 *   name, and its own arguments follow. Or -EINVAL for a bad option; -ENOMEM; -EALREADY; or
 *   another negative errno value from EAL.
 */
int o2_eal_init(int argc, char **argv, const struct o2_conf *conf, struct o2_error *error);

#ifdef __cplusplus
}
#endif

#endif /* O2_EAL_H */
