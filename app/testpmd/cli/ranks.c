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

/* Each line is parsed alone first, so that a fault can be placed. */
static int
check_lines(const char *path, const char *text, struct o2_error *error)
{
	char *copy = strdup(text), *rest = copy, *line;
	struct o2_error cause;
	int ret = 0;

	for (unsigned int number = 1; ret == 0 && (line = lines_next(&rest)) != NULL; number++) {
		struct o2_nid_list *list = NULL;

		if (line[0] != '\0' && o2_nid_list_parse(line, &list, &cause) < 0)
			ret = explain(error, -EINVAL, "%s:%u: %s", path, number, cause.text);
		o2_nid_list_free(list);
	}
	free(copy);
	return ret;
}

static int
read_hosts(const char *source, struct nids *nids, struct o2_error *error)
{
	if (strchr(source, '@') != NULL && access(source, F_OK) != 0)
		return parse_nids(NULL, source, nids, error);

	char *text = lines_read(source, error);

	if (text == NULL)
		return -EINVAL;

	int ret = check_lines(source, text, error);

	if (ret == 0)
		ret = parse_nids(NULL, text, nids, error);
	free(text);
	return ret;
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
	if (read_hosts(options->hosts, ranks, &cause) < 0)
		return explain(error, -EINVAL, "--hosts: %s", cause.text);

	uint64_t size = ranks->count;

	if (options->rank == UNLIMITED && ask_launcher(&options->rank, &size, error) < 0)
		return -EINVAL;
	size = RTE_MAX(size, options->rank + 1);
	if (size > ranks->count)
		return explain(error, -EINVAL, "--hosts: there are %u ranks, and only %u NIDs",
		               (unsigned int)size, ranks->count);
	ranks->count = size;
	return o2_conf_set(options->node.conf, "nid", text_nid(ranks->at[options->rank]).s, error);
}
