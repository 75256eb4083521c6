/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Does the kernel's LNet hold our NID? Binding the service port cannot tell a user without root, so
 * we read the device's CM ids from RDMA netlink, as "rdma resource show cm_id" does.
 */
#include <stdio.h>
#include <unistd.h>

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>

#include "control.h"

/* RDMA_CM_LISTEN, which no exported header has. */
#define CM_STATE_LISTEN 8

struct search {
	const struct fab_dev_conf *conf;
	char module[64]; /* the listener's, once found */
};

static void
examine_id(struct search *search, struct nlattr *id)
{
	struct nlattr *attrs[RDMA_NLDEV_ATTR_MAX];
	struct sockaddr_in source = {0};
	uint32_t addr;

	if (nla_parse_nested(attrs, RDMA_NLDEV_ATTR_MAX - 1, id, NULL) != 0 ||
	    attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME] == NULL ||
	    attrs[RDMA_NLDEV_ATTR_RES_STATE] == NULL || attrs[RDMA_NLDEV_ATTR_RES_PS] == NULL ||
	    nla_get_u8(attrs[RDMA_NLDEV_ATTR_RES_STATE]) != CM_STATE_LISTEN ||
	    nla_get_u32(attrs[RDMA_NLDEV_ATTR_RES_PS]) != RDMA_PS_TCP)
		return;
	nla_memcpy(&source, attrs[RDMA_NLDEV_ATTR_RES_SRC_ADDR], sizeof(source));
	addr = ntohl(source.sin_addr.s_addr);
	if (source.sin_family == AF_INET && ntohs(source.sin_port) == search->conf->service &&
	    (addr == search->conf->addr || addr == INADDR_ANY))
		nla_strlcpy(search->module, attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME],
		            sizeof(search->module));
}

static int
examine_message(struct nl_msg *message, void *search)
{
	struct nlattr *ids = nlmsg_find_attr(nlmsg_hdr(message), 0, RDMA_NLDEV_ATTR_RES_CM_ID), *id;
	int left;

	if (ids != NULL)
		nla_for_each_nested(id, ids, left)
			examine_id(search, id);
	return NL_OK;
}

/* Returns 0, or one of libnl's errors. */
static int
list_ids(struct nl_sock *sock, uint32_t device_index, struct search *search)
{
	struct nl_msg *request = nlmsg_alloc_simple(
		RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_CM_ID_GET), NLM_F_DUMP);
	int status = request != NULL ? nl_connect(sock, NETLINK_RDMA) : -NLE_NOMEM;

	nl_socket_disable_auto_ack(sock);
	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, examine_message, search);
	if (status == 0)
		status = nla_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
	if (status == 0)
		status = nl_send_auto(sock, request);
	if (status >= 0)
		status = nl_recvmsgs_default(sock);
	nlmsg_free(request);
	return status;
}

int
verbs_check_kernel_listener(const struct verbs_dev *dev, struct o2_error *error)
{
	int device_index = ibv_get_device_index(dev->context->device), status = -NLE_OPNOTSUPP;
	struct search search = {.conf = &dev->conf};
	struct nl_sock *sock = nl_socket_alloc();

	if (sock != NULL && device_index >= 0)
		status = list_ids(sock, device_index, &search);
	nl_socket_free(sock);
	if (search.module[0] != '\0')
		return error_set(
			error, -EADDRINUSE,
			"the kernel (%s) listens on " ADDR_FORMAT " port %u, and sharing its NID "
			"would evict its connections. Either\n"
			"  - for runs among o2pmd nodes, give them all another port: "
			"--set service=%u\n"
			"  - to reach kernel nodes, add a spare address to the same interface "
			"(ip address add ADDRESS/PREFIX dev INTERFACE) and take that as the NID",
			search.module, ADDR_BYTES(dev->conf.addr), dev->conf.service,
			dev->conf.service == 9870 ? 9871 : 9870);
	/* With no way to look, it matters only whether there could be such a listener. */
	if (status < 0 && (access("/sys/module/ko2iblnd", F_OK) == 0 ||
	                   access("/sys/module/in_kernel_ko2iblnd", F_OK) == 0))
		return error_set(error, -EADDRINUSE,
		                 "ko2iblnd is loaded and may hold " ADDR_FORMAT
		                 ", but RDMA netlink cannot list its listeners: %s",
		                 ADDR_BYTES(dev->conf.addr), nl_geterror(status));
	return 0;
}
