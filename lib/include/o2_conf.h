/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * A port's options, by name. Any thread may make these calls. While one changes a configuration,
 * no other may use it.
 */
#ifndef O2_CONF_H
#define O2_CONF_H

#include <stddef.h>
#include <stdint.h>

#include "o2_error.h"
#include "o2_nid.h"

#ifdef __cplusplus
extern "C" {
#endif

struct o2_conf;

/**
 * Make a configuration that holds the defaults.
 *
 * @return The configuration, which the caller frees with o2_conf_free(); NULL without memory.
 */
struct o2_conf *o2_conf_create(void);

/** Free a configuration. Ports opened from it keep their own copy. NULL is allowed. */
void o2_conf_free(struct o2_conf *conf);

/**
 * Set one option from text. On failure the configuration is unchanged.
 *
 * @return 0; -ENOENT for an unknown name; -EINVAL or -ERANGE for a bad value; -ENOMEM.
 */
int o2_conf_set(struct o2_conf *conf, const char *name, const char *value, struct o2_error *error);

/**
 * Write an option's value as text that o2_conf_set() accepts. @p value may be NULL if @p size is 0.
 *
 * @return The text's whole length, as snprintf() does, or -ENOENT.
 */
int o2_conf_get(const struct o2_conf *conf, const char *name, char *value, size_t size);

/**
 * Apply a YAML file: o2pmd's own, or the output of "lnetctl export" or "lnetctl net show".
 * On failure the configuration is unchanged.
 *
 * @return 0; -EINVAL, -ERANGE or -EFBIG for bad content; or the error from reading the file.
 */
int o2_conf_load(struct o2_conf *conf, const char *path, struct o2_error *error);

/**
 * Check the options against each other, as o2_port_open() will.
 *
 * @return 0, or -EINVAL.
 */
int o2_conf_check(const struct o2_conf *conf, struct o2_error *error);

/** One row of the options table. The library owns it, and may add members at the end. */
struct o2_option {
	const char *name;
	const char *values; /**< What it accepts, such as "1..255" or "on|off". */
	const char *preset; /**< The default, as text. */
	const char *help;
};

/** The option at @p index, or NULL past the last. Any thread. */
const struct o2_option *o2_option_at(unsigned int index);

/**
 * Chooses a peer's home queue. It is called on any thread, and must give the same answer for
 * the same NID as long as the port is open. The answer is taken modulo the number of queues.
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
