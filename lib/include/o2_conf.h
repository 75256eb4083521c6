/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Configuration: the options of a node and its ports, by name.
 *
 * A configuration (struct o2_conf) holds a value for every option; o2_option_at() lists them. An
 * application uses it in this order:
 *
 * 1. o2_conf_create() gives the defaults.
 * 2. o2_conf_load() applies files, and o2_conf_set() single options. The later call wins.
 * 3. o2_conf_check() finds contradictions. It is optional, since o2_port_open() calls it.
 * 4. o2_eal_init() and o2_port_open() read the configuration. A port keeps its own copy.
 * 5. o2_conf_free() frees it.
 *
 * A configuration describes one node, which has one or more NIs: interfaces with one NID each. The
 * option "nid" names them, or else "interface" does, or else a file. A file that lists several
 * means its first, unless "multi_rail" is on. Each NI has the tunables that the file gives its
 * network, whether the NID is set before or after the file is loaded. A configuration shows the
 * first NI's tunables, and o2_conf_for_ni() gives another's.
 *
 * Any thread may make these calls. While one thread changes a configuration, no other may use it.
 * Every @p error may be NULL; otherwise a call that fails describes the cause in it.
 */
#ifndef O2_CONF_H
#define O2_CONF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "o2_error.h"
#include "o2_nid.h"

#ifdef __cplusplus
extern "C" {
#endif

#define O2_MAX_NIS 32 /**< The most NIs that a configuration may name. */

struct o2_conf;

/**
 * Make a configuration that holds the defaults.
 *
 * @return The configuration, which the caller frees with o2_conf_free(); NULL without memory.
 */
struct o2_conf *o2_conf_create(void);

/**
 * Copy a configuration. The copy shares nothing with the original.
 *
 * @return The copy, which the caller frees with o2_conf_free(); NULL without memory.
 */
struct o2_conf *o2_conf_copy(const struct o2_conf *conf);

/** Free a configuration. Ports opened from it keep their own copy. NULL is allowed. */
void o2_conf_free(struct o2_conf *conf);

/**
 * Set one option from text. On failure the configuration is unchanged. A host name in place of a
 * NID's address is looked up now, which may block.
 *
 * @param conf The configuration.
 * @param name The option's name.
 * @param value Its value, as it would be written in a file.
 * @param[out] error The cause of a failure.
 * @return 0; -ENOENT for an unknown name; -EINVAL or -ERANGE for a bad value, or for a fault in
 *         the part of a loaded file that the new value brings into use; -ENOMEM.
 */
int o2_conf_set(struct o2_conf *conf, const char *name, const char *value, struct o2_error *error);

/**
 * Write any option's value as text that o2_conf_set() accepts.
 *
 * @param conf The configuration.
 * @param name The option's name.
 * @param[out] value Receives the text, cut to fit. May be NULL if @p size is 0.
 * @param size The size of @p value.
 * @return The text's whole length, as snprintf() does, or -ENOENT for an unknown name.
 */
int o2_conf_get(const struct o2_conf *conf, const char *name, char *value, size_t size);

/**
 * Read an option whose value is a number, such as "peer_credits".
 *
 * @return 0; -ENOENT for an unknown name; -EINVAL for an option of another type. A failure leaves
 *         @p value alone.
 */
int o2_conf_get_number(const struct o2_conf *conf, const char *name, int64_t *value);

/**
 * Read an option whose value is on or off, such as "packing".
 *
 * @return As o2_conf_get_number().
 */
int o2_conf_get_switch(const struct o2_conf *conf, const char *name, bool *value);

/**
 * Read an option whose value is a word, a list or other text, such as "driver".
 *
 * @return The text, which is "" if the option is unset, and is valid until @p conf changes; NULL
 *         for an unknown name or an option of another type.
 */
const char *o2_conf_get_text(const struct o2_conf *conf, const char *name);

/** How many NIs the node has. It is 0 until a NID, an interface or a file names one. */
unsigned int o2_conf_ni_count(const struct o2_conf *conf);

/**
 * The NID of one of the node's NIs. Index 0 gives the primary NID.
 *
 * @return The NID; 0 past the last NI, or if this host lacks the interface that should give it.
 */
o2_nid_t o2_conf_nid(const struct o2_conf *conf, unsigned int index);

/**
 * Copy a configuration for one of its NIs. o2_port_open() opens that NI from the copy, whose
 * tunables are those of that NI's network. The copy still lists all the node's NIs and routes. For
 * any NI but the first, a dot and the index are added to the name of the "pcap" file.
 *
 * @return The copy, which the caller frees with o2_conf_free(); NULL past the last NI, or without
 *         memory.
 */
struct o2_conf *o2_conf_for_ni(const struct o2_conf *conf, unsigned int index);

/**
 * The gateway that the option "routes" prefers for a network: the one with the lowest priority,
 * and then with the fewest hops. It says nothing of whether that gateway is up.
 *
 * @return The gateway's NID, or 0 if no route leads to @p net.
 */
o2_nid_t o2_conf_gateway(const struct o2_conf *conf, uint32_t net);

/**
 * Apply a file. On failure the configuration is unchanged. The content shows which kind it is:
 * - YAML with o2pmd's options, or with the sections that lnetctl reads and writes, or both;
 * - a modprobe.d file with options for the modules lnet and ko2iblnd;
 * - a list of routes, such as lnet_routes.conf.
 *
 * Settings that o2pmd does not use are named in the log by o2_conf_check().
 *
 * @return 0; -EINVAL, -ERANGE or -EFBIG for bad content; or the error from reading the file.
 */
int o2_conf_load(struct o2_conf *conf, const char *path, struct o2_error *error);

/**
 * Check the options against each other, as o2_port_open() will. The first check after a load also
 * logs which of the file's settings go unused, and any doubt about the choice of NIs.
 *
 * @return 0, -EINVAL or -ENOMEM.
 */
int o2_conf_check(const struct o2_conf *conf, struct o2_error *error);

/** One row of the options table. The library owns it, and may add members at the end. */
struct o2_option {
	const char *name;
	const char *values; /**< What it accepts, such as "1..255" or "on|off". */
	const char *preset; /**< The default, as text. */
	const char *help;   /**< Its meaning, in a sentence or two. */
};

/** The option at @p index, or NULL past the last. */
const struct o2_option *o2_option_at(unsigned int index);

/**
 * Chooses a peer's home queue, which is the queue that owns its connections. It is called on any
 * thread, and must give the same answer for the same NID as long as the port is open. The answer
 * is taken modulo the number of queues.
 */
typedef uint32_t o2_home_fn(o2_nid_t nid, void *arg);

/**
 * Choose home queues with @p home; NULL restores the default, the NID's address. @p arg must stay
 * valid as long as any port opened from @p conf.
 */
void o2_conf_set_home(struct o2_conf *conf, o2_home_fn *home, void *arg);

#ifdef __cplusplus
}
#endif

#endif /* O2_CONF_H */
