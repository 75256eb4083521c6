/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Unix socket behind each connection. It carries the handshake and the file descriptors of
 * shared memory, and its end tells that the peer has gone. Socket names are in Linux's abstract
 * namespace, so they vanish with the process. No call blocks.
 */
#ifndef O2_SHM_SOCKET_H
#define O2_SHM_SOCKET_H

#include <stdint.h>

#include "fabric/fabric.h"
#include "layout.h"

#define SHM_NAMESPACE_MAX 64
#define SHM_FDS_MAX 64U

enum shm_packet_type {
	SHM_PACKET_CONNECT, /* hello, with the files of enum shm_hello_fd */
	SHM_PACKET_ACCEPT,  /* hello, with the same files */
	SHM_PACKET_REJECT,  /* hello, of which only the private data counts */
	SHM_PACKET_READY,   /* the dialler has mapped the acceptor's memory */
	SHM_PACKET_DISCONNECT,
	SHM_PACKET_NEED_REGION,  /* region: the sender must copy from this key */
	SHM_PACKET_MAP_REGION,   /* region, with a file for each extent */
	SHM_PACKET_UNMAP_REGION, /* region: it has been destroyed */
};

enum shm_hello_fd {
	SHM_FD_INBOX,
	SHM_FD_DOORBELL,
	SHM_FD_WAKEUP,
	SHM_HELLO_FDS,
};

/* What each end tells the other in the handshake. */
struct shm_hello {
	struct shm_shape shape;
	uint32_t addr; /* the address in the sender's NID */
	uint16_t port; /* stands in for rdma_cm's source port */
	uint8_t data_length;
	uint8_t data[FAB_PRIVATE_MAX];
	/* Version 0.1 of the library sends 0 in what follows, and does not read it. */
	uint8_t takes_batches; /* the sender's inbox may be sent SHM_STAMP_BATCH */
	int32_t refusal; /* in a REJECT by the driver itself: why, as a negative errno value */
};

/* Pieces of files that make up a region when laid end to end. */
struct shm_extents {
	uint64_t key; /* names the region in writes */
	uint64_t page_size;
	struct {
		uint64_t offset;
		uint64_t length;
	} at[SHM_FDS_MAX];
};

struct shm_packet {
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
int shm_socket_listen(const char *space, uint32_t addr, uint16_t service);
int shm_socket_dial(const char *space, uint32_t addr, uint16_t service);
int shm_socket_accept(int listener);

/* fds may be NULL. Returns 0, -EAGAIN, or why the socket is broken. */
int shm_socket_send(int sock, struct shm_packet *packet, const struct shm_fds *fds);

/*
 * Returns 0; -EAGAIN; -ECONNRESET once the peer has closed its end; -EPROTO for a packet of another
 * size or version; -EMFILE if this process had no room for the file descriptors.
 */
int shm_socket_receive(int sock, struct shm_packet *packet, struct shm_fds *fds);

/* Tell a dialler why this process cannot take its connection. */
void shm_socket_refuse(int sock, int reason);

/* Close every file descriptor in the set that is not -1. */
void shm_fds_close(struct shm_fds *fds);

#endif /* O2_SHM_LINK_H */
