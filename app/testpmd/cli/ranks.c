/* SPDX-License-Identifier: BSD-3-Clause */
/* A process's place in a cluster: its rank from the launcher, and its NID from the host list. */
#include "ranks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "lines.h"

/* mpirun comes first: inside an allocation, its ranks inherit Slurm's variables as well. */
static const struct {
	const char *rank, *size;
} launchers[] = {
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
	{"PMI_RANK", "PMI_SIZE"},
	{"SLURM_PROCID", "SLURM_NTASKS"},
	{"PMIX_RANK", "PMIX_SIZE"},
};

/* The library reads only UTF-8, but release 0.1 took a host file in UTF-16 too. */
static int
load_hosts(const char *path, uint32_t net, struct o2_hosts **hosts, struct o2_error *error)
{
	if (!lines_are_utf16(path))
		return o2_hosts_load(path, net, hosts, error);

	char *text = lines_read(path, error);
	int ret = text != NULL ? o2_hosts_parse(text, net, hosts, error) : -EINVAL;

	free(text);
	return ret;
}

/* A word that names no file is a list, unless it looks like a path. */
static int
read_hosts(struct options *options, struct o2_error *error)
{
	const char *source = options->hosts;
	uint32_t net = o2_nid_net(o2_conf_nid(options->node.conf, 0));
	bool is_file = access(source, F_OK) == 0 ||
	               (strchr(source, '/') != NULL && strpbrk(source, "@[") == NULL);
	int ret = (is_file ? load_hosts : o2_hosts_parse)(source, net, &options->host_list, error);

	if (ret < 0)
		return ret;

	uint32_t count = o2_hosts_count(options->host_list);
	struct nids nids = {allocate(count, sizeof(o2_nid_t)), count};

	for (uint32_t i = 0; i < count; i++)
		nids.at[i] = o2_hosts_at(options->host_list, i)->nid;
	options->ranks = nids;
	return nids_check(&nids, error);
}

/* A rank keeps its several NIDs if the list names the first of them. Otherwise it takes the list's.
 */
static int
take_nid(struct o2_conf *conf, o2_nid_t nid, struct o2_error *error)
{
	return o2_conf_nid(conf, 0) == nid ? 0 : o2_conf_set(conf, "nid", text_nid(nid).s, error);
}

/* The value stays as it is if the variable is not set. */
static int
read_variable(const char *name, uint64_t *value, struct o2_error *error)
{
	static const struct flag range = {.argument = "N", .most = INT32_MAX};
	const char *text = getenv(name);

	if (text != NULL && parse_whole(&range, text, value, error) < 0)
		return explain(error, -EINVAL, "%s is '%s', which is not a number", name, text);
	return 0;
}

static int
ask_launcher(uint64_t *rank, uint64_t *size, struct o2_error *error)
{
	for (size_t i = 0; i < RTE_DIM(launchers); i++) {
		if (getenv(launchers[i].rank) == NULL)
			continue;
		if (read_variable(launchers[i].rank, rank, error) < 0)
			return -EINVAL;
		return read_variable(launchers[i].size, size, error);
	}
	return explain(error, -EINVAL,
	               "--hosts: no rank is set; start under mpirun or srun, or "
	               "give --rank");
}

int
ranks_resolve(struct options *options, struct o2_error *error)
{
	struct nids *ranks = &options->ranks;
	struct o2_error cause;

	if (options->hosts == NULL)
		return options->rank == UNLIMITED ? 0
		                                  : explain(error, -EINVAL, "--rank needs --hosts");
	if (read_hosts(options, &cause) < 0)
		return explain(error, -EINVAL, "--hosts: %s", cause.text);

	uint64_t size = ranks->count;

	if (options->rank == UNLIMITED && ask_launcher(&options->rank, &size, error) < 0)
		return -EINVAL;
	size = RTE_MAX(size, options->rank + 1);
	if (size > ranks->count)
		return explain(error, -EINVAL, "--hosts: there are %u ranks, and only %u NIDs",
		               (unsigned int)size, ranks->count);
	ranks->count = size;
	return take_nid(options->node.conf, ranks->at[options->rank], error);
}
