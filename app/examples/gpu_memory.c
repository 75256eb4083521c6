/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves data between the GPUs of two hosts. "gpu-memory NID" keeps one block in GPU memory, and
 * "gpu-memory NID PEER" PUTs that block, GETs it back and compares.
 *
 * THIS HAS NOT RUN ON A GPU, and its ROCm part has not even been compiled. It shows where CUDA
 * and ROCm plug in: the library needs only a dma-buf and a copy function. Choose one with
 * -DWITH_CUDA (link -lcudart -lcuda) or -DWITH_ROCM (link -lamdhip64 -lhsa-runtime64). With
 * neither, a memfd stands in for the GPU. Only the device model of doc/mlx5.md takes that for a
 * dma-buf.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <o2pmd.h>

#define BLOCK ((size_t)O2_MTU)
#define PORTAL 10

/*
 * gpu_alloc() allocates gpu->length bytes, and sets addr, fd and offset. gpu_copy() copies in
 * either direction, and has finished when it returns.
 */
#if defined(WITH_CUDA)
#include <cuda.h>
#include <cuda_runtime_api.h>

static bool
gpu_alloc(struct o2_dmabuf *gpu)
{
	return cudaMalloc(&gpu->addr, gpu->length) == cudaSuccess &&
	       cuMemGetHandleForAddressRange(&gpu->fd, (CUdeviceptr)gpu->addr, gpu->length,
	                                     CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
	                                     0) == CUDA_SUCCESS;
}

static void
gpu_copy(void *to, const void *from, size_t length, void *gpu)
{
	(void)gpu;
	/* From pageable memory, cudaMemcpy() may return before the data has reached the GPU. */
	if (cudaMemcpy(to, from, length, cudaMemcpyDefault) != cudaSuccess ||
	    cudaStreamSynchronize(0) != cudaSuccess)
		abort();
}
#elif defined(WITH_ROCM)
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>

static bool
gpu_alloc(struct o2_dmabuf *gpu)
{
	return hipMalloc(&gpu->addr, gpu->length) == hipSuccess &&
	       hsa_amd_portable_export_dmabuf(gpu->addr, gpu->length, &gpu->fd, &gpu->offset) ==
	               HSA_STATUS_SUCCESS;
}

static void
gpu_copy(void *to, const void *from, size_t length, void *gpu)
{
	(void)gpu;
	if (hipMemcpy(to, from, length, hipMemcpyDefault) != hipSuccess)
		abort();
}
#else
#include <sys/mman.h>
#include <unistd.h>

/* As with a real device pointer, the CPU faults if it touches addr. */
static bool
gpu_alloc(struct o2_dmabuf *gpu)
{
	gpu->addr = mmap(NULL, gpu->length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	gpu->fd = memfd_create("gpu", MFD_CLOEXEC);
	return gpu->addr != MAP_FAILED && ftruncate(gpu->fd, gpu->length) == 0;
}

static void
gpu_copy(void *to, const void *from, size_t length, void *arg)
{
	const struct o2_dmabuf *gpu = arg;
	uintptr_t to_offset = (uintptr_t)to - (uintptr_t)gpu->addr;
	ssize_t copied = to_offset < gpu->length ? pwrite(gpu->fd, from, length, to_offset)
	                                         : pread(gpu->fd, to, length,
	                                                 (uintptr_t)from - (uintptr_t)gpu->addr);

	if (copied != (ssize_t)length)
		abort();
}
#endif

static struct o2_dmabuf gpu = {.length = 2 * BLOCK, .copy = gpu_copy, .copy_arg = &gpu};
static struct o2_mem *region;
static struct o2_port *port;

static void
drive(void)
{
	if (o2_port_poll(port) == 0)
		o2_port_wait(port, -1);
}

/* Moves one block of GPU memory: as a request to the peer or, with rx, as the answer to one. */
static int
move_block(char *block, o2_nid_t peer, enum o2_op op, const struct o2_rx *rx)
{
	struct o2_queue *queue = o2_port_queue(port, 0);
	struct o2_tx *tx;
	int status = o2_tx_alloc(port, &tx, 1);

	if (status < 0)
		return status;
	*tx = (struct o2_tx){
		.nid = peer, .op = op, .portal = PORTAL, .flags = op == O2_PUT ? O2_TX_ACK : 0};
	tx->buf = block; /* a device pointer */
	tx->length = BLOCK;
	tx->mem = region;
	if (rx != NULL)
		o2_rx_accept(queue, rx, tx);
	else
		while (o2_tx_burst(queue, &tx, 1) == 0)
			drive();
	while (o2_tx_done(queue, &tx, 1) == 0)
		drive();
	status = tx->status;
	o2_tx_free(port, &tx, 1);
	if (status != 0)
		fprintf(stderr, "the transfer failed: %s\n", o2_strerror(status));
	return status;
}

/* Takes PUTs into the block, and ends once a GET has read it. */
static bool
serve(void)
{
	struct o2_rx rx;

	fputs("listening\n", stderr);
	do {
		while (o2_rx_burst(o2_port_queue(port, 0), &rx, 1) == 0)
			drive();
		if (move_block(gpu.addr, rx.nid, rx.op, &rx) != 0)
			return false;
	} while (rx.op != O2_GET);
	return true;
}

static bool
put_and_get(o2_nid_t peer)
{
	static uint32_t sent[BLOCK / sizeof(uint32_t)], returned[BLOCK / sizeof(uint32_t)];
	char *source = gpu.addr, *sink = source + BLOCK;
	bool same;

	for (uint32_t i = 0; i < BLOCK / sizeof(uint32_t); i++)
		sent[i] = ~i;
	gpu_copy(source, sent, BLOCK, &gpu);
	if (move_block(source, peer, O2_PUT, NULL) != 0 ||
	    move_block(sink, peer, O2_GET, NULL) != 0)
		return false;
	gpu_copy(returned, sink, BLOCK, &gpu);
	same = memcmp(sent, returned, BLOCK) == 0;
	puts(same ? "the block came back intact" : "the block came back changed");
	return same;
}

int
main(int argc, char **argv)
{
	struct o2_error error = {.text = "usage: gpu-memory NID [PEER]"};
	struct o2_conf *conf = o2_conf_create();
	o2_nid_t peer = 0;
	bool worked = false;

	if (!gpu_alloc(&gpu))
		fputs("cannot allocate GPU memory and export it as a dma-buf\n", stderr);
	else if (argc < 2 || conf == NULL || o2_conf_set(conf, "nid", argv[1], &error) < 0 ||
	         (argc > 2 && o2_nid_parse(argv[2], &peer, &error) < 0) ||
	         o2_eal_init(0, NULL, conf, &error) < 0 || o2_port_open(conf, &port, &error) < 0 ||
	         o2_mem_register_dmabuf(port, &gpu, &region, &error) < 0)
		fprintf(stderr, "%s\n", error.text);
	else
		worked = argc > 2 ? put_and_get(peer) : serve();
	o2_port_close(port);
	o2_conf_free(conf);
	return !worked;
}
