/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_cm event channels, the life of an id, and dispatch of the other commands. */
#include <errno.h>
#include <stdlib.h>

#include "cm.h"

struct cm_event {
	TAILQ_ENTRY(cm_event) link;
	struct cm_id *owner;
	struct cm_id *id;
	struct rdma_ucm_event_resp body;
};

TAILQ_HEAD(cm_event_list, cm_event);

struct cm_channel {
	struct event_pipe *pipe; /* Readable while there are events. */
	struct cm_event_list events;
};

struct cm_id_list cm_ids;

struct cm_id *
cm_id_create(struct cm_channel *channel, uint64_t user_handle)
{
	static uint32_t last_handle;
	struct cm_id *id = must_alloc(sizeof(*id));

	id->channel = channel;
	id->handle = ++last_handle;
	id->user_handle = user_handle;
	LIST_INSERT_HEAD(&cm_ids, id, link);
	return id;
}

void
cm_post(struct cm_id *owner, struct cm_id *id, enum rdma_cm_event_type type, int status,
        const struct rdma_ucm_conn_param *param)
{
	struct cm_event *event;

	/* The kernel too drops events for a request that has not been accepted. */
	if (owner->user_handle == 0)
		return;
	event = must_alloc(sizeof(*event));
	event->owner = owner;
	event->id = id;
	event->body.uid = owner->user_handle;
	event->body.id = id->handle;
	event->body.event = type;
	event->body.status = status;
	if (param != NULL)
		event->body.param.conn = *param;
	TAILQ_INSERT_TAIL(&owner->channel->events, event, link);
	event_pipe_post(owner->channel->pipe, "", 1);
}

static void
event_remove(struct cm_channel *channel, struct cm_event *event)
{
	TAILQ_REMOVE(&channel->events, event, link);
	free(event);
	if (TAILQ_EMPTY(&channel->events))
		event_pipe_clear(channel->pipe);
}

static void
id_free(struct cm_id *id)
{
	cm_abandon(id);
	LIST_REMOVE(id, link);
	free(id);
}

/* Unread events go with the id, and so do a listener's unread connection requests. */
static void
id_destroy(struct cm_id *id)
{
	struct cm_event *next;

	for (struct cm_event *event = TAILQ_FIRST(&id->channel->events); event != NULL;
	     event = next) {
		next = TAILQ_NEXT(event, link);
		if (event->owner != id)
			continue;
		if (event->id != id)
			id_free(event->id);
		event_remove(id->channel, event);
	}
	id_free(id);
}

static void
channel_close(void *owner)
{
	struct cm_channel *channel = owner;
	struct cm_event *next_event;
	struct cm_id *next_id;

	for (struct cm_id *id = LIST_FIRST(&cm_ids); id != NULL; id = next_id) {
		next_id = LIST_NEXT(id, link);
		if (id->channel == channel)
			id_free(id);
	}
	for (struct cm_event *event = TAILQ_FIRST(&channel->events); event != NULL;
	     event = next_event) {
		next_event = TAILQ_NEXT(event, link);
		free(event);
	}
	free(channel);
}

int
cm_open(int *client_fd)
{
	struct cm_channel *channel = must_alloc(sizeof(*channel));

	TAILQ_INIT(&channel->events);
	channel->pipe = event_pipe_open(client_fd, channel_close, channel);
	if (channel->pipe != NULL)
		return 0;
	free(channel);
	return -EMFILE;
}

static int
create_id(struct cm_channel *channel, struct call *call)
{
	const struct rdma_ucm_create_id *in = call->in;
	struct rdma_ucm_create_id_resp *out = call->out;

	/* Refusing RDMA_PS_IB also keeps librdmacm to the commands for IP addresses. */
	if (in->ps != RDMA_PS_TCP)
		return -EINVAL;
	out->id = cm_id_create(channel, in->uid)->handle;
	return 0;
}

static int
get_event(struct cm_channel *channel, struct call *call)
{
	struct cm_event *event = TAILQ_FIRST(&channel->events);

	if (event == NULL)
		return -EAGAIN;
	*(struct rdma_ucm_event_resp *)call->out = event->body;
	event->owner->events_read++;
	event_remove(channel, event);
	return 0;
}

static int
destroy_id(struct cm_id *id, struct call *call)
{
	struct rdma_ucm_destroy_id_resp *out = call->out;

	out->events_reported = id->events_read;
	id_destroy(id);
	return 0;
}

#define ON_ID(handler, type)                                  \
	{                                                     \
		handler, offsetof(struct rdma_ucm_##type, id) \
	}

static const struct id_command {
	cm_handler *handler;
	size_t handle_offset;
} id_commands[] = {
	[RDMA_USER_CM_CMD_DESTROY_ID] = ON_ID(destroy_id, destroy_id),
	[RDMA_USER_CM_CMD_BIND_IP] = ON_ID(cm_bind, bind_ip),
	[RDMA_USER_CM_CMD_RESOLVE_IP] = ON_ID(cm_resolve_address, resolve_ip),
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = ON_ID(cm_resolve_route, resolve_route),
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = ON_ID(cm_query_route, query),
	[RDMA_USER_CM_CMD_CONNECT] = ON_ID(cm_connect, connect),
	[RDMA_USER_CM_CMD_LISTEN] = ON_ID(cm_listen, listen),
	[RDMA_USER_CM_CMD_ACCEPT] = ON_ID(cm_accept, accept),
	[RDMA_USER_CM_CMD_REJECT] = ON_ID(cm_reject, reject),
	[RDMA_USER_CM_CMD_DISCONNECT] = ON_ID(cm_disconnect, disconnect),
	[RDMA_USER_CM_CMD_NOTIFY] = ON_ID(cm_notify, notify),
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = ON_ID(cm_init_qp_attr, init_qp_attr),
	[RDMA_USER_CM_CMD_SET_OPTION] = ON_ID(cm_set_option, set_option),
};

static int
run_on_id(const struct cm_channel *channel, uint32_t number, struct call *call)
{
	struct cm_id *id;
	uint32_t handle;

	if (number >= ARRAY_SIZE(id_commands) || id_commands[number].handler == NULL)
		return -ENOSYS;
	handle = *(const uint32_t *)((const char *)call->in + id_commands[number].handle_offset);
	LIST_FOREACH(id, &cm_ids, link)
		if (id->handle == handle && id->channel == channel)
			return id_commands[number].handler(id, call);
	return -ENOENT;
}

int
cm_command(struct call *call, uint64_t *response, size_t *response_size)
{
	const struct rdma_ucm_cmd_hdr *header = call->in;
	const struct event_pipe *pipe = event_pipe_find(call->inode);
	const uint64_t *words = (const uint64_t *)(header + 1);

	if (pipe == NULL || pipe->closed != channel_close)
		return -EBADF;
	call->in = words;
	*response = words[header->cmd == RDMA_USER_CM_CMD_CREATE_ID];
	*response_size = header->out;
	if (header->cmd == RDMA_USER_CM_CMD_CREATE_ID)
		return create_id(pipe->owner, call);
	if (header->cmd == RDMA_USER_CM_CMD_GET_EVENT)
		return get_event(pipe->owner, call);
	return run_on_id(pipe->owner, header->cmd, call);
}
