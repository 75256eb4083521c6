/* SPDX-License-Identifier: BSD-3-Clause */
/* Records messages and handshakes in a pcap file, on any driver. */
#ifndef O2_CAPTURE_H
#define O2_CAPTURE_H

#include <stdint.h>

#include "o2_error.h"
#include "record.h"

struct capture;

/* Creates the file for the port that has this NID. The caller ends it with capture_close(). */
int capture_open(const char *path, o2_nid_t nid, uint64_t incarnation, uint16_t service,
                 struct capture **capture, struct o2_error *error);

/* Copies the record, or drops it if 16 MiB await a flush. Any thread; no lock, no system call. */
void capture_add(struct capture *capture, const struct capture_record *record);

/* Writes what has been added. Control thread, at least every 10 ms. */
void capture_flush(struct capture *capture);

/* Records that are missing from the file. Any thread. NULL is allowed. */
uint64_t capture_dropped(const struct capture *capture);

/* Flushes, and warns of dropped records. NULL is allowed. */
void capture_close(struct capture *capture);

#endif /* O2_CAPTURE_H */
