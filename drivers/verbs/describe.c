/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device and its port are like, for the caller and for people. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "control.h"

/* The number that a file in the device's sysfs folder starts with, or fallback. */
static double
sysfs_number(const struct verbs_dev *dev, const char *name, double fallback)
{
	char path[PATH_MAX], text[32];
	double number = fallback;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", dev->context->device->ibdev_path, name);
	file = fopen(path, "re");
	if (file == NULL)
		return fallback;
	if (fgets(text, sizeof(text), file) != NULL)
		number = strtod(text, NULL);
	fclose(file);
	return number;
}

bool
verbs_link_is_up(const struct verbs_dev *dev)
{
	struct ibv_port_attr port;

	return dev->context != NULL && ibv_query_port(dev->context, dev->port, &port) == 0 &&
	       (port.state == IBV_PORT_ACTIVE || port.state == IBV_PORT_ACTIVE_DEFER);
}

/* rdma_cm has chosen the GID by our address. Its index and type are in the port's table. */
static const char *
gid_type(const struct verbs_dev *dev, const struct ibv_port_attr *port)
{
	const union ibv_gid *ours = &dev->anchor->route.addr.addr.ibaddr.sgid;
	bool v1 = false, v2 = false;
	struct ibv_gid_entry entry;

	if (dev->context->device->transport_type == IBV_TRANSPORT_IWARP)
		return "iWARP";
	if (port->link_layer != IBV_LINK_LAYER_ETHERNET)
		return "InfiniBand";
	for (int index = 0; index < port->gid_tbl_len && !v2; index++) {
		if (ibv_query_gid_ex(dev->context, dev->port, index, &entry, 0) != 0 ||
		    memcmp(&entry.gid, ours, sizeof(*ours)) != 0)
			continue;
		v1 |= entry.gid_type == IBV_GID_TYPE_ROCE_V1;
		v2 |= entry.gid_type == IBV_GID_TYPE_ROCE_V2;
	}
	/* Where there are both, rdma_cm takes v2 unless cma_roce_mode has said otherwise. */
	return v2 ? (v1 ? "RoCE v2 (or v1, by cma_roce_mode)" : "RoCE v2")
	          : (v1 ? "RoCE v1" : "RoCE");
}

void
verbs_identify(struct verbs_dev *dev)
{
	struct fab_dev *base = &dev->base;
	struct ibv_port_attr port = {0};
	char gid[INET6_ADDRSTRLEN], rate[32];

	ibv_query_port(dev->context, dev->port, &port);
	inet_ntop(AF_INET6, &dev->anchor->route.addr.addr.ibaddr.sgid, gid, sizeof(gid));
	snprintf(rate, sizeof(rate), "ports/%u/rate", dev->port);

	base->link_mbps = (uint32_t)(sysfs_number(dev, rate, 0) * 1000);
	snprintf(base->name, sizeof(base->name), "%s", ibv_get_device_name(dev->context->device));
	snprintf(base->detail, sizeof(base->detail), "port %u, %s, GID %s, MTU %u%s", dev->port,
	         gid_type(dev, &port), gid, 128U << port.active_mtu,
	         dev->soft_roce && base->windows ? "; Soft-RoCE may not check a window's bounds"
	                                         : "");
}

void
verbs_describe(struct verbs_dev *dev)
{
	struct fab_dev *base = &dev->base;

	base->socket = (int)sysfs_number(dev, "device/numa_node", -1);
	base->link_up = verbs_link_is_up(dev);
	base->windows = dev->conf.windows && verbs_probe_windows(dev);
	verbs_identify(dev);
}
