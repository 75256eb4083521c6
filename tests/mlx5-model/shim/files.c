/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The two device files, as libibverbs and librdmacm see them.
 *
 * uverbs0 is a memory file that cannot grow, and rdma_cm is the reading end of a pipe. A write()
 * to either fails, and only then does the shim look closer. A file is known by its permission
 * bits, so there is no table to keep right across dup(), fork() and close().
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <poll.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "shim.h"

#define VERBS_PATH "/dev/infiniband/uverbs0"
#define CM_PATH "/dev/infiniband/rdma_cm"
#define DEVICE_MODE (S_ISVTX | S_IRUSR | S_IWUSR | S_IXOTH)
/* Covers every page offset that libmlx5 maps. */
#define UAR_FILE_SIZE (0x800L * MODEL_PAGE_SIZE)

static int
fail(int status)
{
	errno = -status;
	return -1;
}

static bool
is_device(const struct stat *st)
{
	return (st->st_mode & ALLPERMS) == DEVICE_MODE;
}

/* Both devices pass for /dev/null, whose number the model's sysfs tree gives. */
static const char *
stand_in(const char *path)
{
	return strcmp(path, VERBS_PATH) == 0 || strcmp(path, CM_PATH) == 0 ? "/dev/null" : path;
}

/* While the file is empty, each store to a page mapped from it raises SIGBUS: see trap.c. */
static int
open_verbs(void)
{
	off_t size = getenv(MODEL_STEPPED_ENV) != NULL ? UAR_FILE_SIZE : 0;
	int fd = memfd_create(MODEL_UAR_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -1;
	if (ftruncate(fd, size) != 0 || lseek(fd, size, SEEK_SET) != size ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) != 0 || fchmod(fd, DEVICE_MODE) != 0) {
		close(fd);
		return fail(-EIO);
	}
	return fd;
}

static int
open_cm(void)
{
	struct model_reply reply;
	int fd = -1;
	int status = nic_call(&(struct model_request){.op = MODEL_OPEN_CM}, &reply, &fd);

	if (status < 0)
		return fail(status);
	fchmod(fd, DEVICE_MODE);
	return fd;
}

EXPORT int
open(const char *file, int oflag, ...)
{
	mode_t mode = 0;
	va_list args;

	if (strcmp(file, VERBS_PATH) == 0)
		return open_verbs();
	if (strcmp(file, CM_PATH) == 0)
		return open_cm();
	va_start(args, oflag);
	if ((oflag & O_CREAT) || (oflag & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, mode_t);
	va_end(args);
	return REAL(open)(file, oflag, mode);
}

EXPORT int
stat(const char *restrict file, struct stat *restrict buf)
{
	return REAL(stat)(stand_in(file), buf);
}

EXPORT int
access(const char *name, int type)
{
	return REAL(access)(stand_in(name), type);
}

EXPORT int
fstat(int fd, struct stat *buf)
{
	int result = REAL(fstat)(fd, buf);

	return result == 0 && is_device(buf) ? REAL(stat)("/dev/null", buf) : result;
}

/* With netlink, libibverbs would list the host's own devices and not read the model's sysfs. */
EXPORT int
socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA)
		return fail(-EPROTONOSUPPORT);
	return REAL(socket)(domain, type, protocol);
}

/*
 * DPDK's own mlx5 driver calls this when the EAL loads it, after which each registration reads all
 * of /proc/self/smaps. The model pins nothing, so it needs no protection from fork().
 */
EXPORT int
ibv_fork_init(void)
{
	return 0;
}

static ssize_t
command(int fd, const struct stat *st, const void *buf, size_t length)
{
	const struct model_request request = {
		.op = S_ISFIFO(st->st_mode) ? MODEL_CM_COMMAND : MODEL_VERBS_COMMAND,
		.inode = st->st_ino,
		.address = (uintptr_t)buf,
		.length = length,
	};
	struct model_reply reply;
	int new_fd = -1;
	int status;

	/* The NIC never waits, so a blocking rdma_get_cm_event() does its waiting here. */
	while ((status = nic_call(&request, &reply, &new_fd)) == -EAGAIN &&
	       !(fcntl(fd, F_GETFL) & O_NONBLOCK))
		if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1) < 0)
			return -1;
	if (status < 0)
		return fail(status);
	if (reply.fd_address != 0)
		*(int32_t *)(uintptr_t)reply.fd_address = new_fd;
	return length;
}

EXPORT ssize_t
write(int fd, const void *buf, size_t n)
{
	int errno_before = errno;
	ssize_t written = REAL(write)(fd, buf, n);
	int error = errno;
	struct stat st;

	if (written >= 0 || (error != EPERM && error != EBADF))
		return written;
	if (REAL(fstat)(fd, &st) != 0 || !is_device(&st))
		return fail(-error);
	errno = errno_before;
	return command(fd, &st, buf, n);
}

static int
register_dmabuf(const struct stat *st, struct ib_uverbs_ioctl_hdr *header)
{
	struct ib_uverbs_attr *attrs[UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY + 1] = {0};
	struct model_dmabuf dmabuf;
	const struct model_request request = {
		.op = MODEL_REGISTER_DMABUF, .inode = st->st_ino, .address = (uintptr_t)&dmabuf};
	const size_t count = sizeof(attrs) / sizeof(attrs[0]);
	struct model_reply reply;
	int status;

	for (unsigned int i = 0; i < header->num_attrs; i++)
		if (header->attrs[i].attr_id < count)
			attrs[header->attrs[i].attr_id] = &header->attrs[i];
	for (size_t id = 0; id < count; id++)
		if (attrs[id] == NULL)
			return fail(-EINVAL);
	/* An input lies in its attribute. For a key, the attribute says where to store it. */
	dmabuf = (struct model_dmabuf){
		.offset = attrs[UVERBS_ATTR_REG_DMABUF_MR_OFFSET]->data,
		.length = attrs[UVERBS_ATTR_REG_DMABUF_MR_LENGTH]->data,
		.iova = attrs[UVERBS_ATTR_REG_DMABUF_MR_IOVA]->data,
		.fd = attrs[UVERBS_ATTR_REG_DMABUF_MR_FD]->data,
		.pd_handle = attrs[UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE]->data,
		.access = attrs[UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS]->data,
	};
	status = nic_call(&request, &reply, NULL);
	if (status < 0)
		return fail(status);
	attrs[UVERBS_ATTR_REG_DMABUF_MR_HANDLE]->data = dmabuf.mr_handle;
	*(uint32_t *)(uintptr_t)attrs[UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY]->data = dmabuf.key;
	*(uint32_t *)(uintptr_t)attrs[UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY]->data = dmabuf.key;
	return 0;
}

/* Only a dma-buf needs ioctl(). The memory file refuses the rest, so libibverbs uses write(). */
EXPORT int
ioctl(int fd, unsigned long request, ...)
{
	struct ib_uverbs_ioctl_hdr *header;
	struct stat st;
	va_list args;

	va_start(args, request);
	header = va_arg(args, void *);
	va_end(args);
	if (request == RDMA_VERBS_IOCTL && header->object_id == UVERBS_OBJECT_MR &&
	    header->method_id == UVERBS_METHOD_REG_DMABUF_MR && REAL(fstat)(fd, &st) == 0 &&
	    is_device(&st))
		return register_dmabuf(&st, header);
	return REAL(ioctl)(fd, request, header);
}
