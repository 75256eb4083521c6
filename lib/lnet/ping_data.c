/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing the answer to a ping. */
#include <byteswap.h>
#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"
#include "o2_lnet.h"
#include "wire/lnet_header.h"

#define HEADER_SIZE offsetof(struct lnet_simple_ping, entries)

struct ping_entry {
	o2_nid_t nid;
	uint32_t status;
	uint32_t unused;
};

static struct ping_entry
read_entry(const void *data, size_t index, bool swapped)
{
	struct ping_entry entry;

	memcpy(&entry, (const char *)data + HEADER_SIZE + index * sizeof(entry), sizeof(entry));
	if (swapped) {
		entry.nid = bswap_64(entry.nid);
		entry.status = bswap_32(entry.status);
	}
	return entry;
}

int
o2_ping_decode(const void *data, size_t length, struct o2_ping_info *info, struct o2_error *error)
{
	const struct lnet_simple_ping *ping = data;
	struct ping_entry loopback;
	size_t claimed, present;

	memset(info, 0, offsetof(struct o2_ping_info, nis));
	if (length < HEADER_SIZE + sizeof(loopback))
		return error_set(error, -EPROTO, "ping data of %zu bytes is too short", length);
	info->swapped = ping->magic == bswap_32(LNET_PING_MAGIC);
	if (ping->magic != LNET_PING_MAGIC && !info->swapped)
		return error_set(error, -EPROTO, "ping data has the magic %#x", ping->magic);
	info->features = info->swapped ? bswap_32(ping->features) : ping->features;
	info->pid = info->swapped ? bswap_32(ping->pid) : ping->pid;
	claimed = info->swapped ? bswap_32(ping->count) : ping->count;
	if (!(info->features & LNET_PING_NI_STATUS))
		return error_set(error, -EPROTO, "ping data lacks the status of its interfaces");
	loopback = read_entry(data, 0, info->swapped);
	if (claimed == 0 || loopback.nid != O2_NID_LO)
		return error_set(error, -EPROTO, "ping data does not start with 0@lo");
	info->sequence = loopback.status;

	present = RTE_MIN((length - HEADER_SIZE) / sizeof(loopback), RTE_DIM(info->nis) + 1);
	info->truncated = claimed > present;
	info->count = RTE_MIN(claimed, present) - 1;
	for (uint32_t i = 0; i < info->count; i++) {
		struct ping_entry entry = read_entry(data, i + 1, info->swapped);

		info->nis[i].nid = entry.nid;
		info->nis[i].up = entry.status == LNET_NI_UP;
	}
	return 0;
}
