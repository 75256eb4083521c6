/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Host names, and the host lists that job launchers use, as NIDs.
 *
 * A host's name stands for its one IPv4 address, which the system's resolver gives. That must be
 * the address of its RDMA interface, so most sites need a name such as cn01-ib. A call that meets
 * a name may block while the resolver works. Every call is safe on any thread.
 */
#ifndef O2_HOSTS_H
#define O2_HOSTS_H

#include <stdint.h>

#include "o2_error.h"
#include "o2_nid.h"

#ifdef __cplusplus
extern "C" {
#endif

#define O2_MAX_HOSTS 262144 /**< The most hosts in one list, or in one range of names. */

/**
 * Parse a list as o2_nid_list_parse() does, and also take names in place of addresses:
 * "oss1-ib@o2ib cn[01-04]@o2ib1".
 *
 * @param text The list.
 * @param[out] list The caller frees it with o2_nid_list_free().
 * @param[out] error The cause of a failure. May be NULL.
 * @return 0; -EINVAL for bad text, or a name without exactly one IPv4 address; -ERANGE; -ENOMEM.
 */
int o2_nid_list_resolve(const char *text, struct o2_nid_list **list, struct o2_error *error);

/** One host of a list. The list owns it. Later releases may add members at the end. */
struct o2_host {
	o2_nid_t nid;
	const char *name; /**< As the list wrote it; for a host given by address, that address. */
};

/** Hosts in the order written. A list never changes once parsed. */
struct o2_hosts;

/**
 * Parse a host list. Its items are separated by commas or white space, and each is one of:
 * - a NID or a range of NIDs, with an address or a name before the "@";
 * - an address or a name, or a range of them such as Slurm's "cn[01-04,07]", which is on @p net.
 *
 * The counts of Open MPI ("cn01 slots=16") and MPICH ("cn01:16") are skipped, and a host without
 * an "@" counts once however often it comes. MPICH's "ifhn=NAME" gives the host's address.
 *
 * @param text The list.
 * @param net The network of items without one, as from o2_net_parse(); 0 means o2ib.
 * @param[out] hosts The caller frees it with o2_hosts_free(). It holds at least one host.
 * @param[out] error The cause of a failure. May be NULL.
 * @return 0; -EINVAL for bad text, no host, or a name without exactly one IPv4 address; -ERANGE
 *         for more than O2_MAX_HOSTS; -ENOMEM.
 */
int o2_hosts_parse(const char *text, uint32_t net, struct o2_hosts **hosts, struct o2_error *error);

/**
 * Read a host list from a file, in which "#" starts a comment. A fault is reported with its line.
 *
 * @return As o2_hosts_parse(); -EFBIG; or the error from reading the file.
 */
int o2_hosts_load(const char *path, uint32_t net, struct o2_hosts **hosts, struct o2_error *error);

/** Free a list. NULL is allowed. */
void o2_hosts_free(struct o2_hosts *hosts);

/** How many hosts the list has. */
uint32_t o2_hosts_count(const struct o2_hosts *hosts);

/** The host at @p index, or NULL past the last. */
const struct o2_host *o2_hosts_at(const struct o2_hosts *hosts, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif /* O2_HOSTS_H */
