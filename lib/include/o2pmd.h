/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * o2pmd: LNet messaging over RDMA from userspace. This header includes the whole port API.
 *
 * Calls that can fail return a negative errno value. A pointer may be NULL only where that is said.
 * Text, configurations and other structs that a call takes as const are copied if it needs them
 * later. Each call says which threads may make it:
 * - "Any thread": at any time, concurrently with everything but o2_port_close().
 * - "Queue's thread": the one thread that drives that queue at the moment.
 * - "Control thread": the one thread that drives the port's control step at the moment.
 *
 * A few structs share a name with the call that gives them, as "struct stat" does. So C++ too must
 * write "struct o2_port_info".
 */
#ifndef O2PMD_H
#define O2PMD_H

#include "o2_conf.h"
#include "o2_eal.h"
#include "o2_error.h"
#include "o2_hosts.h"
#include "o2_loop.h"
#include "o2_mem.h"
#include "o2_nid.h"
#include "o2_peer.h"
#include "o2_port.h"
#include "o2_rx.h"
#include "o2_stats.h"
#include "o2_tx.h"
#include "o2_version.h"

#endif /* O2PMD_H */
