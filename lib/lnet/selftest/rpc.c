/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading selftest messages, and checking the data pattern. */
#include "rpc.h"

#include <assert.h>
#include <byteswap.h>
#include <string.h>

#include <rte_common.h>

#include "o2_tx.h"

static_assert(sizeof(struct st_message) == 160, "selftest message");
static_assert(offsetof(struct st_message, request.test.bytes) == 82, "TEST parameters");
static_assert(offsetof(struct st_message, reply.stat.msgs_allocated) == 100, "LNet counters");

#define SPOILT UINT64_C(0xbeefbeefbeefbeef)

/* A layout is the widths of a record's fields, in order. Names come last, and are left out. */
#define SID "88"
#define HEADER_LAYOUT "44484"

static const struct {
	uint8_t portal;
	uint8_t request_type; /* the reply's is one more */
	const char *layouts[2];
} services[] = {
	[ST_DEBUG] = {ST_CONTROL_PORTAL, 10, {"8" SID "4", "4" SID "44"}},
	[ST_MAKE_SESSION] = {ST_CONTROL_PORTAL, 0, {"8" SID "4", "4" SID "4"}},
	[ST_REMOVE_SESSION] = {ST_CONTROL_PORTAL, 2, {"8" SID, "4" SID}},
	[ST_BATCH] = {ST_CONTROL_PORTAL, 4, {"8" SID "8444", "4" SID "44"}},
	[ST_TEST] = {ST_CONTROL_PORTAL, 8, {"88" SID "8444114", "4" SID}},
	[ST_QUERY_STAT] = {ST_CONTROL_PORTAL, 6, {"8" SID "4", "4" SID "44444444448844444448888"}},
	[ST_BRW] = {ST_TEST_PORTAL, 12, {"88444", "4"}},
	[ST_PING] = {ST_TEST_PORTAL, 14, {"84488", "444"}},
};

int
st_portal_of(uint64_t service)
{
	if (service >= RTE_DIM(services) || services[service].portal == 0)
		return -1;
	return services[service].portal;
}

void
st_message_init(struct st_message *message, enum st_service service, enum st_kind kind,
                uint32_t features)
{
	memset(message, 0, sizeof(*message));
	message->magic = ST_MAGIC;
	message->version = ST_VERSION;
	message->type = services[service].request_type + kind;
	message->features = features;
}

/* Returns the end of the record. */
static uint8_t *
swap_fields(uint8_t *field, const char *layout)
{
	for (; *layout != '\0'; layout++) {
		int width = *layout - '0';

		for (int i = 0; i < width / 2; i++) {
			uint8_t byte = field[i];

			field[i] = field[width - 1 - i];
			field[width - 1 - i] = byte;
		}
		field += width;
	}
	return field;
}

bool
st_decode(struct st_message *message, size_t length, uint64_t service, enum st_kind kind,
          bool *swapped)
{
	if (length != sizeof(*message) || st_portal_of(service) < 0)
		return false;
	*swapped = message->magic == bswap_32(ST_MAGIC);
	if (*swapped) {
		uint8_t *body = swap_fields((uint8_t *)message, HEADER_LAYOUT);
		uint8_t *end = swap_fields(body, services[service].layouts[kind]);

		if (service == ST_TEST && kind == ST_REQUEST)
			swap_fields(end, message->features & ST_BULK_LEN ? "2244" : "444");
	}
	return message->magic == ST_MAGIC &&
	       message->type == (uint32_t)services[service].request_type + kind;
}

bool
st_work_is_valid(const struct st_work *work)
{
	uint32_t unit = work->features & ST_BULK_LEN ? sizeof(uint64_t) : ST_PAGE_SIZE;

	if (work->service == ST_PING)
		return true;
	return work->service == ST_BRW &&
	       (work->direction == ST_READ || work->direction == ST_WRITE) &&
	       work->check >= ST_CHECK_NONE && work->check <= ST_CHECK_FULL && work->length != 0 &&
	       work->length <= O2_MTU && work->length % unit == 0;
}

bool
st_read_test(const struct st_message *message, struct st_work *work)
{
	const struct st_test_request *test = &message->request.test;

	*work = (struct st_work){.service = test->service, .features = message->features};
	if ((test->service != ST_PING && test->service != ST_BRW) || test->loop == 0 ||
	    test->concurrency == 0 || test->concurrency > ST_MAX_CONCURRENCY ||
	    test->sid.console == O2_NID_ANY)
		return false;
	if (!test->is_client)
		return true;
	if (test->service == ST_BRW && (message->features & ST_BULK_LEN)) {
		work->direction = test->bytes.direction;
		work->check = test->bytes.check;
		/* The offset only places the data in our own buffer, so it need not be followed. */
		work->length = test->bytes.offset % sizeof(uint64_t) == 0 ? test->bytes.length : 0;
	} else if (test->service == ST_BRW) {
		work->direction = test->pages.direction;
		work->check = test->pages.check;
		work->length = RTE_MIN((uint64_t)test->pages.count * ST_PAGE_SIZE, UINT32_MAX);
	}
	return test->destinations != 0 && test->destinations <= ST_MAX_DESTINATIONS &&
	       st_work_is_valid(work);
}

void
st_fill(void *buf, uint32_t length, uint64_t word)
{
	for (uint32_t i = 0; i < length / sizeof(word); i++)
		((uint64_t *)buf)[i] = word;
}

void
st_spoil(void *buf, uint32_t length, enum st_check check)
{
	uint64_t *words = buf;

	if (check == ST_CHECK_FULL)
		st_fill(buf, length, SPOILT);
	else if (check == ST_CHECK_SIMPLE)
		words[0] = words[length / sizeof(*words) - 1] = SPOILT;
}

bool
st_verify(const void *buf, uint32_t length, enum st_check check)
{
	const uint64_t *words = buf;

	if (check == ST_CHECK_NONE)
		return true;
	if (words[0] != ST_PATTERN && words[0] != bswap_64(ST_PATTERN))
		return false;
	/* The sender's page boundaries are unknown, so a simple check reads the first and last
	 * word. */
	if (check == ST_CHECK_SIMPLE)
		return words[length / sizeof(*words) - 1] == words[0];
	return memcmp(words, words + 1, length - sizeof(*words)) == 0;
}
