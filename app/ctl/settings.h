/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a configuration of the library from the command line, and reads it. */
#ifndef O2CTL_SETTINGS_H
#define O2CTL_SETTINGS_H

#include <o2_conf.h>

#include "options.h"

/*
 * Applies the file, then a command's own presets, then the command line. The file and the presets
 * may be NULL; a NULL value ends the presets. After a fault, which it reports, it returns NULL.
 */
struct o2_conf *conf_build(const struct options *options, const char *file,
                           const struct setting *presets);

/* These read an option that is known to exist and to have that type. */
long conf_number(const struct o2_conf *conf, const char *name);
bool conf_is(const struct o2_conf *conf, const char *name, const char *text);

#endif /* O2CTL_SETTINGS_H */
