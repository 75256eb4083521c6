/* SPDX-License-Identifier: BSD-3-Clause */
/* A configuration, written as a line of text. */
#ifndef O2_TESTS_SETTINGS_H
#define O2_TESTS_SETTINGS_H

#include <string.h>

#include "o2_conf.h"

/* Apply "name=value name=value", which is cut up in the process. Returns as o2_conf_set() does. */
static inline int
conf_set_words(struct o2_conf *conf, char *words, struct o2_error *error)
{
	int status = 0;

	for (char *rest, *value = strtok_r(words, " ", &rest); value != NULL && status == 0;
	     value = strtok_r(NULL, " ", &rest)) {
		const char *name = strsep(&value, "=");

		status = o2_conf_set(conf, name, value, error);
	}
	return status;
}

#endif /* O2_TESTS_SETTINGS_H */
