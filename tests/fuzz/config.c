/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes configuration, as a YAML file and as lines of NAME=VALUE. */
#include "conf_checks.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct o2_conf *conf = o2_conf_create();
	char *text = fuzz_text(data, size), *rest = text;

	conf_try_load(conf, "", data, size);
	for (char *value; (value = strsep(&rest, "\n")) != NULL;) {
		const char *name = strsep(&value, "=");

		if (value != NULL)
			conf_try_set(conf, name, value);
	}
	free(text);
	conf_check_and_free(conf);
	return 0;
}
