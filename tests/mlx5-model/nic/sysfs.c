/* SPDX-License-Identifier: BSD-3-Clause */
/* The sysfs tree in which libibverbs, librdmacm and UCX find one ConnectX-5. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nic.h"

#define PCI_FUNCTION "devices/pci0000:00/0000:00:05.0"
#define DEVICE PCI_FUNCTION "/infiniband/mlx5_0"
#define UVERBS "class/infiniband_verbs"

static const struct entry {
	const char *path;
	const char *text;
	const char *link;
} entries[] = {
	{UVERBS "/abi_version", .text = "6"},
	{UVERBS "/uverbs0/abi_version", .text = "1"},
	{UVERBS "/uverbs0/ibdev", .text = "mlx5_0"},
	{UVERBS "/uverbs0/dev", .text = "1:3"},
	{"class/misc/rdma_cm/abi_version", .text = "4"},
	{PCI_FUNCTION "/modalias", .text = "pci:v000015B3d00001017sv000015B3sd00000007bc02sc07i00"},
	{PCI_FUNCTION "/vendor", .text = "0x15b3"},
	{PCI_FUNCTION "/device", .text = "0x1017"},
	{DEVICE "/node_type", .text = "1: CA"},
	{DEVICE "/node_guid", .text = "0002:c903:0000:0001"},
	{DEVICE "/board_id", .text = "software model"},
	{DEVICE "/ports/1/gids/0", .text = "fe80:0000:0000:0000:0002:c903:0000:0001"},
	{DEVICE "/ports/1/pkeys/0", .text = "0xffff"},
	{DEVICE "/device", .link = "../.."},
	{"class/infiniband/mlx5_0", .link = "../../" DEVICE},
};

static int
create_entry(const char *root, const struct entry *entry)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", root, entry->path);
	for (char *slash = path + strlen(root); slash != NULL; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	if (entry->link != NULL)
		return symlink(entry->link, path);
	file = fopen(path, "we");
	if (file == NULL)
		return -1;
	fprintf(file, "%s\n", entry->text);
	return fclose(file);
}

int
sysfs_create(const char *root)
{
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (create_entry(root, &entries[i]) != 0)
			return -errno;
	return 0;
}
