/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Links: the Unix sockets that carry a connection's handshake and its descriptors. Their names are
 * abstract, so they vanish with the process. No call blocks.
 */
#ifndef O2_SHM_LINK_H
#define O2_SHM_LINK_H

#include <stdint.h>

#include "fabric/fabric.h"
#include "layout.h"

#define SHM_NAMESPACE_MAX 64
#define SHM_FDS_MAX 64U

enum shm_note_type {
	SHM_NOTE_REQUEST, /* hello, with the descriptors of enum shm_hello_fd */
	SHM_NOTE_ACCEPT,  /* the same */
	SHM_NOTE_REJECT,  /* hello, for its data */
	SHM_NOTE_READY,
	SHM_NOTE_DISCONNECT,
	SHM_NOTE_BORROW, /* region: I must copy from the region with this key */
	SHM_NOTE_LEND,   /* region, with a descriptor for each extent */
	SHM_NOTE_RECALL, /* region: it is gone, so unmap it */
};

enum shm_hello_fd {
	SHM_FD_INBOX,
	SHM_FD_BELL,
	SHM_FD_WAKE,
	SHM_HELLO_FDS,
};

struct shm_hello {
	struct shm_shape shape;
	uint32_t addr;
	uint16_t port;
	uint8_t data_length;
	uint8_t data[FAB_PRIVATE_MAX];
};

/* Pieces of files that make up a region when laid end to end. */
struct shm_extents {
	uint64_t key;
	uint64_t page_size;
	struct {
		uint64_t offset;
		uint64_t length;
	} at[SHM_FDS_MAX];
};

struct shm_note {
	uint32_t version;
	uint32_t type; /* enum shm_note_type */
	union {
		struct shm_hello hello;
		struct shm_extents region;
	};
};

struct shm_fds {
	unsigned int count;
	int at[SHM_FDS_MAX];
};

/* These three return a socket, or a negative errno value: -EPERM if another user is behind it. */
int shm_link_listen(const char *space, uint32_t addr, uint16_t service);
int shm_link_dial(const char *space, uint32_t addr, uint16_t service);
int shm_link_accept(int listener);

/* fds may be NULL. Returns 0, -EAGAIN, or why the link is broken. */
int shm_link_send(int link, struct shm_note *note, const struct shm_fds *fds);

/* Returns 0; -EAGAIN; -ECONNRESET once the peer has let go; -EPROTO; -EMFILE. */
int shm_link_receive(int link, struct shm_note *note, struct shm_fds *fds);

/* Close those that are not -1. */
void shm_fds_close(struct shm_fds *fds);

#endif /* O2_SHM_LINK_H */
