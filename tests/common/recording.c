/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the o2ib messages and CM private data out of a RoCE v2 capture. */
#include "recording.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <pcap/pcap.h>

/* Offsets in a frame with a 20-byte IP header. */
enum {
	ETHER_TYPE = 12,
	IP_VERSION = 14,
	IP_NEXT_HEADER = 23,
	IP_SRC = 26,
	IP_DST = 30,
	UDP_DST_PORT = 36,
	BTH_OPCODE = 42,
	BTH_PAD = 43,
	BODY = 54,
	MAD_ATTRIBUTE = BODY + 8 + 16,
	MAD_END = BODY + 8 + 256,
};

#define ICRC_SIZE 4
#define RC_SEND_ONLY 0x04
#define UD_SEND_ONLY 0x64

struct recording {
	pcap_t *pcap;
	uint32_t frames;
};

struct recording *
recording_open(const char *path)
{
	struct recording *recording = calloc(1, sizeof(*recording));
	char error[PCAP_ERRBUF_SIZE];

	assert_non_null(recording);
	recording->pcap = pcap_open_offline(path, error);
	if (recording->pcap == NULL)
		fail_msg("%s", error);
	assert_int_equal(pcap_datalink(recording->pcap), DLT_EN10MB);
	return recording;
}

static uint32_t
big_endian(const uint8_t *bytes, unsigned int count)
{
	uint32_t value = 0;

	while (count-- > 0)
		value = value << 8 | *bytes++;
	return value;
}

/* Private data is the tail of a MAD. */
static bool
read_datagram(const uint8_t *frame, struct recorded *recorded)
{
	static const struct {
		uint16_t attribute;
		enum capture_kind kind;
		uint32_t length;
	} forms[] = {
		{0x10, CAPTURE_REQUEST, 56},
		{0x12, CAPTURE_REJECT, 148},
		{0x13, CAPTURE_ACCEPT, 196},
	};

	for (size_t i = 0; i < sizeof(forms) / sizeof(forms[0]); i++) {
		if (big_endian(frame + MAD_ATTRIBUTE, 2) != forms[i].attribute)
			continue;
		recorded->kind = forms[i].kind;
		recorded->length = forms[i].length;
		memcpy(recorded->data, frame + MAD_END - forms[i].length, forms[i].length);
		return true;
	}
	return false;
}

static bool
read_frame(const uint8_t *frame, uint32_t length, struct recorded *recorded)
{
	if (length < BODY + ICRC_SIZE || big_endian(frame + ETHER_TYPE, 2) != 0x0800 ||
	    frame[IP_VERSION] != 0x45 || frame[IP_NEXT_HEADER] != 17 ||
	    big_endian(frame + UDP_DST_PORT, 2) != 4791)
		return false;
	recorded->src_addr = big_endian(frame + IP_SRC, 4);
	recorded->dst_addr = big_endian(frame + IP_DST, 4);
	if (frame[BTH_OPCODE] == UD_SEND_ONLY && length >= MAD_END)
		return read_datagram(frame, recorded);
	/* Opcodes below are the parts of a SEND that the path's MTU split. */
	assert_true(frame[BTH_OPCODE] >= RC_SEND_ONLY);
	if (frame[BTH_OPCODE] != RC_SEND_ONLY)
		return false;
	recorded->kind = CAPTURE_MESSAGE;
	recorded->length = length - BODY - ICRC_SIZE - (frame[BTH_PAD] >> 4 & 3);
	assert_in_range(recorded->length, 0, sizeof(recorded->data));
	memcpy(recorded->data, frame + BODY, recorded->length);
	return true;
}

bool
recording_next(struct recording *recording, struct recorded *recorded)
{
	struct pcap_pkthdr *header;
	const uint8_t *frame;
	int rc;

	while ((rc = pcap_next_ex(recording->pcap, &header, &frame)) == 1) {
		recorded->frame = ++recording->frames;
		if (read_frame(frame, header->caplen, recorded))
			return true;
	}
	assert_int_equal(rc, PCAP_ERROR_BREAK);
	return false;
}

void
recording_close(struct recording *recording)
{
	pcap_close(recording->pcap);
	free(recording);
}
