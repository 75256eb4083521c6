/* SPDX-License-Identifier: BSD-3-Clause */
/* A device that gives less: see stingy.h. */
#include "stingy.h"

#include <errno.h>
#include <infiniband/verbs.h>

struct stingy stingy;

__typeof__(ibv_create_qp) __real_ibv_create_qp, __wrap_ibv_create_qp;
__typeof__(ibv_query_device) __real_ibv_query_device, __wrap_ibv_query_device;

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
	return error;
}
