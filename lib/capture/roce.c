/* SPDX-License-Identifier: BSD-3-Clause */
/* Dresses messages and private data as the RoCE v2 frames that would have carried them. */
#include "roce.h"

#include <assert.h>
#include <net/ethernet.h>
#include <netinet/in.h>
#include <string.h>

#include <rte_common.h>

#define ROCE_UDP_PORT 4791
#define ICRC_SIZE 4
#define OPCODE_RC_SEND_ONLY 0x04
#define OPCODE_UD_SEND_ONLY 0x64
#define CM_QPN 1
#define CM_QKEY 0x80010000U
#define CM_CLASS 7
#define CM_REJECTED_BY_CONSUMER 28
#define IP_SERVICE_TCP UINT64_C(0x01060000)

/* All that follows is big-endian. */
struct headers {
	uint8_t dst_mac[ETH_ALEN];
	uint8_t src_mac[ETH_ALEN];
	uint16_t ether_type;
	struct {
		uint8_t version_and_length;
		uint8_t tos;
		uint16_t length;
		uint32_t fragment;
		uint8_t ttl;
		uint8_t protocol;
		uint16_t checksum;
		uint32_t src;
		uint32_t dst;
	} WIRE_PACKED ip;
	struct {
		uint16_t src_port;
		uint16_t dst_port;
		uint16_t length;
		uint16_t checksum;
	} WIRE_PACKED udp;
	struct {
		uint8_t opcode;
		uint8_t pad_count; /* in bits 4 and 5 */
		uint16_t pkey;
		uint32_t dst_qpn;
		uint32_t psn;
	} WIRE_PACKED bth;
} WIRE_PACKED;

struct cm_request {
	uint32_t local_id;
	uint32_t reserved;
	uint64_t service_id;
	uint8_t adapter[16];
	uint32_t local_qpn; /* in the upper 24 bits */
	uint8_t transport[20];
	uint32_t local_gid[4];
	uint32_t remote_gid[4];
	uint8_t paths[52];
	/* rdma_cm's share of the private data. */
	uint8_t cm_version;
	uint8_t ip_version; /* in the upper 4 bits */
	uint16_t src_port;
	uint32_t src_ip[4];
	uint32_t dst_ip[4];
	uint8_t data[56];
} WIRE_PACKED;

struct cm_reply {
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t qkey;
	uint32_t local_qpn; /* in the upper 24 bits */
	uint8_t transport[20];
	uint8_t data[196];
} WIRE_PACKED;

struct cm_reject {
	uint32_t local_id;
	uint32_t remote_id;
	uint16_t subject;
	uint16_t reason;
	uint8_t info[72];
	uint8_t data[148];
} WIRE_PACKED;

struct cm_datagram {
	uint32_t qkey;
	uint32_t src_qpn;
	uint8_t base_version;
	uint8_t class;
	uint8_t class_version;
	uint8_t method;
	uint32_t status;
	uint64_t transaction;
	uint16_t attribute;
	uint8_t modifier[6];
	union {
		struct cm_request request;
		struct cm_reply reply;
		struct cm_reject reject;
	};
} WIRE_PACKED;

static_assert(sizeof(struct cm_datagram) == 8 + 256, "a DETH and a MAD");
static_assert(sizeof(struct headers) + ROCE_MESSAGE_MAX + ICRC_SIZE <= ROCE_FRAME_MAX, "frame");

/* Both ends of a connection show this number. QPs 0 and 1 are for management. */
static uint32_t
qpn_of(const struct roce_route *route)
{
	return 2 + route->tag % 0xfffffd;
}

static void
write_request(struct cm_datagram *datagram, const struct roce_route *route, const void *data,
              size_t length)
{
	uint32_t src = htobe32(route->src_addr), dst = htobe32(route->dst_addr);

	datagram->attribute = htobe16(0x10);
	datagram->request = (struct cm_request){
		.local_id = htobe32(route->tag),
		.service_id = htobe64(IP_SERVICE_TCP | route->service),
		.local_qpn = htobe32(qpn_of(route) << 8),
		.local_gid = {0, 0, htobe32(0xffff), src},
		.remote_gid = {0, 0, htobe32(0xffff), dst},
		.ip_version = 4 << 4,
		.src_ip = {[3] = src},
		.dst_ip = {[3] = dst},
	};
	memcpy(datagram->request.data, data, RTE_MIN(length, sizeof(datagram->request.data)));
}

static uint32_t
write_datagram(struct cm_datagram *datagram, const struct roce_route *route, enum capture_kind kind,
               const void *data, size_t length)
{
	uint32_t id = htobe32(route->tag);

	*datagram = (struct cm_datagram){
		.qkey = htobe32(CM_QKEY),
		.src_qpn = htobe32(CM_QPN),
		.base_version = 1,
		.class = CM_CLASS,
		.class_version = 2,
		.method = 3, /* Send */
		.transaction = htobe64(route->tag),
	};
	if (kind == CAPTURE_REQUEST) {
		write_request(datagram, route, data, length);
	} else if (kind == CAPTURE_ACCEPT) {
		datagram->attribute = htobe16(0x13);
		datagram->reply = (struct cm_reply){
			.local_id = id, .remote_id = id, .local_qpn = htobe32(qpn_of(route) << 8)};
		memcpy(datagram->reply.data, data, RTE_MIN(length, sizeof(datagram->reply.data)));
	} else {
		datagram->attribute = htobe16(0x12);
		datagram->reject = (struct cm_reject){.local_id = id,
		                                      .remote_id = id,
		                                      .reason = htobe16(CM_REJECTED_BY_CONSUMER)};
		memcpy(datagram->reject.data, data, RTE_MIN(length, sizeof(datagram->reject.data)));
	}
	return sizeof(*datagram);
}

static uint16_t
ip_checksum(const uint8_t *bytes, size_t length)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < length; i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return htobe16((uint16_t)~sum);
}

uint32_t
roce_frame(uint8_t frame[ROCE_FRAME_MAX], const struct roce_route *route, enum capture_kind kind,
           const void *data, uint32_t length)
{
	struct headers *headers = (struct headers *)frame;
	uint8_t *body = frame + sizeof(*headers);
	bool is_message = kind == CAPTURE_MESSAGE;
	uint32_t pad, total;

	if (is_message)
		memcpy(body, data, length);
	else
		length = write_datagram((struct cm_datagram *)body, route, kind, data, length);
	pad = -length % 4;
	memset(body + length, 0, pad + ICRC_SIZE);
	total = sizeof(*headers) + length + pad + ICRC_SIZE;

	/* A MAC address is 02:00, which is locally administered, and then the IP address. */
	*headers = (struct headers){
		.dst_mac = {2},
		.src_mac = {2},
		.ether_type = htobe16(ETHERTYPE_IP),
		.ip = {.version_and_length = 0x45,
	               .length = htobe16(total - offsetof(struct headers, ip)),
	               .ttl = 64,
	               .protocol = IPPROTO_UDP,
	               .src = htobe32(route->src_addr),
	               .dst = htobe32(route->dst_addr)},
		.udp = {.src_port = htobe16(ROCE_UDP_PORT),
	                .dst_port = htobe16(ROCE_UDP_PORT),
	                .length = htobe16(total - offsetof(struct headers, udp))},
		.bth = {.opcode = is_message ? OPCODE_RC_SEND_ONLY : OPCODE_UD_SEND_ONLY,
	                .pad_count = pad << 4,
	                .pkey = UINT16_MAX,
	                .dst_qpn = htobe32(is_message ? qpn_of(route) : CM_QPN),
	                .psn = htobe32(route->sequence & 0xffffff)},
	};
	memcpy(&headers->src_mac[2], &headers->ip.src, sizeof(headers->ip.src));
	memcpy(&headers->dst_mac[2], &headers->ip.dst, sizeof(headers->ip.dst));
	headers->ip.checksum = ip_checksum((const uint8_t *)&headers->ip, sizeof(headers->ip));
	return total;
}
