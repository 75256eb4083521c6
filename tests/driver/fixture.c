/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture of the driver tests: see contract.h. */
#include "contract.h"

#include <rte_common.h>

struct fixture fix;

void
use_test_addresses(const char *driver)
{
	fix.specs[0] = (struct end_spec){driver, end_parse_addr("192.0.2.1")};
	fix.specs[1] = (struct end_spec){driver, end_parse_addr("192.0.2.2")};
}

static struct end *
open_end(const struct end_spec *spec)
{
	struct fab_dev_conf conf = end_dev_conf(spec->addr);
	const struct fab_cq_conf cq_conf = {
		.windows = WINDOWS,
		.send_buffers = SENDS,
		.shared_receives = fix.shared ? SHARED_RECEIVES : 0,
	};

	conf.shared_receives = fix.shared;
	return end_open(spec->driver, &conf, &cq_conf);
}

int
opened(void **state __rte_unused)
{
	fix.a = open_end(&fix.specs[0]);
	fix.b = open_end(&fix.specs[1]);
	fix.a->other = fix.b;
	fix.b->other = fix.a;
	end_listen(fix.b);
	return 0;
}

int
connected(void **state)
{
	opened(state);
	link_pair(fix.a, SENDS, RECEIVES, &fix.ab, &fix.ba);
	return 0;
}

int
with_memory(void **state)
{
	connected(state);
	fix.source = end_alloc(fix.a, MIB + 4096, 0);
	fix.sink = end_alloc(fix.b, MIB + 4096, 0);
	return 0;
}

static void
close_end(struct end **end, struct fab_mr **mr)
{
	if (*end == NULL)
		return;
	end_close_links(*end);
	if (*mr != NULL)
		(*end)->ops->mr_destroy(*mr);
	end_close(*end);
	*end = NULL;
	*mr = NULL;
}

int
tear_down(void **state __rte_unused)
{
	if (fix.a != NULL)
		fix.a->other = fix.b;
	close_end(&fix.a, &fix.source);
	close_end(&fix.b, &fix.sink);
	return 0;
}

static uint8_t
byte_at(size_t place, uint32_t seed)
{
	return ((uint32_t)place + seed * 40503U) * 2654435761U >> 24;
}

void
fill(void *buffer, size_t length, uint32_t seed)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)buffer)[i] = byte_at(i, seed);
}

void
assert_filled(const void *buffer, size_t length, uint32_t seed)
{
	for (size_t i = 0; i < length; i++)
		if (((const uint8_t *)buffer)[i] != byte_at(i, seed))
			fail_msg("byte %zu of %zu is not from pattern %u", i, length, seed);
}

void
send_filled(struct link *link, uint32_t length, uint32_t seed)
{
	uint8_t data[FAB_MESSAGE_MAX];

	fill(data, length, seed);
	link_send(link, data, length);
}

void
expect_filled(struct link *link, uint32_t length, uint32_t seed)
{
	struct fab_wc message = link_receive(link);

	assert_int_equal(message.length, length);
	assert_filled(message.buffer, length, seed);
	link_release(link, &message);
}

void
assert_works(struct link *ab, struct link *ba)
{
	send_filled(ab, 1000, 1);
	expect_filled(ba, 1000, 1);
	send_filled(ba, 48, 2);
	expect_filled(ab, 48, 2);
	link_settle(ab);
	link_settle(ba);
}
