/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes the options whose value is a list. The first byte picks one, and the rest is its value. */
#include "conf_checks.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = {"nid", "interface", "allow", "routes", "peers", "udsp"};

	if (size == 0)
		return 0;

	struct o2_conf *conf = o2_conf_create();
	char *text = fuzz_text(data + 1, size - 1);

	conf_try_set(conf, names[data[0] % (sizeof(names) / sizeof(names[0]))], text);
	free(text);
	conf_check_and_free(conf);
	return 0;
}
