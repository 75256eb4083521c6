/* SPDX-License-Identifier: BSD-3-Clause */
/* What the application allocates from a port: descriptors, and registered memory. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/errors.h"
#include "common/log.h"
#include "port.h"

int
o2_tx_alloc(struct o2_port *port, struct o2_tx **txs, unsigned int count)
{
	return tx_pool_get(&port->group->shared.pool, txs, count);
}

void
o2_tx_free(struct o2_port *port, struct o2_tx *const *txs, unsigned int count)
{
	for (count = tx_pool_put(&port->group->shared.pool, txs, count); count != 0; count--)
		queue_report_misuse(
			port->queues[0], __func__,
			"a descriptor is in flight or free already, and was left alone");
}

bool
port_refuses_child(const struct o2_port *port, const char *call)
{
	if (getpid() == port->group->process)
		return false;
	/* It is not counted, since the counters may lie in memory that the parent shares. */
	O2_LOG(port, ERR, "%s(): the port belongs to the parent process, and was left alone", call);
	return true;
}

static struct port_group *
group_of(const struct o2_mem *mem)
{
	return container_of((struct queue_group *)mem->group, struct port_group, shared);
}

/* Give a port its MR of the region. While the region has no address, this allocates its memory. */
static int
register_on(struct o2_port *port, struct o2_mem *mem, struct o2_error *error)
{
	struct fab_dev *dev = port->ni.dev;
	struct fab_mr **mr = &mem->mrs[port->position];
	uint32_t flags = mem->exposed && !port->ni.windows ? FAB_MR_REMOTE_WRITE : 0;
	int status;

	if (!mem->on_device)
		status = dev->ops->mr_create(dev, mem->addr, mem->length, flags, mr, error);
	else if (dev->ops->mr_create_dmabuf != NULL)
		status = dev->ops->mr_create_dmabuf(dev, &mem->dmabuf, flags, mr, error);
	else
		status = error_set(error, -EOPNOTSUPP, "the %s driver cannot use device memory",
		                   port->info->driver);
	if (status != 0)
		*mr = NULL;
	else if (mem->addr == NULL)
		mem->addr = (*mr)->addr;
	return status;
}

static void
unregister_from(const struct o2_port *port, struct o2_mem *mem)
{
	if (port == NULL || mem->mrs[port->position] == NULL)
		return;
	port->ni.dev->ops->mr_destroy(mem->mrs[port->position]);
	mem->mrs[port->position] = NULL;
}

/* The first port's MR goes last, because it may own the memory. */
static void
destroy(struct o2_mem *mem)
{
	for (unsigned int i = PORT_GROUP_MAX; i-- > 0;)
		unregister_from(group_of(mem)->ports[i], mem);
	if (mem->on_device)
		close(mem->dmabuf.fd);
	free(mem);
}

static int
create(struct port_group *group, struct o2_mem model, uint32_t flags, struct o2_mem **created,
       struct o2_error *error)
{
	if (model.length == 0 || (flags & ~O2_MEM_EXPOSE) != 0)
		return error_set(error, -EINVAL, "a region needs a length, and known flags");

	struct o2_mem *mem = malloc(sizeof(*mem));
	int status = 0;

	if (mem == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	*mem = model;
	mem->group = &group->shared;
	mem->exposed = (flags & O2_MEM_EXPOSE) != 0;
	/* A sibling that opens later must be able to register it too. */
	if (mem->on_device && (mem->dmabuf.fd = fcntl(model.dmabuf.fd, F_DUPFD_CLOEXEC, 0)) < 0) {
		status = -errno;
		error_write(error, status, "cannot keep the dma-buf's file descriptor: %s",
		            strerror(-status));
		free(mem);
		return status;
	}
	pthread_mutex_lock(&group->lock);
	for (unsigned int i = 0; status == 0 && i < PORT_GROUP_MAX; i++)
		if (group->ports[i] != NULL)
			status = register_on(group->ports[i], mem, error);
	if (status == 0) {
		LIST_INSERT_HEAD(&group->regions, mem, entry);
		*created = mem;
	} else {
		destroy(mem);
	}
	pthread_mutex_unlock(&group->lock);
	return status;
}

int
o2_mem_alloc(struct o2_port *port, size_t length, uint32_t flags, struct o2_mem **mem,
             struct o2_error *error)
{
	return create(port->group, (struct o2_mem){.length = length}, flags, mem, error);
}

int
o2_mem_register(struct o2_port *port, void *addr, size_t length, uint32_t flags,
                struct o2_mem **mem, struct o2_error *error)
{
	if (addr == NULL)
		return error_set(error, -EFAULT, "cannot register a null pointer");
	return create(port->group, (struct o2_mem){.addr = addr, .length = length}, flags, mem,
	              error);
}

int
o2_mem_register_dmabuf(struct o2_port *port, const struct o2_dmabuf *dmabuf, struct o2_mem **mem,
                       struct o2_error *error)
{
	static const uint64_t zeroes[RTE_DIM(dmabuf->reserved)];
	const struct o2_mem model = {
		.addr = dmabuf->addr,
		.length = dmabuf->length,
		.on_device = true,
		.copy = dmabuf->copy,
		.copy_arg = dmabuf->copy_arg,
		.dmabuf = {dmabuf->fd, dmabuf->offset, dmabuf->length, (uintptr_t)dmabuf->addr},
	};

	if (dmabuf->addr == NULL || memcmp(dmabuf->reserved, zeroes, sizeof(zeroes)) != 0)
		return error_set(error, -EINVAL,
		                 "device memory needs an address, and zero in reserved");
	return create(port->group, model, dmabuf->flags, mem, error);
}

void
o2_mem_free(struct o2_mem *mem)
{
	if (mem == NULL)
		return;

	struct port_group *group = group_of(mem);
	struct o2_port *first = group->ports[0];

	if (port_refuses_child(first, __func__))
		return;
	if (tx_pool_uses_region(&group->shared.pool, mem)) {
		/* Once the port has stopped, an application need not collect its descriptors. */
		if (!connd_stopped(first->connd))
			queue_report_misuse(first->queues[0], __func__,
			                    "a descriptor in flight names the region, which "
			                    "therefore stays until o2_port_close()");
		return;
	}
	pthread_mutex_lock(&group->lock);
	LIST_REMOVE(mem, entry);
	destroy(mem);
	pthread_mutex_unlock(&group->lock);
}

int
port_adopt_regions(struct o2_port *port, struct o2_error *error)
{
	struct port_group *group = port->group;
	struct o2_mem *mem;
	int status = 0;

	pthread_mutex_lock(&group->lock);
	group->ports[port->position] = port;
	for (mem = LIST_FIRST(&group->regions); status == 0 && mem != NULL;
	     mem = LIST_NEXT(mem, entry))
		status = register_on(port, mem, error);
	pthread_mutex_unlock(&group->lock);
	return status;
}

void
port_release_regions(struct o2_port *port)
{
	struct port_group *group = port->group;
	struct o2_mem *next;

	pthread_mutex_lock(&group->lock);
	for (struct o2_mem *mem = LIST_FIRST(&group->regions); mem != NULL; mem = next) {
		next = LIST_NEXT(mem, entry);
		if (port->position == 0)
			destroy(mem);
		else
			unregister_from(port, mem);
	}
	group->ports[port->position] = NULL;
	pthread_mutex_unlock(&group->lock);
}

void *
o2_mem_addr(const struct o2_mem *mem)
{
	return mem->addr;
}

size_t
o2_mem_length(const struct o2_mem *mem)
{
	return mem->length;
}
