/* SPDX-License-Identifier: BSD-3-Clause */
/* What the NIC needs from the host: clients' memory, the time, and a way to complain. */
#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>

#include "nic.h"

#define VIOLATIONS_SHOWN 20

struct mlx5_model_counters counters;
static unsigned int violations;

void
violation(const char *format, ...)
{
	char text[256];
	va_list args;

	if (++violations > VIOLATIONS_SHOWN)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	warnx("violation: %s", text);
}

unsigned int
violation_count(void)
{
	return violations;
}

void *
must_alloc(size_t size)
{
	void *memory = calloc(1, size > 0 ? size : 1);

	if (memory == NULL)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

uint64_t
now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
}

bool
dma_read(pid_t pid, uint64_t address, void *data, size_t length)
{
	const struct iovec local = {data, length};
	const struct iovec remote = {(void *)(uintptr_t)address, length};

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)length;
}

bool
dma_write(pid_t pid, uint64_t address, const void *data, size_t length)
{
	const struct iovec local = {(void *)data, length};
	const struct iovec remote[] = {{(void *)(uintptr_t)address, length - 1},
	                               {(void *)(uintptr_t)(address + length - 1), 1}};

	return length == 0 || process_vm_writev(pid, &local, 1, remote, 2, 0) == (ssize_t)length;
}

bool
uar_locate(pid_t pid, uint64_t address, uint64_t *inode, uint64_t *offset)
{
	bool found = false;
	char line[512];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	maps = fopen(line, "re");
	if (maps == NULL)
		return false;
	while (!found && fgets(line, sizeof(line), maps) != NULL) {
		uint64_t start, end;

		found = strstr(line, MODEL_UAR_NAME) != NULL &&
		        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %" SCNu64, &start,
		               &end, offset, inode) == 4 &&
		        address >= start && address < end;
		if (found)
			*offset += address - start;
	}
	fclose(maps);
	return found;
}
