/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reserving a process number. The reservation is the name of an abstract Unix socket, which needs
 * no file or privilege, belongs to the same network namespace as the address, and ends with its
 * process.
 */
#include "process.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/errors.h"

static int
reserve(int fd, const struct o2_conf *conf, uint32_t number)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int length =
		snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "o2pmd-process-%08x-%u-%u",
	                 o2_nid_addr(conf->nid), conf->service, number);

	return bind(fd, (struct sockaddr *)&name,
	            offsetof(struct sockaddr_un, sun_path) + 1 + length)
	               ? -errno
	               : 0;
}

static int
reserve_lowest(const struct o2_conf *conf, uint32_t *number, int *fd, struct o2_error *error)
{
	uint32_t last = conf->process > 0 ? *number : O2_MAX_PROCESS;
	char nid[O2_NID_TEXT_SIZE];
	int status;

	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	status = *fd >= 0 ? reserve(*fd, conf, *number) : -errno;
	while (status == -EADDRINUSE && *number < last)
		status = reserve(*fd, conf, ++*number);
	if (status == 0)
		return 0;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	o2_nid_format(conf->nid, nid);
	if (status != -EADDRINUSE)
		return error_set(error, status, "cannot reserve a process number: %s",
		                 strerror(-status));
	if (conf->process < 0)
		return error_set(error, status, "all %u process numbers of %s are in use",
		                 O2_MAX_PROCESS, nid);
	return error_set(error, status,
	                 "another process on this host is %s#%u; process=-1 takes a free number",
	                 nid, *number);
}

int
process_take_number(struct o2_conf *conf, int *fd, struct o2_error *error)
{
	uint32_t number = conf->process > 0 ? conf->process : 1;

	if (conf->process == 0)
		return 0;

	int status = fd != NULL ? reserve_lowest(conf, &number, fd, error) : 0;

	if (status != 0)
		return status;
	conf->nid = o2_nid_with_process(conf->nid, number);
	conf->listen = false;
	return 0;
}
