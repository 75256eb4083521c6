/* SPDX-License-Identifier: BSD-3-Clause */
/* What the application allocates from a port: descriptors, and registered memory. */
#include <errno.h>
#include <stdlib.h>

#include "common/errors.h"
#include "port.h"

int
o2_tx_alloc(struct o2_port *port, struct o2_tx **txs, unsigned int count)
{
	return tx_pool_get(&port->pool, txs, count);
}

void
o2_tx_free(struct o2_port *port, struct o2_tx *const *txs, unsigned int count)
{
	tx_pool_put(&port->pool, txs, count);
}

static int
create(struct o2_port *port, void *addr, size_t length, uint32_t flags, struct o2_mem **created,
       struct o2_error *error)
{
	struct fab_dev *dev = port->ni.dev;

	if (length == 0 || (flags & ~O2_MEM_EXPOSE) != 0)
		return error_set(error, -EINVAL, "a region needs a length, and known flags");

	struct o2_mem *mem = calloc(1, sizeof(*mem));

	if (mem == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	mem->port = port;
	mem->exposed = (flags & O2_MEM_EXPOSE) != 0 && !port->ni.windows;

	int status = dev->ops->mr_create(dev, addr, length, mem->exposed ? FAB_MR_REMOTE_WRITE : 0,
	                                 &mem->mr, error);

	if (status != 0) {
		free(mem);
		return status;
	}
	rte_spinlock_lock(&port->regions_lock);
	LIST_INSERT_HEAD(&port->regions, mem, entry);
	rte_spinlock_unlock(&port->regions_lock);
	*created = mem;
	return 0;
}

int
o2_mem_alloc(struct o2_port *port, size_t length, uint32_t flags, struct o2_mem **mem,
             struct o2_error *error)
{
	return create(port, NULL, length, flags, mem, error);
}

int
o2_mem_register(struct o2_port *port, void *addr, size_t length, uint32_t flags,
                struct o2_mem **mem, struct o2_error *error)
{
	if (addr == NULL)
		return error_set(error, -EFAULT, "cannot register a null pointer");
	return create(port, addr, length, flags, mem, error);
}

static void
destroy(struct o2_mem *mem)
{
	mem->port->ni.dev->ops->mr_destroy(mem->mr);
	free(mem);
}

void
o2_mem_free(struct o2_mem *mem)
{
	if (mem == NULL)
		return;
	rte_spinlock_lock(&mem->port->regions_lock);
	LIST_REMOVE(mem, entry);
	rte_spinlock_unlock(&mem->port->regions_lock);
	destroy(mem);
}

void
port_free_regions(struct o2_port *port)
{
	struct o2_mem *next;

	for (struct o2_mem *mem = LIST_FIRST(&port->regions); mem != NULL; mem = next) {
		next = LIST_NEXT(mem, entry);
		destroy(mem);
	}
}

void *
o2_mem_addr(const struct o2_mem *mem)
{
	return mem->mr->addr;
}

size_t
o2_mem_length(const struct o2_mem *mem)
{
	return mem->mr->length;
}
