/* SPDX-License-Identifier: BSD-3-Clause */
/* The runtime directory, which holds the telemetry socket. EAL creates it and never removes it. */
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_eal.h>

#include "eal.h"

/* The directory in which EAL makes "dpdk", by EAL's own rule. */
static const char *
chosen_by_eal(void)
{
	const char *directory = getenv(EAL_RUNTIME_VARIABLE);

	if (directory == NULL)
		directory = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return directory != NULL ? directory : "/tmp";
}

bool
eal_runtime_move(void)
{
	const char *chosen = chosen_by_eal();
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/dpdk/.", chosen);
	if (access(path, W_OK) == 0 || (errno == ENOENT && access(chosen, W_OK) == 0))
		return false;
	/* o2ctl looks here too. Anyone can write to /tmp, so the owner must be checked. */
	snprintf(path, sizeof(path), "/tmp/o2pmd-%u", getuid());
	mkdir(path, 0700);
	if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == getuid())
		return setenv(EAL_RUNTIME_VARIABLE, path, 1) == 0;
	fprintf(stderr,
	        "o2ctl will not find this process, because this user can write to neither %s/dpdk "
	        "nor "
	        "%s; set " EAL_RUNTIME_VARIABLE " to another directory\n",
	        chosen, path);
	return false;
}

/* A process in another PID namespace looks dead, but its socket still answers. */
static bool
refuses(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;

	bool refused = connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
	               errno == ECONNREFUSED;

	close(fd);
	return refused;
}

static void
remove_if_orphaned(const char *parent, const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char *end;

	if (strncmp(name, EAL_FILE_PREFIX, strlen(EAL_FILE_PREFIX)) != 0)
		return;

	long pid = strtol(name + strlen(EAL_FILE_PREFIX), &end, 10);

	if (*end != '\0' || pid <= 0 || pid > INT_MAX || kill(pid, 0) == 0 || errno != ESRCH)
		return;
	if ((size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s/dpdk_telemetry.v2",
	                     parent, name) >= sizeof(address.sun_path))
		return;
	if (refuses(&address))
		unlink(address.sun_path);
	rmdir(dirname(address.sun_path));
}

void
eal_runtime_tidy(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", rte_eal_get_runtime_dir());
	if (path[0] == '\0')
		return;
	rmdir(path);

	const char *parent = dirname(path);
	DIR *directory = opendir(parent);

	if (directory == NULL)
		return;
	for (struct dirent *entry; (entry = readdir(directory)) != NULL;)
		remove_if_orphaned(parent, entry->d_name);
	closedir(directory);
}
