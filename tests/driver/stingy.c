/* SPDX-License-Identifier: BSD-3-Clause */
/* A device that gives less: see stingy.h. */
#include "stingy.h"

#include <errno.h>
#include <stdio.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

struct stingy stingy;

__typeof__(ibv_create_qp) __real_ibv_create_qp, __wrap_ibv_create_qp;
__typeof__(ibv_query_device) __real_ibv_query_device, __wrap_ibv_query_device;
__typeof__(ibv_open_device) __real_ibv_open_device, __wrap_ibv_open_device;
__typeof__(ibv_modify_qp) __real_ibv_modify_qp, __wrap_ibv_modify_qp;
__typeof__(ibv_reg_mr_iova2) __real_ibv_reg_mr_iova2, __wrap_ibv_reg_mr_iova2;
__typeof__(ibv_get_device_list) __real_ibv_get_device_list, __wrap_ibv_get_device_list;
__typeof__(ibv_free_device_list) __real_ibv_free_device_list, __wrap_ibv_free_device_list;
__typeof__(rdma_init_qp_attr) __real_rdma_init_qp_attr, __wrap_rdma_init_qp_attr;

static int (*real_query_port)(struct ibv_context *, uint8_t, struct ibv_port_attr *, size_t);
static struct ibv_device unusable_device = {.transport_type = IBV_TRANSPORT_UNSPECIFIED};
static struct ibv_device *unusable_list[] = {&unusable_device, NULL};

struct ibv_qp *
__wrap_ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp *qp;

	if (stingy.max_receives > 0 && attr->cap.max_recv_wr > stingy.max_receives) {
		errno = stingy.qp_errno;
		return NULL;
	}
	if ((stingy.limits_inline && attr->cap.max_inline_data > stingy.max_inline) ||
	    (stingy.max_qp_wr > 0 && attr->cap.max_send_wr > (uint32_t)stingy.max_qp_wr)) {
		if (!stingy.forgets_errno)
			errno = EINVAL;
		return NULL;
	}
	qp = __real_ibv_create_qp(pd, attr);
	if (stingy.limits_inline && attr->cap.max_inline_data > stingy.max_inline)
		attr->cap.max_inline_data = stingy.max_inline;
	return qp;
}

int
__wrap_ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	int error = __real_ibv_query_device(context, attr);

	if (stingy.max_qp_wr > 0)
		attr->max_qp_wr = stingy.max_qp_wr;
	if (stingy.max_cqe > 0)
		attr->max_cqe = stingy.max_cqe;
	if (stingy.max_mr_size > 0)
		attr->max_mr_size = stingy.max_mr_size;
	if (stingy.hides_windows)
		attr->device_cap_flags &=
			~(IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	if (stingy.no_srq)
		attr->max_srq = attr->max_srq_wr = 0;
	if (stingy.vendor_id != 0)
		attr->vendor_id = stingy.vendor_id;
	return error;
}

static int
query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr, size_t size)
{
	int error = real_query_port(context, port, attr, size);

	attr->link_layer = stingy.link_layer;
	return error;
}

/* ibv_alloc_mw() and ibv_query_port() are inline calls through the context. */
struct ibv_context *
__wrap_ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = __real_ibv_open_device(device);

	if (context != NULL && stingy.cannot_alloc_mw)
		context->ops.alloc_mw = NULL;
	if (context != NULL && stingy.link_layer != 0) {
		real_query_port = verbs_get_ctx(context)->query_port;
		verbs_get_ctx(context)->query_port = query_port;
	}
	return context;
}

int
__wrap_rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	int status = __real_rdma_init_qp_attr(id, attr, mask);

	if (status == 0 && stingy.path_mtu != 0)
		attr->path_mtu = stingy.path_mtu;
	return status;
}

int
__wrap_ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	if (mask & IBV_QP_AV)
		stingy.traffic_class = attr->ah_attr.grh.traffic_class;
	/* The device underneath knows no larger one. */
	if ((mask & IBV_QP_PATH_MTU) && attr->path_mtu > IBV_MTU_4096)
		attr->path_mtu = IBV_MTU_4096;
	return __real_ibv_modify_qp(qp, attr, mask);
}

struct ibv_mr *
__wrap_ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                        unsigned int access)
{
	++*(access & IBV_ACCESS_RELAXED_ORDERING ? &stingy.relaxed_regions
	                                         : &stingy.strict_regions);
	return __real_ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

struct ibv_device **
__wrap_ibv_get_device_list(int *count)
{
	if (stingy.unusable == NULL)
		return __real_ibv_get_device_list(count);
	snprintf(unusable_device.name, sizeof(unusable_device.name), "%s", stingy.unusable);
	if (count != NULL)
		*count = 1;
	return unusable_list;
}

void
__wrap_ibv_free_device_list(struct ibv_device **list)
{
	if (list != unusable_list)
		__real_ibv_free_device_list(list);
}
