/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and writing ping data: the list of a node's NIDs that answers a ping and fills a push. */
#include "ping_data.h"

#include <arpa/inet.h>
#include <byteswap.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"
#include "wire/lnet_header.h"

#define NI_DOWN 0xdeadfaceU
#define NI_SERVES 0x6f32U /* in the unused word of an entry that is down */
#define HEADER_SIZE offsetof(struct lnet_simple_ping, entries)

struct ping_entry {
	o2_nid_t nid;
	uint32_t status;
	uint32_t size; /* in the first entry, with large NIDs: the bytes of all the ping data */
};

/* A large NID's entry begins so. The rest of its address follows, padded to 4 bytes. */
struct large_entry {
	uint32_t status;
	uint8_t extra; /* the bytes of its address beyond the first 4 */
	uint8_t type;
	uint16_t number; /* big-endian, like the address */
	uint8_t addr[4];
};

static struct ping_entry
read_entry(const void *data, size_t index, bool swapped)
{
	struct ping_entry entry;

	memcpy(&entry, (const char *)data + HEADER_SIZE + index * sizeof(entry), sizeof(entry));
	if (swapped) {
		entry.nid = bswap_64(entry.nid);
		entry.status = bswap_32(entry.status);
		entry.size = bswap_32(entry.size);
	}
	return entry;
}

/* Read the large NIDs between start and end. Returns false if the last is cut short. */
static bool
read_large_entries(const uint8_t *data, size_t start, size_t end, struct o2_ping_info *info)
{
	struct o2_large_nid *primary = &info->large_primary;
	struct large_entry entry;

	while (start + sizeof(entry) <= end) {
		memcpy(&entry, data + start, sizeof(entry));

		size_t length = sizeof(entry.addr) + entry.extra;

		if (start + sizeof(entry) + entry.extra > end)
			return false;
		if (info->large_count++ == 0 && (info->features & O2_PING_PRIMARY_LARGE) &&
		    length <= sizeof(primary->addr)) {
			primary->net = (uint32_t)entry.type << 16 | be16toh(entry.number);
			primary->length = length;
			memcpy(primary->addr, data + start + offsetof(struct large_entry, addr),
			       length);
		}
		start += sizeof(entry) + RTE_ALIGN_CEIL((size_t)entry.extra, 4);
	}
	return start >= end;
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
		if (entry.size == NI_SERVES && i < O2_MAX_NIS)
			info->serving |= UINT32_C(1) << i;
	}
	if ((info->features & O2_PING_LARGE_ADDR) && !info->truncated)
		info->truncated =
			!read_large_entries(data, HEADER_SIZE + claimed * sizeof(loopback),
		                            RTE_MIN(length, loopback.size), info) ||
			loopback.size > length;
	return 0;
}

const char *
o2_large_nid_format(const struct o2_large_nid *nid, char text[O2_LARGE_NID_TEXT_SIZE])
{
	char addr[INET6_ADDRSTRLEN] = "", small[O2_NID_TEXT_SIZE];
	const char *net = strchr(o2_nid_format(o2_nid_make(nid->net, 1), small), '@');

	if (nid->length == sizeof(struct in6_addr))
		inet_ntop(AF_INET6, nid->addr, addr, sizeof(addr));
	else
		for (size_t i = 0; i < nid->length && i < sizeof(nid->addr); i++)
			snprintf(addr + 2 * i, 3, "%02x", nid->addr[i]);
	snprintf(text, O2_LARGE_NID_TEXT_SIZE, "%s%.30s", addr, net ?: "");
	return text;
}

uint32_t
lnet_ping_encode(void *data, const struct o2_ping_info *info)
{
	const uint32_t header[] = {LNET_PING_MAGIC, info->features, info->pid, info->count + 1};
	struct ping_entry entry = {.nid = O2_NID_LO, .status = info->sequence};
	uint8_t *at = mempcpy(data, header, sizeof(header));

	at = mempcpy(at, &entry, sizeof(entry));
	for (uint32_t i = 0; i < info->count; i++) {
		entry.nid = info->nis[i].nid;
		entry.status = info->nis[i].up ? LNET_NI_UP : NI_DOWN;
		entry.size = !info->nis[i].up && lnet_ping_is_serving(info, i) ? NI_SERVES : 0;
		at = mempcpy(at, &entry, sizeof(entry));
	}
	return at - (uint8_t *)data;
}
