/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys: regions, windows, the UMR WQEs that bind them, and the checks on every access. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device.h"

#define ANY_QP 0xffffff
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
/* All that the kernel allows on a dma-buf. IBV_ACCESS_MW_BIND is not among them. */
#define DMABUF_ACCESS                                                        \
	(IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_REMOTE_ATOMIC | \
	 IBV_ACCESS_RELAXED_ORDERING)

#define MASK(field) MLX5_WQE_UMR_CTRL_MKEY_MASK_##field
#define MASK_ALWAYS (MASK(FREE) | MASK(MKEY))
#define MASK_BIND                                                                             \
	(MASK(LEN) | MASK(START_ADDR) | MASK(ACCESS_LOCAL_WRITE) | MASK(ACCESS_REMOTE_READ) | \
	 MASK(ACCESS_REMOTE_WRITE) | MASK(ACCESS_ATOMIC))

struct mkey {
	struct object object;
	uint8_t tag; /* The key's low byte. */
	bool free;
	enum ibv_mw_type window_type; /* 0 for a region. */
	unsigned int access;
	uint32_t qpn;
	uint64_t start;
	uint64_t length;
	/* What `start` stands for: an address of process `pid`, or for a window one in a region. */
	uint64_t target;
	pid_t pid;
	uint32_t region_key;
	/* A dma-buf, which the NIC process maps for itself. */
	void *mapping;
	size_t mapping_size;
	/* A window's latest UMR: its QP's serial number, and its place in the send queue. */
	uint64_t umr_qp;
	uint64_t umr_position;
};

/* The one UMR layout that is modelled: an inline list of one extent. */
struct umr {
	struct mlx5_wqe_ctrl_seg ctrl;
	struct mlx5_wqe_umr_ctrl_seg control;
	uint8_t context[sizeof(struct mlx5_wqe_mkey_context_seg)];
	struct mlx5_wqe_umr_klm_seg extent;
	uint8_t padding[3 * SEGMENT_SIZE];
};

static uint32_t
key_of(const struct mkey *mkey)
{
	return mkey->object.id << 8 | mkey->tag;
}

static bool
covers(const struct mkey *mkey, uint64_t address, uint64_t length)
{
	return address >= mkey->start && length <= mkey->length &&
	       address - mkey->start <= mkey->length - length;
}

static struct mkey *
find_valid(const struct object *pd, uint32_t key)
{
	struct mkey *mkey = object_find(pd->context, OBJECT_MKEY, key >> 8);

	return mkey != NULL && mkey->object.pd == pd && key_of(mkey) == key && !mkey->free ? mkey
	                                                                                   : NULL;
}

/* Makes a region that the caller then gives its memory. */
static int
region_create(struct context *context, uint32_t pd_handle, uint64_t start, uint64_t length,
              unsigned int access, struct mkey **out)
{
	struct object *pd = object_find(context, OBJECT_PD, pd_handle);
	struct mkey *region;

	if (pd == NULL || length == 0 ||
	    ((access & IBV_ACCESS_REMOTE_WRITE) && !(access & IBV_ACCESS_LOCAL_WRITE)))
		return -EINVAL;
	if (access & IBV_ACCESS_ON_DEMAND)
		return -EOPNOTSUPP;
	region = object_create(context, OBJECT_MKEY, pd, sizeof(*region));
	if (region == NULL)
		return -ENOMEM;
	region->tag = region->object.id * 7;
	region->access = access;
	region->qpn = ANY_QP;
	region->start = start;
	region->length = length;
	*out = region;
	return 0;
}

int
mkey_register(struct context *context, struct call *call)
{
	const struct ib_uverbs_reg_mr *in = call->in;
	struct ib_uverbs_reg_mr_resp *out = call->out;
	struct mkey *region;
	uint8_t probe;
	int status = region_create(context, in->pd_handle, in->hca_va, in->length, in->access_flags,
	                           &region);

	if (status != 0)
		return status;
	if (!dma_read(call->pid, in->start, &probe, 1) ||
	    !dma_read(call->pid, in->start + in->length - 1, &probe, 1)) {
		object_destroy(&region->object);
		return -EFAULT;
	}
	region->pid = call->pid;
	region->target = in->start;
	out->mr_handle = region->object.id;
	out->lkey = key_of(region);
	out->rkey = key_of(region);
	return 0;
}

/* A memfd stands in for a dma-buf. The errors are those that the kernel gives. */
static int
map_dmabuf(struct mkey *region, const struct model_dmabuf *dmabuf)
{
	static const char memfd[] = "/memfd:";
	char path[64], name[sizeof(memfd)] = "";
	void *mapping = MAP_FAILED;
	struct stat st;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", region->object.context->pid, dmabuf->fd);
	if (readlink(path, name, sizeof(name) - 1) < 0)
		return -EBADF;
	if (strcmp(name, memfd) != 0 || (dmabuf->offset - dmabuf->iova) % MODEL_PAGE_SIZE != 0)
		return -EINVAL;
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (fstat(fd, &st) == 0 && dmabuf->offset <= (uint64_t)st.st_size &&
	    dmabuf->length <= st.st_size - dmabuf->offset)
		mapping = mmap(NULL, st.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (mapping == MAP_FAILED)
		return -EINVAL;
	region->mapping = mapping;
	region->mapping_size = st.st_size;
	region->pid = getpid();
	region->target = (uintptr_t)mapping + dmabuf->offset;
	return 0;
}

int
mkey_register_dmabuf(struct context *context, struct model_dmabuf *dmabuf)
{
	struct mkey *region;
	int status;

	if (dmabuf->access & ~DMABUF_ACCESS)
		return -EINVAL;
	status = region_create(context, dmabuf->pd_handle, dmabuf->iova, dmabuf->length,
	                       dmabuf->access, &region);
	if (status != 0)
		return status;
	status = map_dmabuf(region, dmabuf);
	if (status != 0) {
		object_destroy(&region->object);
		return status;
	}
	dmabuf->mr_handle = region->object.id;
	dmabuf->key = key_of(region);
	return 0;
}

void
mkey_release(struct object *object)
{
	struct mkey *mkey = (struct mkey *)object;

	if (mkey->mapping != NULL)
		munmap(mkey->mapping, mkey->mapping_size);
}

int
mkey_allocate_window(struct context *context, struct call *call)
{
	const struct ib_uverbs_alloc_mw *in = call->in;
	struct ib_uverbs_alloc_mw_resp *out = call->out;
	struct object *pd = object_find(context, OBJECT_PD, in->pd_handle);
	struct mkey *window;

	if (pd == NULL || (in->mw_type != IBV_MW_TYPE_1 && in->mw_type != IBV_MW_TYPE_2))
		return -EINVAL;
	window = object_create(context, OBJECT_MKEY, pd, sizeof(*window));
	if (window == NULL)
		return -ENOMEM;
	window->window_type = in->mw_type;
	window->free = true;
	window->qpn = ANY_QP;
	out->mw_handle = window->object.id;
	out->rkey = key_of(window);
	return 0;
}

pid_t
mkey_translate(const struct qp *qp, const struct object *pd, uint32_t key, unsigned int access,
               uint64_t *address, uint64_t length)
{
	const struct mkey *mkey = find_valid(pd, key);

	if (mkey == NULL || (mkey->access & access) != access || !covers(mkey, *address, length) ||
	    (mkey->qpn != ANY_QP && mkey->qpn != qp->object.id))
		return 0;
	if (mkey->window_type != 0) {
		*address += mkey->target - mkey->start;
		mkey = find_valid(pd, mkey->region_key);
		if (mkey == NULL || !(access & REMOTE_ACCESS))
			return 0;
	}
	*address += mkey->target - mkey->start;
	return mkey->pid;
}

bool
mkey_invalidate(const struct qp *qp, uint32_t key)
{
	struct mkey *window = find_valid(qp->object.pd, key);

	if (window == NULL || window->qpn != qp->object.id)
		return false;
	window->free = true;
	window->qpn = ANY_QP;
	return true;
}

static bool
all_zero(const uint8_t *bytes, size_t length)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0;
}

/* Holds a UMR to what libmlx5 writes, which is all that is known to work on a card. */
static const char *
umr_fault(const struct wqe *wqe, const struct umr *umr, bool binds, bool type_2)
{
	const struct mlx5_wqe_umr_ctrl_seg *control = &umr->control;
	uint8_t check =
		binds ? MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE : MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN;
	uint64_t mask = MASK_ALWAYS | (binds ? MASK_BIND : 0) | (type_2 ? MASK(QPN) : 0);

	if (wqe->size != (binds ? sizeof(*umr) : offsetof(struct umr, extent)))
		return "the UMR has the wrong size";
	if (control->flags != (MLX5_WQE_UMR_CTRL_FLAG_INLINE |
	                       MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET | (type_2 ? check : 0)))
		return "the UMR has the wrong flags";
	if (be64toh(control->mkey_mask) != mask)
		return "the UMR has the wrong field mask";
	if (be16toh(control->klm_octowords) != (binds ? 4 : 0) || control->translation_offset != 0)
		return "the UMR has the wrong translation size or offset";
	if (!all_zero(control->rsvd0, sizeof(control->rsvd0)) ||
	    !all_zero(control->rsvd1, sizeof(control->rsvd1)) ||
	    (binds && !all_zero(umr->padding, sizeof(umr->padding))))
		return "the UMR has reserved bytes set";
	return NULL;
}

static bool
bind_window(struct mkey *window, const struct mlx5_wqe_mkey_context_seg *wanted,
            const struct mlx5_wqe_umr_klm_seg *extent)
{
	const struct mkey *region = find_valid(window->object.pd, be32toh(extent->mkey));
	bool writable = wanted->access_flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE;
	bool readable = wanted->access_flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ;
	unsigned int needed = writable ? IBV_ACCESS_LOCAL_WRITE : 0;
	uint64_t length = be64toh(wanted->len);

	/* Verbs requires this right, but gives no way to ask for it on a dma-buf. */
	if (region != NULL && region->mapping == NULL)
		needed |= IBV_ACCESS_MW_BIND;
	if (region == NULL || (region->access & needed) != needed || length == 0 ||
	    length != be32toh(extent->byte_count) ||
	    !covers(region, be64toh(extent->address), length) ||
	    (window->window_type == IBV_MW_TYPE_2 && !window->free))
		return false;
	window->access =
		(writable ? IBV_ACCESS_REMOTE_WRITE : 0) | (readable ? IBV_ACCESS_REMOTE_READ : 0);
	window->start = be64toh(wanted->start_addr);
	window->length = length;
	window->target = be64toh(extent->address);
	window->region_key = key_of(region);
	return true;
}

/* A card may run two UMRs at once, unless a fence or a completion lies between them. */
static bool
races_earlier_umr(const struct qp *qp, const struct mkey *window)
{
	const struct send_queue *sq = &qp->sq;
	uint64_t reported = sq->started - (uint16_t)(sq->started - sq->reported);

	return window->umr_qp == qp->serial && window->umr_position >= MAX(sq->fenced, reported);
}

uint8_t
mkey_execute_umr(struct qp *qp, const struct wqe *wqe)
{
	const struct umr *umr = (const struct umr *)wqe->bytes;
	const struct mlx5_wqe_mkey_context_seg *wanted = (const void *)umr->context;
	/* The tag is not compared: libmlx5 zeroes it on invalidation and then names the old one. */
	struct mkey *window = object_find(NULL, OBJECT_MKEY, be32toh(wqe->ctrl.imm) >> 8);
	bool binds = !(wanted->free & MLX5_WQE_MKEY_CONTEXT_FREE);
	uint32_t qpn = be32toh(wanted->qpn_mkey) >> 8;
	const char *fault;
	bool type_2;

	if (window == NULL || window->window_type == 0 || window->object.pd != qp->object.pd)
		return MLX5_CQE_SYNDROME_MW_BIND_ERR;
	type_2 = window->window_type == IBV_MW_TYPE_2;
	fault = umr_fault(wqe, umr, binds, type_2);
	if (fault == NULL && qpn != (binds && type_2 ? qp->object.id : ANY_QP))
		fault = "the UMR names the wrong QP";
	if (fault == NULL && races_earlier_umr(qp, window))
		fault = "the window's previous UMR has neither completed nor been fenced";
	if (fault != NULL)
		return wqe_malformed(qp, wqe, fault);
	if (binds ? !bind_window(window, wanted, &umr->extent)
	          : type_2 && window->qpn != qp->object.id)
		return MLX5_CQE_SYNDROME_MW_BIND_ERR;
	counters.umrs++;
	qp->sq.fence_due = binds;
	window->umr_qp = qp->serial;
	window->umr_position = qp->sq.started;
	window->free = !binds;
	window->qpn = qpn;
	window->tag = be32toh(wanted->qpn_mkey);
	return SYNDROME_NONE;
}
