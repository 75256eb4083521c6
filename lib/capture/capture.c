/* SPDX-License-Identifier: BSD-3-Clause */
/* Any thread copies records into a ring; the control thread turns them into a pcap file. */
#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <rte_ring.h>

#include "common/errors.h"
#include "common/log.h"
#include "roce.h"
#include "wire/o2ib.h"
#include "wire/pack.h"

#define CELL_SIZE 32
#define RING_CELLS ((16U << 20) / CELL_SIZE)

#define PCAP_MAGIC_NANOSECONDS 0xa1b23c4dU
#define PCAP_ETHERNET 1

/* A record in the ring: this cell, then its data. One bulk enqueue keeps them together. */
struct entry_head {
	o2_nid_t peer;
	uint64_t peer_incarnation;
	uint32_t seconds;
	uint32_t nanoseconds;
	uint32_t tag;
	uint16_t length;
	uint8_t kind;
	bool outgoing;
};

struct entry {
	struct entry_head head;
	uint8_t data[ROCE_MESSAGE_MAX];
};

static_assert(sizeof(struct entry_head) == CELL_SIZE, "the head is one cell");

struct capture {
	struct rte_ring *ring;
	_Atomic uint64_t dropped;
	FILE *file;
	bool broken; /* a write failed */
	o2_nid_t nid;
	uint64_t incarnation;
	uint16_t service;
	uint32_t frames;
	char buffer[64 * 1024];
};

static unsigned int
cells_for(uint32_t length)
{
	return (length + CELL_SIZE - 1) / CELL_SIZE;
}

/* The ring is on the ordinary heap, because EAL's memory is sized for the traffic alone. */
static struct rte_ring *
ring_create(void)
{
	struct rte_ring *ring = aligned_alloc(_Alignof(struct rte_ring),
	                                      rte_ring_get_memsize_elem(CELL_SIZE, RING_CELLS));

	if (ring != NULL && rte_ring_init(ring, "capture", RING_CELLS, RING_F_SC_DEQ) != 0) {
		free(ring);
		return NULL;
	}
	return ring;
}

static int
file_create(struct capture *capture, const char *path)
{
	const struct {
		uint32_t magic;
		uint16_t major, minor;
		uint32_t reserved[2], snap_length, link_type;
	} header = {PCAP_MAGIC_NANOSECONDS, 2, 4, {0}, ROCE_FRAME_MAX, PCAP_ETHERNET};
	/* The file holds payloads, so only its owner may read it. */
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	capture->file = fdopen(fd, "w");
	if (capture->file == NULL) {
		close(fd);
		return -ENOMEM;
	}
	setvbuf(capture->file, capture->buffer, _IOFBF, sizeof(capture->buffer));
	fwrite(&header, sizeof(header), 1, capture->file);
	return fflush(capture->file) == 0 ? 0 : -errno;
}

static void
capture_free(struct capture *capture)
{
	if (capture->file != NULL)
		fclose(capture->file);
	free(capture->ring);
	free(capture);
}

int
capture_open(const char *path, o2_nid_t nid, uint64_t incarnation, uint16_t service,
             struct capture **capture, struct o2_error *error)
{
	struct capture *opened;
	struct stat about;
	int rc;

	/* A slow reader would stall the control step, and one that leaves would raise SIGPIPE. */
	if (stat(path, &about) == 0 && S_ISFIFO(about.st_mode))
		return error_set(error, -EINVAL, "cannot capture to %s: it is a pipe, not a file",
		                 path);
	opened = calloc(1, sizeof(*opened));
	if (opened == NULL)
		return error_set(error, -ENOMEM, "no memory for a capture");
	opened->nid = nid;
	opened->incarnation = incarnation;
	opened->service = service;
	opened->ring = ring_create();
	rc = opened->ring != NULL ? file_create(opened, path) : -ENOMEM;
	if (rc != 0) {
		capture_free(opened);
		return error_set(error, rc, "cannot write the capture file %s: %s", path,
		                 strerror(-rc));
	}
	*capture = opened;
	return 0;
}

static void
count_dropped(struct capture *capture, uint64_t records)
{
	atomic_fetch_add_explicit(&capture->dropped, records, memory_order_relaxed);
}

void
capture_add(struct capture *capture, const struct capture_record *record)
{
	struct entry entry;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	entry.head = (struct entry_head){
		.peer = record->peer,
		.peer_incarnation = record->peer_incarnation,
		.seconds = (uint32_t)now.tv_sec,
		.nanoseconds = (uint32_t)now.tv_nsec,
		.tag = record->tag,
		.length = RTE_MIN(record->length, ROCE_MESSAGE_MAX),
		.kind = record->kind,
		.outgoing = record->outgoing,
	};
	if (entry.head.length > 0)
		memcpy(entry.data, record->data, entry.head.length);
	if (rte_ring_mp_enqueue_bulk_elem(capture->ring, &entry, CELL_SIZE,
	                                  1 + cells_for(entry.head.length), NULL) == 0)
		count_dropped(capture, 1);
}

static struct o2ib_ends
ends_of(const struct capture *capture, const struct entry_head *head)
{
	if (head->outgoing)
		return (struct o2ib_ends){capture->nid, capture->incarnation, head->peer,
		                          head->peer_incarnation};
	return (struct o2ib_ends){head->peer, head->peer_incarnation, capture->nid,
	                          capture->incarnation};
}

static void
write_frame(struct capture *capture, const struct entry_head *head, const void *data,
            uint32_t length)
{
	struct o2ib_ends ends = ends_of(capture, head);
	struct roce_route route = {
		.src_addr = o2_nid_addr(ends.src_nid),
		.dst_addr = o2_nid_addr(ends.dst_nid),
		.tag = head->tag,
		.sequence = capture->frames++,
		.service = capture->service,
	};
	struct {
		uint32_t seconds, nanoseconds, stored, original;
		uint8_t frame[ROCE_FRAME_MAX];
	} packet;

	packet.seconds = head->seconds;
	packet.nanoseconds = head->nanoseconds;
	packet.stored = packet.original =
		roce_frame(packet.frame, &route, head->kind, data, length);
	fwrite(&packet, sizeof(packet) - ROCE_FRAME_MAX + packet.stored, 1, capture->file);
}

/* No dissector knows packs, so each record appears as the IMMEDIATE that it stands for. */
static void
write_pack(struct capture *capture, const struct entry *entry, uint32_t records)
{
	const struct pack_header *pack = (const struct pack_header *)entry->data;
	const struct pack_record *record = pack_first(pack);
	struct o2ib_ends ends = ends_of(capture, &entry->head);
	alignas(8) uint8_t buffer[ROCE_MESSAGE_MAX];
	struct o2ib_immediate *message = (struct o2ib_immediate *)buffer;

	for (uint32_t i = 0; i < records; i++, record = pack_next(record)) {
		struct lnet_fields fields;
		const void *payload = pack_decode(record, &fields);
		uint32_t length =
			RTE_MIN((size_t)le16toh(record->length), sizeof(buffer) - sizeof(*message));

		fields.src_nid = ends.src_nid;
		fields.dst_nid = ends.dst_nid;
		if (pack_is_routed(pack->type))
			lnet_decode_ends(pack_ends(pack), &fields);
		o2ib_encode_header(&message->header, &ends, O2IB_IMMEDIATE,
		                   sizeof(*message) + length);
		message->header.credits = i == 0 ? pack->credits : 0;
		lnet_encode(&message->lnet, &fields);
		memcpy(message->payload, payload, length);
		write_frame(capture, &entry->head, message, message->header.length);
	}
}

static void
write_entry(struct capture *capture, const struct entry *entry)
{
	uint32_t records;

	if (entry->head.kind == CAPTURE_MESSAGE && pack_is_pack(entry->data, entry->head.length) &&
	    pack_check(entry->data, entry->head.length, &records) == NULL)
		write_pack(capture, entry, records);
	else
		write_frame(capture, &entry->head, entry->data, entry->head.length);
}

void
capture_flush(struct capture *capture)
{
	/* Write only the records that are there now, or busy queues would hold this thread for
	 * ever. */
	unsigned int cells = rte_ring_count(capture->ring);
	uint64_t records = 0;
	struct entry entry;

	while (cells > 0 &&
	       rte_ring_sc_dequeue_bulk_elem(capture->ring, &entry.head, CELL_SIZE, 1, NULL) == 1) {
		unsigned int data_cells = cells_for(entry.head.length);

		rte_ring_sc_dequeue_bulk_elem(capture->ring, entry.data, CELL_SIZE, data_cells,
		                              NULL);
		cells -= 1 + data_cells;
		records++;
		if (!capture->broken)
			write_entry(capture, &entry);
	}
	if (!capture->broken && (fflush(capture->file) != 0 || ferror(capture->file))) {
		capture->broken = true;
		O2_LOG(port, ERR, "the capture ends here, as its file cannot be written: %s",
		       strerror(errno));
	}
	if (capture->broken)
		count_dropped(capture, records);
}

uint64_t
capture_dropped(const struct capture *capture)
{
	return capture != NULL ? atomic_load_explicit(&capture->dropped, memory_order_relaxed) : 0;
}

void
capture_close(struct capture *capture)
{
	if (capture == NULL)
		return;
	capture_flush(capture);
	if (capture_dropped(capture) > 0)
		O2_LOG(port, WARNING,
		       "the capture lacks %" PRIu64 " records that it could not write%s",
		       capture_dropped(capture), capture->broken ? "" : " in time");
	capture_free(capture);
}
