/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the o2ib messages and CM private data out of a RoCE v2 capture. */
#ifndef O2_TESTS_RECORDING_H
#define O2_TESTS_RECORDING_H

#include <stdbool.h>
#include <stdint.h>

#include "capture/capture.h"
#include "wire/o2ib.h"
#include "wire/pack.h"

/*
 * Two Lustre 2.16.1 kernels, 192.0.2.1@o2ib and 192.0.2.2@o2ib: a reject of depth 32, a handshake
 * at depth 8, pings, discovery, and a selftest session with PUT and GET rendezvous.
 */
#define RECORDING_OF_KERNELS TEST_DATA "/ko2iblnd-2.16.pcap"

struct recording;

struct recorded {
	enum capture_kind kind;
	uint32_t frame;    /* as tshark numbers them */
	uint32_t src_addr; /* IPv4, in host order */
	uint32_t dst_addr;
	uint32_t length; /* private data keeps the padding that rdma_cm delivers */
	_Alignas(8) uint8_t data[PACK_LONG_MAX];
};

/* These fail the running test if the file cannot be read. */
struct recording *recording_open(const char *path);

/* False at the end. RDMA WRITEs and acknowledgements are passed over. */
bool recording_next(struct recording *recording, struct recorded *recorded);

void recording_close(struct recording *recording);

#endif /* O2_TESTS_RECORDING_H */
