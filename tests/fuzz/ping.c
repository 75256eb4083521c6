/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes the answer to a ping: it never yields more interfaces than it holds. */
#include "fuzz.h"
#include "o2_lnet.h"

#define HEADER_SIZE 16
#define ENTRY_SIZE 16

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct o2_error error = {0};
	struct o2_ping_info info;

	if (o2_ping_decode(data, size, &info, &error) != 0) {
		REQUIRE(error.code < 0 && error.text[0] != '\0');
		return 0;
	}
	/* 0@lo is there, and is not counted. */
	REQUIRE(info.count <= O2_PING_NIDS && HEADER_SIZE + (info.count + 1) * ENTRY_SIZE <= size);
	return 0;
}
