/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding out by trial what a device or this process can do, where a report would mislead. */
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "control.h"

/* More than librdmacm and libibverbs hold at once while they look for devices and open one. */
#define FDS_TO_OPEN_A_DEVICE 8

/*
 * Broadcom's bnxt_re advertises type 2 windows and cannot allocate any. The converse is not tried:
 * irdma allocates windows that it does not advertise, but only a connection can show that a bind
 * works, and a failed bind breaks that connection.
 */
bool
verbs_probe_windows(const struct verbs_dev *dev)
{
	const unsigned int type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	struct ibv_mw *window;

	if (!(dev->limits.device_cap_flags & type_2))
		return false;
	errno = 0;
	window = ibv_alloc_mw(dev->pd, IBV_MW_TYPE_2);
	if (window != NULL) {
		ibv_dealloc_mw(window);
		return true;
	}
	/* A passing shortage must not cost the port its per-transfer keys: let cq_create report it.
	 */
	return errno == ENOMEM || errno == EAGAIN;
}

bool
verbs_out_of_fds(void)
{
	int fds[FDS_TO_OPEN_A_DEVICE], count = 0;
	bool exhausted;

	while (count < FDS_TO_OPEN_A_DEVICE && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	exhausted = count < FDS_TO_OPEN_A_DEVICE && (errno == EMFILE || errno == ENFILE);
	while (count > 0)
		close(fds[--count]);
	return exhausted;
}

bool
verbs_find_unusable_device(char name[IBV_SYSFS_NAME_MAX])
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (devices == NULL)
		return false;
	name[0] = '\0';
	for (struct ibv_device **device = devices; *device != NULL; device++)
		if ((*device)->transport_type != IBV_TRANSPORT_IB &&
		    (*device)->transport_type != IBV_TRANSPORT_IWARP)
			snprintf(name, IBV_SYSFS_NAME_MAX, "%s", (*device)->name);
	ibv_free_device_list(devices);
	return name[0] != '\0';
}
