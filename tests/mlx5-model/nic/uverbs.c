/* SPDX-License-Identifier: BSD-3-Clause */
/* The uverbs write() interface: contexts, queries, and dispatch of the other commands. */
#include <endian.h>
#include <errno.h>
#include <stdlib.h>

#include "device.h"

static LIST_HEAD(, context) contexts;

static void
context_close(void *owner)
{
	struct context *context = owner;

	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		struct object *object;

		for (uint32_t id = 0; (object = object_next(context, kind, &id)) != NULL;)
			object_destroy(object);
	}
	LIST_REMOVE(context, link);
	free(context);
}

static int
get_context(struct context *context, struct call *call)
{
	const struct ib_uverbs_get_context *in = call->in;
	const struct mlx5_ib_alloc_ucontext_req_v2 *request = DRIVER_DATA(in);
	struct ib_uverbs_get_context_resp *out = call->out;
	struct mlx5_ib_alloc_ucontext_resp *card = DRIVER_DATA(out);

	if (context != NULL)
		return -EINVAL;
	if (request->flags & MLX5_IB_ALLOC_UCTX_DEVX)
		return -EOPNOTSUPP;
	context = must_alloc(sizeof(*context));
	context->pid = call->pid;
	context->inode = call->inode;
	context->async_events = event_pipe_open(&call->fd, context_close, context);
	if (context->async_events == NULL) {
		free(context);
		return -EMFILE;
	}
	LIST_INSERT_HEAD(&contexts, context, link);
	out->num_comp_vectors = 1;
	*card = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = MAX_OBJECTS,
		.bf_reg_size = 2 * MODEL_BLUEFLAME_SIZE,
		.tot_bfregs = STATIC_REGISTERS,
		.num_dyn_bfregs = DYNAMIC_REGISTERS,
		.cache_line_size = 64,
		.max_sq_desc_sz = MAX_SEND_WQE_SIZE,
		.max_rq_desc_sz = MAX_RECV_WQE_SIZE,
		.max_send_wqebb = MAX_QUEUE_DEPTH,
		.max_recv_wr = MAX_QUEUE_DEPTH,
		.max_srq_recv_wr = MAX_QUEUE_DEPTH,
		.num_ports = 1,
		.response_length = sizeof(*card),
		.cqe_version = 1,
		.log_uar_size = 12,
		.num_uars_per_page = 1,
	};
	return 0;
}

static int
query_device(struct context *context, struct call *call)
{
	(void)context;
	*(struct ib_uverbs_query_device_resp *)call->out = (struct ib_uverbs_query_device_resp){
		.fw_ver = 16ULL << 32,
		.node_guid = htobe64(NODE_GUID),
		.sys_image_guid = htobe64(NODE_GUID),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~(uint64_t)(MODEL_PAGE_SIZE - 1),
		.vendor_id = 0x02c9,
		.vendor_part_id = 0x1017,
		.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW |
	                            IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		.max_qp = 1 << 18,
		.max_qp_wr = MAX_QUEUE_DEPTH,
		.max_sge = 30,
		.max_sge_rd = 30,
		.max_cq = MAX_OBJECTS,
		.max_cqe = (1 << 22) - 1,
		.max_mr = MAX_OBJECTS,
		.max_mw = MAX_OBJECTS,
		.max_pd = MAX_OBJECTS,
		.max_qp_rd_atom = 16,
		.max_qp_init_rd_atom = 16,
		.max_res_rd_atom = 16 << 18,
		.max_srq = MAX_OBJECTS,
		.max_srq_wr = MAX_QUEUE_DEPTH - 1,
		.max_srq_sge = 31,
		.max_pkeys = 1,
		.local_ca_ack_delay = 16,
		.phys_port_cnt = 1,
	};
	return 0;
}

static int
query_port(struct context *context, struct call *call)
{
	const struct ib_uverbs_query_port *in = call->in;

	(void)context;
	if (in->port_num != 1)
		return -EINVAL;
	*(struct ib_uverbs_query_port_resp *)call->out = (struct ib_uverbs_query_port_resp){
		.state = IBV_PORT_ACTIVE,
		.phys_state = 5, /* Link up. */
		.link_layer = IBV_LINK_LAYER_INFINIBAND,
		.lid = PORT_LID,
		.sm_lid = PORT_LID,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.max_msg_sz = MAX_MESSAGE_SIZE,
		.gid_tbl_len = 1,
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = 2,  /* 4X */
		.active_speed = 32, /* EDR */
	};
	return 0;
}

static int
alloc_pd(struct context *context, struct call *call)
{
	const struct object *pd = object_create(context, OBJECT_PD, NULL, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp *out = call->out;
	struct mlx5_ib_alloc_pd_resp *card = DRIVER_DATA(out);

	if (pd == NULL)
		return -ENOMEM;
	out->pd_handle = pd->id;
	card->pdn = pd->id;
	return 0;
}

static int
destroy(struct context *context, struct call *call, enum object_kind kind, uint32_t handle)
{
	struct object *object = object_find(context, kind, handle);
	int events_read = object != NULL ? object_destroy(object) : -EINVAL;

	if (events_read < 0)
		return events_read;
	*(uint32_t *)call->out = events_read;
	return 0;
}

static int
dealloc_pd(struct context *context, struct call *call)
{
	return destroy(context, call, OBJECT_PD, *(const uint32_t *)call->in);
}

static int
destroy_mkey(struct context *context, struct call *call)
{
	return destroy(context, call, OBJECT_MKEY, *(const uint32_t *)call->in);
}

static int
destroy_qp(struct context *context, struct call *call)
{
	const struct ib_uverbs_destroy_qp *in = call->in;
	struct qp *qp = object_find(context, OBJECT_QP, in->qp_handle);

	if (qp != NULL)
		qp_write_held_cqes(qp);
	return destroy(context, call, OBJECT_QP, in->qp_handle);
}

static int
destroy_srq(struct context *context, struct call *call)
{
	const struct ib_uverbs_destroy_srq *in = call->in;

	return destroy(context, call, OBJECT_SRQ, in->srq_handle);
}

/* The libraries fall back from what is missing here, such as the extended commands. */
static command_handler *const handlers[] = {
	[IB_USER_VERBS_CMD_GET_CONTEXT] = get_context,
	[IB_USER_VERBS_CMD_QUERY_DEVICE] = query_device,
	[IB_USER_VERBS_CMD_QUERY_PORT] = query_port,
	[IB_USER_VERBS_CMD_ALLOC_PD] = alloc_pd,
	[IB_USER_VERBS_CMD_DEALLOC_PD] = dealloc_pd,
	[IB_USER_VERBS_CMD_REG_MR] = mkey_register,
	[IB_USER_VERBS_CMD_DEREG_MR] = destroy_mkey,
	[IB_USER_VERBS_CMD_ALLOC_MW] = mkey_allocate_window,
	[IB_USER_VERBS_CMD_DEALLOC_MW] = destroy_mkey,
	[IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = cq_create_channel,
	[IB_USER_VERBS_CMD_CREATE_CQ] = cq_create,
	[IB_USER_VERBS_CMD_DESTROY_CQ] = cq_destroy,
	[IB_USER_VERBS_CMD_CREATE_QP] = qp_create,
	[IB_USER_VERBS_CMD_QUERY_QP] = qp_query,
	[IB_USER_VERBS_CMD_MODIFY_QP] = qp_modify,
	[IB_USER_VERBS_CMD_DESTROY_QP] = destroy_qp,
	[IB_USER_VERBS_CMD_CREATE_SRQ] = srq_create,
	[IB_USER_VERBS_CMD_DESTROY_SRQ] = destroy_srq,
};

static struct context *
find_context(uint64_t inode)
{
	struct context *context;

	LIST_FOREACH(context, &contexts, link)
		if (context->inode == inode)
			break;
	return context;
}

int
verbs_register_dmabuf(uint64_t inode, struct model_dmabuf *dmabuf)
{
	struct context *context = find_context(inode);

	return context != NULL ? mkey_register_dmabuf(context, dmabuf) : -EINVAL;
}

int
verbs_command(struct call *call, uint64_t *response, size_t *response_size)
{
	const struct ib_uverbs_cmd_hdr *header = call->in;
	struct context *context = find_context(call->inode);

	if (header->command >= ARRAY_SIZE(handlers) || handlers[header->command] == NULL)
		return -EOPNOTSUPP;
	if (context == NULL && header->command != IB_USER_VERBS_CMD_GET_CONTEXT)
		return -EINVAL;
	call->in = header + 1;
	*response = *(const uint64_t *)call->in;
	*response_size = header->out_words * sizeof(uint32_t);
	return handlers[header->command](context, call);
}
