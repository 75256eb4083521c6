/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes files of routes. A fixed first line keeps every input in that format. */
#include "conf_checks.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct o2_conf *conf = o2_conf_create();

	conf_try_load(conf, "kfi9 203.0.113.9@o2ib9\n", data, size);
	conf_check_and_free(conf);
	return 0;
}
