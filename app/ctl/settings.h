/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a configuration of the library from the command line, and reads it. */
#ifndef O2CTL_SETTINGS_H
#define O2CTL_SETTINGS_H

#include <o2_conf.h>

#include "options.h"

/*
 * Applies the files, then a command's own presets, then the command line. The presets may be NULL,
 * and a NULL value ends them. After a fault, which it reports, it returns NULL.
 */
struct o2_conf *conf_build(const struct options *options, const char *const *files, int file_count,
                           const struct setting *presets);

/* Reads one NID, whose address may be a host name. */
int parse_one_nid(const char *text, o2_nid_t *nid, struct o2_error *error);

/* These read an option that is known to exist and to have that type. */
long conf_number(const struct o2_conf *conf, const char *name);
bool conf_is(const struct o2_conf *conf, const char *name, const char *text);

#endif /* O2CTL_SETTINGS_H */
