/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The NIC process: the kernel, the cards and the switch of one private fabric, in one thread.
 *
 * It reaches its clients' memory as a card does, from outside, so a stopped client still receives
 * and a killed one is cleaned up after. This header has what all its parts share.
 */
#ifndef MLX5_MODEL_NIC_H
#define MLX5_MODEL_NIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "control.h"
#include "protocol.h"

#define NODE_GUID 0x0002c90300000001ULL
#define PORT_LID 1

/* Times are in microseconds. A tick is how often the NIC looks for what no doorbell announces. */
#define NEVER UINT64_MAX
#define TICK_US 1000

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* A command, with the buffers that the kernel would copy in and out. */
struct call {
	pid_t pid;
	uint64_t inode;
	const void *in; /* What follows the header, padded with zeros. */
	void *out;      /* Zeroed. */
	int fd;         /* A descriptor for the caller, whose number starts the response; or -1. */
};

#define COMMAND_MAX 1024

/* host.c */

extern struct mlx5_model_counters counters;

/* Reports what no correct driver does. The run fails, whatever the command's own status. */
__attribute__((format(printf, 1, 2))) void violation(const char *format, ...);
unsigned int violation_count(void);
void *must_alloc(size_t size);
uint64_t now_us(void);
bool dma_read(pid_t pid, uint64_t address, void *data, size_t length);
/* The last byte lands last, which is what a poller looks at. */
bool dma_write(pid_t pid, uint64_t address, const void *data, size_t length);
/* Finds the device file and the offset in it of a doorbell address. False if it is not one. */
bool uar_locate(pid_t pid, uint64_t address, uint64_t *inode, uint64_t *offset);

/* harsh.c */

extern bool harsh_mode;

void harsh_init(void);
uint64_t harsh_new_stream(void);
/* Outside the harsh mode, these return false and 0. */
bool harsh_chance(uint64_t *stream, unsigned int one_in);
uint64_t harsh_delay_us(uint64_t *stream);

/* event_pipe.c: a descriptor on which a client sleeps. Its closing frees what it stands for. */

struct event_pipe {
	LIST_ENTRY(event_pipe) link;
	int fd;
	uint64_t inode;
	unsigned int references;
	void (*closed)(void *owner);
	void *owner;
};

/* Returns a descriptor that is readable when event_pipes_reap() has work. */
int event_pipes_init(void);
void event_pipes_reap(void);
/* Returns NULL if descriptors ran out. The client's end goes to `client_fd`. */
struct event_pipe *event_pipe_open(int *client_fd, void (*closed)(void *owner), void *owner);
struct event_pipe *event_pipe_find(uint64_t inode);
void event_pipe_release(struct event_pipe *pipe);
void event_pipe_post(struct event_pipe *pipe, const void *event, size_t size);
/* Takes back the unread events that start with `handle`, and returns their number. */
unsigned int event_pipe_recall(struct event_pipe *pipe, uint64_t handle, size_t size);
void event_pipe_clear(struct event_pipe *pipe);

/* server.c */

int server_open(const char *path);
/* Serves clients until `stop_fd` is readable. */
void server_run(int stop_fd);

/* sysfs.c */

int sysfs_create(const char *root);

/* The two command sets. Each takes a whole write() and says where its response goes. */

int verbs_command(struct call *call, uint64_t *response, size_t *response_size);
int cm_command(struct call *call, uint64_t *response, size_t *response_size);
int cm_open(int *client_fd);
/* The one command that has no write() form. */
int verbs_register_dmabuf(uint64_t inode, struct model_dmabuf *dmabuf);
/* See mlx5_model_lose_acks(). */
int cm_lose_acks(uint32_t addr, uint32_t count);

/* doorbell.c */

int doorbell_store(pid_t pid, uint64_t address, const uint8_t value[8], struct model_reply *reply);
void doorbell_step(void);

/* qp.c and cq.c. Each tick does the work that is due, and returns when more will be, or NEVER. */

uint64_t qp_tick(void);
uint64_t cq_tick(void);
/* Returns whether there is such a QP. */
bool qp_lose_acks(uint32_t number, uint32_t count);

#endif
