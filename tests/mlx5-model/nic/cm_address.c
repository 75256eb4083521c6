/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_cm addresses and ports. Every IPv4 address belongs to the one device. */
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cm.h"

#define FIRST_EPHEMERAL_PORT 32768
#define EPHEMERAL_PORTS 28232

static bool
overlap(const struct sockaddr_in *a, const struct sockaddr_in *b)
{
	return a->sin_port == b->sin_port &&
	       (a->sin_addr.s_addr == b->sin_addr.s_addr || a->sin_addr.s_addr == INADDR_ANY ||
	        b->sin_addr.s_addr == INADDR_ANY);
}

/* 0, or the kernel's error, which differs when either side has the wildcard address. */
static int
clash(const struct cm_id *id, const struct sockaddr_in *address, bool may_share)
{
	const struct cm_id *other;

	LIST_FOREACH(other, &cm_ids, link) {
		if (other == id || !other->holds_port || !overlap(&other->source, address) ||
		    (may_share && other->reuse_address))
			continue;
		return other->source.sin_addr.s_addr == INADDR_ANY ||
		                       address->sin_addr.s_addr == INADDR_ANY
		               ? -EADDRNOTAVAIL
		               : -EADDRINUSE;
	}
	return 0;
}

static int
take_port(struct cm_id *id, struct sockaddr_in address)
{
	static unsigned int next_port;
	int status = address.sin_port != 0 ? clash(id, &address, id->reuse_address) : 0;

	if (address.sin_family != AF_INET)
		return -EAFNOSUPPORT;
	if (status != 0)
		return status;
	for (unsigned int tries = 0; address.sin_port == 0; tries++) {
		if (tries == EPHEMERAL_PORTS)
			return -EADDRNOTAVAIL;
		address.sin_port = htons(FIRST_EPHEMERAL_PORT + next_port++ % EPHEMERAL_PORTS);
		if (clash(id, &address, false) != 0)
			address.sin_port = 0;
	}
	id->source = address;
	id->holds_port = true;
	id->state = CM_BOUND;
	return 0;
}

static struct sockaddr_in
as_ipv4(const struct sockaddr_in6 *field)
{
	struct sockaddr_in address;

	memcpy(&address, field, sizeof(address));
	return address;
}

int
cm_bind(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_bind_ip *in = call->in;

	return id->state == CM_IDLE ? take_port(id, as_ipv4(&in->addr)) : -EINVAL;
}

int
cm_listen(struct cm_id *id, struct call *call)
{
	(void)call;
	if (id->state != CM_BOUND)
		return -EINVAL;
	if (clash(id, &id->source, false) != 0)
		return -EADDRINUSE;
	id->reuse_address = false;
	id->state = CM_LISTENING;
	return 0;
}

struct cm_id *
cm_find_listener(const struct sockaddr_in *address)
{
	struct cm_id *id;

	LIST_FOREACH(id, &cm_ids, link)
		if (id->state == CM_LISTENING && overlap(&id->source, address))
			break;
	return id;
}

int
cm_resolve_address(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_resolve_ip *in = call->in;
	struct sockaddr_in source = as_ipv4(&in->src_addr);
	int status = 0;

	if (in->dst_addr.sin6_family != AF_INET)
		return -EAFNOSUPPORT;
	if (source.sin_family == AF_UNSPEC)
		source.sin_family = AF_INET;
	if (id->state == CM_IDLE)
		status = take_port(id, source);
	if (status != 0 || id->state != CM_BOUND)
		return status != 0 ? status : -EINVAL;
	id->destination = as_ipv4(&in->dst_addr);
	if (id->source.sin_addr.s_addr == INADDR_ANY)
		id->source.sin_addr = id->destination.sin_addr;
	id->state = CM_ADDR_RESOLVED;
	cm_post(id, id, RDMA_CM_EVENT_ADDR_RESOLVED, 0, NULL);
	return 0;
}

int
cm_resolve_route(struct cm_id *id, struct call *call)
{
	(void)call;
	if (id->state != CM_ADDR_RESOLVED)
		return -EINVAL;
	id->state = CM_ROUTE_RESOLVED;
	cm_post(id, id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0, NULL);
	return 0;
}

enum ibv_mtu
cm_path_mtu(void)
{
	const char *text = getenv(MODEL_PATH_MTU_ENV);

	return text != NULL ? strtoul(text, NULL, 10) : IBV_MTU_4096;
}

int
cm_query_route(struct cm_id *id, struct call *call)
{
	const __be64 gid[] = {htobe64(0xfe80ULL << 48), htobe64(NODE_GUID)};
	struct rdma_ucm_query_route_resp *out = call->out;
	struct ib_user_path_rec *path = &out->ib_route[0];

	memcpy(&out->src_addr, &id->source, sizeof(id->source));
	memcpy(&out->dst_addr, &id->destination, sizeof(id->destination));
	out->ibdev_index = UINT32_MAX; /* Unknown, so the library goes by the GUID. */
	if (id->source.sin_addr.s_addr == INADDR_ANY)
		return 0;
	out->node_guid = htobe64(NODE_GUID);
	out->port_num = 1;
	out->num_paths = id->state >= CM_ROUTE_RESOLVED;
	memcpy(path->sgid, gid, sizeof(gid));
	memcpy(path->dgid, gid, sizeof(gid));
	path->slid = path->dlid = htobe16(PORT_LID);
	path->pkey = htobe16(0xffff);
	path->mtu = cm_path_mtu();
	path->reversible = 1;
	return 0;
}

/* The other options of an id are accepted and have no effect. */
int
cm_set_option(struct cm_id *id, struct call *call)
{
	const struct rdma_ucm_set_option *in = call->in;
	int value;

	if (in->level != RDMA_OPTION_ID)
		return -ENOSYS;
	if (in->optname == RDMA_OPTION_ID_ACK_TIMEOUT)
		return in->optlen == 1 && dma_read(call->pid, in->optval, &id->ack_timeout, 1)
		               ? 0
		               : -EINVAL;
	if (in->optname != RDMA_OPTION_ID_REUSEADDR)
		return 0;
	if (in->optlen != sizeof(value) || !dma_read(call->pid, in->optval, &value, sizeof(value)))
		return -EINVAL;
	id->reuse_address = value != 0;
	return 0;
}
