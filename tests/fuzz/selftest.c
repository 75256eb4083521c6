/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes selftest messages, as every service: a test that is accepted is safe to carry out. */
#include "fuzz.h"
#include "lnet/selftest/rpc.h"
#include "o2_tx.h"

#define BULK_CHECKED_MAX 65536 /* larger ones would only slow the search */

static void
check_test(const struct st_message *message)
{
	struct st_work work;

	if (!st_read_test(message, &work) || !message->request.test.is_client)
		return;
	REQUIRE(message->request.test.destinations <= ST_MAX_DESTINATIONS);
	if (work.service == ST_PING)
		return;
	REQUIRE(work.length > 0 && work.length <= O2_MTU);
	if (work.length > BULK_CHECKED_MAX)
		return;

	void *bulk = malloc(work.length);

	st_fill(bulk, work.length, ST_PATTERN);
	REQUIRE(st_verify(bulk, work.length, work.check));
	st_spoil(bulk, work.length, work.check);
	REQUIRE(st_verify(bulk, work.length, work.check) == (work.check == ST_CHECK_NONE));
	free(bulk);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (uint64_t service = 0; service <= ST_PING + 1; service++) {
		for (enum st_kind kind = ST_REQUEST; kind <= ST_REPLY; kind++) {
			struct st_message *message = fuzz_copy(data, size);
			bool swapped;

			if (st_decode(message, size, service, kind, &swapped)) {
				REQUIRE(size == sizeof(*message) && message->magic == ST_MAGIC);
				if (service == ST_TEST && kind == ST_REQUEST)
					check_test(message);
			}
			free(message);
		}
	}
	return 0;
}
