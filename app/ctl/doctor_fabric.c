/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the RDMA device, its link, GID and MTU, and the service port. */
#include "doctor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "settings.h"

#define DEVICES "/sys/class/infiniband"

struct fabric {
	struct host_address addresses[MAX_ADDRESSES];
	size_t address_count;
	struct ibv_device **devices;
	uint32_t wanted; /* the NID's address, or 0 */
	char address[INET_ADDRSTRLEN];
	char interface[IF_NAMESIZE];
	struct ibv_context *context;
	struct ibv_port_attr port;
};

/* Soft-RoCE names its interface; a card shares a PCI function with it. "" if there is none. */
static void
interface_of_device(const char *device, char interface[IF_NAMESIZE])
{
	char pattern[PATH_MAX];
	glob_t found;

	if (*host_read(interface, IF_NAMESIZE, DEVICES "/%s/parent", device) != '\0')
		return;
	snprintf(pattern, sizeof(pattern), DEVICES "/%s/device/net/*", device);
	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	snprintf(interface, IF_NAMESIZE, "%s", strrchr(found.gl_pathv[0], '/') + 1);
	globfree(&found);
}

/* Takes the NID's address, or else the first that has a device. */
static void
choose_address(struct doctor *doctor, struct fabric *fabric)
{
	uint32_t shown, nearest = UINT32_MAX;

	if (fabric->wanted != 0 && host_bind(fabric->wanted, 0, &doctor->device) == 0)
		doctor->addr = fabric->wanted;
	for (size_t i = 0; fabric->wanted == 0 && doctor->addr == 0 && i < fabric->address_count;
	     i++)
		if (host_bind(fabric->addresses[i].addr, 0, &doctor->device) == 0)
			doctor->addr = fabric->addresses[i].addr;
	shown = doctor->addr != 0 ? doctor->addr : fabric->wanted;
	/* For an address that the host lacks, suggest the interface with the nearest one in its
	 * /16. */
	for (size_t i = 0; i < fabric->address_count; i++) {
		uint32_t distance = fabric->addresses[i].addr ^ shown;

		if (distance <= UINT16_MAX && distance < nearest) {
			nearest = distance;
			memcpy(fabric->interface, fabric->addresses[i].interface, IF_NAMESIZE);
		}
	}
	inet_ntop(AF_INET, &(struct in_addr){htonl(shown)}, fabric->address, INET_ADDRSTRLEN);
}

/*
 * Finds the device that rdma_cm bound. While the link is down, rdma_cm binds no address, so the
 * device is then found through its network interface.
 */
static struct ibv_device *
choose_device(struct doctor *doctor, struct fabric *fabric)
{
	for (struct ibv_device **at = fabric->devices; at != NULL && *at != NULL; at++) {
		const char *name = ibv_get_device_name(*at);
		char interface[IF_NAMESIZE];

		if (doctor->addr != 0) {
			if (strcmp(name, doctor->device.name) == 0)
				return *at;
			continue;
		}
		interface_of_device(name, interface);
		if (*fabric->interface != '\0' && strcmp(interface, fabric->interface) != 0)
			continue;
		memcpy(fabric->interface, interface, IF_NAMESIZE);
		snprintf(doctor->device.name, sizeof(doctor->device.name), "%s", name);
		doctor->device.port = 1;
		return *at;
	}
	return NULL;
}

static const char *
interface_name(const struct fabric *fabric)
{
	return *fabric->interface != '\0' ? fabric->interface : "INTERFACE";
}

static bool
has_address(const struct fabric *fabric, uint32_t addr)
{
	for (size_t i = 0; i < fabric->address_count; i++)
		if (fabric->addresses[i].addr == addr)
			return true;
	return false;
}

static void
report_no_device(struct doctor *doctor, struct fabric *fabric)
{
	bool none = fabric->devices == NULL || fabric->devices[0] == NULL;
	char type[16];

	if (none && *host_read(type, sizeof(type), DEVICES "/*/node_type") != '\0') {
		finding(doctor, "device", OUTCOME_FAIL,
		        "the kernel has an RDMA device, but libibverbs cannot use it");
		remedy(doctor, "sudo modprobe ib_uverbs && sudo apt-get install ibverbs-providers");
		return;
	}
	/* A NID that is an address of this host shows that the user means to reach other hosts. */
	doctor->falls_back =
		conf_is(doctor->conf, "driver", "auto") && conf_is(doctor->conf, "interface", "");
	finding(doctor, "device",
	        doctor->falls_back && !has_address(fabric, fabric->wanted) ? OUTCOME_WARN
	                                                                   : OUTCOME_FAIL,
	        "%s has no RDMA device; %s, and Soft-RoCE emulates one",
	        *fabric->interface != '\0' ? fabric->interface : "this host",
	        doctor->falls_back ? "nodes will run on shm, which reaches only this host"
	                           : "--driver shm needs none");
	if (*fabric->interface == '\0' && fabric->address_count > 0)
		memcpy(fabric->interface, fabric->addresses[0].interface, IF_NAMESIZE);
	remedy(doctor, "sudo modprobe rdma_rxe && sudo rdma link add rxe_%s type rxe netdev %s",
	       interface_name(fabric), interface_name(fabric));
}

static bool
check_device(struct doctor *doctor, struct fabric *fabric)
{
	struct ibv_device *device = choose_device(doctor, fabric);
	const char *name = doctor->device.name;
	char node[16];

	if (device == NULL) {
		report_no_device(doctor, fabric);
		return false;
	}
	fabric->context = ibv_open_device(device);
	if (fabric->context == NULL ||
	    ibv_query_port(fabric->context, doctor->device.port, &fabric->port) != 0) {
		finding(doctor, "device", OUTCOME_FAIL, "cannot open %s: %s", name,
		        strerror(errno));
		remedy(doctor, "sudo chmod a+rw /dev/infiniband/uverbs* /dev/infiniband/rdma_cm");
		return false;
	}
	if (doctor->addr == 0 && access("/dev/infiniband/rdma_cm", R_OK | W_OK) != 0) {
		bool absent = errno == ENOENT;

		finding(doctor, "device", OUTCOME_FAIL, "cannot use rdma_cm: %s", strerror(errno));
		remedy(doctor, absent ? "sudo modprobe rdma_ucm"
		                      : "sudo chmod a+rw /dev/infiniband/rdma_cm");
		return false;
	}
	if (*host_read(node, sizeof(node), DEVICES "/%s/device/numa_node", name) != '\0')
		doctor->numa_node = (int)strtol(node, NULL, 10);
	finding(doctor, "device", OUTCOME_OK, "%s port %u%s%s", name, doctor->device.port,
	        *fabric->interface != '\0' ? ", on " : "", fabric->interface);
	return true;
}

static bool
check_link(struct doctor *doctor, const struct fabric *fabric)
{
	bool ethernet = fabric->port.link_layer == IBV_LINK_LAYER_ETHERNET;

	if (fabric->port.state == IBV_PORT_ACTIVE) {
		finding(doctor, "link", OUTCOME_OK, "active, %s",
		        ethernet ? "Ethernet" : "InfiniBand");
		return true;
	}
	if (!ethernet && fabric->port.state == IBV_PORT_INIT) {
		finding(doctor, "link", OUTCOME_FAIL,
		        "cabled, but no subnet manager has set it up");
		remedy(doctor, "sudo systemctl start opensm");
	} else {
		finding(doctor, "link", OUTCOME_FAIL,
		        "down; if the interface is up, check the cable and the switch");
		remedy(doctor, "sudo ip link set %s up", interface_name(fabric));
	}
	return false;
}

/* On RoCE, the entry that holds our address; of several, the RoCE v2 one. */
static bool
find_gid(const struct doctor *doctor, const struct fabric *fabric, struct ibv_gid_entry *found)
{
	uint32_t addr = htonl(doctor->addr);
	bool any = false;

	for (int i = 0; i < fabric->port.gid_tbl_len; i++) {
		struct ibv_gid_entry entry;

		if (ibv_query_gid_ex(fabric->context, doctor->device.port, i, &entry, 0) != 0)
			continue;
		if (entry.gid_type != IBV_GID_TYPE_IB && memcmp(&entry.gid.raw[12], &addr, 4) != 0)
			continue;
		*found = entry;
		any = true;
		if (entry.gid_type != IBV_GID_TYPE_ROCE_V1)
			break;
	}
	return any;
}

static void
check_gid(struct doctor *doctor, const struct fabric *fabric)
{
	static const char *const types[] = {
		[IBV_GID_TYPE_IB] = "InfiniBand",
		[IBV_GID_TYPE_ROCE_V1] = "RoCE v1, which crosses no router",
		[IBV_GID_TYPE_ROCE_V2] = "RoCE v2",
	};
	bool known = fabric->wanted != 0 || doctor->addr != 0;
	const char *address = known ? fabric->address : "ADDRESS";
	struct ibv_gid_entry entry = {0};

	if (doctor->addr != 0 && find_gid(doctor, fabric, &entry) &&
	    entry.gid_type < RTE_DIM(types)) {
		finding(doctor, "gid", OUTCOME_OK, "%s has index %u, %s", address, entry.gid_index,
		        types[entry.gid_type]);
		return;
	}
	finding(doctor, "gid", OUTCOME_FAIL, "%s has no GID for %s", doctor->device.name,
	        known ? address : "an IPv4 address");
	remedy(doctor, "sudo ip addr add %s/24 dev %s   # with your network's prefix length",
	       address, interface_name(fabric));
}

static void
check_mtu(struct doctor *doctor, const struct fabric *fabric)
{
	unsigned int active = 128U << fabric->port.active_mtu, most = 128U << fabric->port.max_mtu;

	if (active >= most) {
		finding(doctor, "mtu", OUTCOME_OK, "%u bytes", active);
		return;
	}
	finding(doctor, "mtu", OUTCOME_WARN,
	        "%u bytes, where the device can do %u; peers and switches must agree", active,
	        most);
	if (fabric->port.link_layer == IBV_LINK_LAYER_ETHERNET)
		remedy(doctor, "sudo ip link set %s mtu 9000", interface_name(fabric));
	else
		remedy(doctor,
		       "sudoedit /etc/opensm/partitions.conf   # on the subnet manager: mtu=5");
}

static void
check_service(struct doctor *doctor, const struct fabric *fabric)
{
	bool kernel = access("/sys/module/ko2iblnd", F_OK) == 0;
	int service = (int)conf_number(doctor->conf, "service");
	bool listen = true;
	int rc;

	o2_conf_get_switch(doctor->conf, "listen", &listen);
	if (!listen) {
		finding(doctor, "port", OUTCOME_OK, "none is needed, as listen is off");
		return;
	}
	rc = host_bind(doctor->addr, service, NULL);
	if (rc == 0) {
		finding(doctor, "port", OUTCOME_OK, "%s:%d is free", fabric->address, service);
	} else if (rc == -EACCES) {
		finding(doctor, "port", OUTCOME_FAIL,
		        "listening on %d needs CAP_NET_BIND_SERVICE, which this user lacks%s; "
		        "among "
		        "o2pmd nodes, --set service=1987 will do",
		        service, kernel ? ", and ko2iblnd may hold it" : "");
		remedy(doctor, "sudo setcap cap_net_bind_service=ep \"$(command -v o2-testpmd)\"");
	} else {
		finding(doctor, "port", OUTCOME_FAIL,
		        "%s:%d: %s%s; use a spare address or, among o2pmd nodes, another service",
		        fabric->address, service, strerror(-rc),
		        kernel ? " (ko2iblnd is loaded)" : "");
		remedy(doctor, "sudo ip addr add SPARE_ADDRESS/24 dev %s", interface_name(fabric));
	}
}

void
check_fabric(struct doctor *doctor)
{
	struct fabric fabric = {
		.devices = ibv_get_device_list(NULL),
		.wanted = o2_nid_addr(doctor->nid),
	};

	fabric.address_count = host_addresses(fabric.addresses);
	choose_address(doctor, &fabric);
	if (host_lacks_file_descriptors()) {
		finding(doctor, "device", OUTCOME_FAIL,
		        "cannot look for a device, because too few file descriptors are left");
		remedy(doctor, "ulimit -n \"$(ulimit -Hn)\"");
	} else if (check_device(doctor, &fabric) && check_link(doctor, &fabric)) {
		check_gid(doctor, &fabric);
		check_mtu(doctor, &fabric);
		if (doctor->addr != 0)
			check_service(doctor, &fabric);
	}
	if (fabric.context != NULL)
		ibv_close_device(fabric.context);
	if (fabric.devices != NULL)
		ibv_free_device_list(fabric.devices);
}
