/* SPDX-License-Identifier: BSD-3-Clause */
/* What the preloaded shim and the model's NIC process say to each other. */
#ifndef MLX5_MODEL_PROTOCOL_H
#define MLX5_MODEL_PROTOCOL_H

#include <stdint.h>

/* The path of the NIC's socket. Each thread has a connection, with one request in flight. */
#define MODEL_SOCKET_ENV "MLX5_MODEL_SOCKET"
/* If set, doorbells are not trapped, and the device moves only in mlx5_model_step(). */
#define MODEL_STEPPED_ENV "MLX5_MODEL_STEPPED"
/* If set, it is the seed of the harsh mode. */
#define MODEL_HARSH_ENV "MLX5_MODEL_HARSH"
/* If set, rdma_cm gives this enum ibv_mtu for every path, as Omni-Path gives 6 or 7. */
#define MODEL_PATH_MTU_ENV "MLX5_MODEL_PATH_MTU"
/* The name of the memory file that stands in for the verbs device and its doorbell pages. */
#define MODEL_UAR_NAME "mlx5-model-uar"

#define MODEL_PAGE_SIZE 4096
/* A send register has two halves of this size, used in turn. */
#define MODEL_BLUEFLAME_SIZE 256

enum model_op {
	MODEL_OPEN_CM,       /* Returns an event channel's descriptor. */
	MODEL_VERBS_COMMAND, /* A write() of `length` bytes at `address` to file `inode`. */
	MODEL_CM_COMMAND,    /* Likewise. */
	MODEL_DOORBELL,      /* A store to `address` that starts with `value`. */
	MODEL_VIOLATION,     /* The text of `length` bytes at `address` describes one. */
	MODEL_STEP,
	MODEL_REGISTER_DMABUF, /* The struct model_dmabuf at `address`, on file `inode`. */
	MODEL_READ_COUNTERS,   /* To `address`. */
	MODEL_LOSE_ACKS,       /* `length` of them, for the IPv4 `address`. */
};

struct model_dmabuf {
	uint64_t offset;
	uint64_t length;
	uint64_t iova;
	int32_t fd;
	uint32_t pd_handle;
	uint32_t access;
	/* The NIC fills these in. */
	uint32_t mr_handle;
	uint32_t key;
};

struct model_request {
	enum model_op op;
	uint32_t length;
	uint64_t address;
	uint64_t inode;
	uint8_t value[8];
};

struct model_reply {
	int32_t status;
	/* What BlueFlame may write after this doorbell; the size is 0 if it must not be used. */
	uint32_t blueflame_size;
	uint8_t blueflame[MODEL_BLUEFLAME_SIZE];
	/* Where the number of the descriptor that comes with the reply belongs, if anywhere. */
	uint64_t fd_address;
};

#endif
