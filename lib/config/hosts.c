/* SPDX-License-Identifier: BSD-3-Clause */
/* The host lists of Open MPI, MPICH and Slurm, and plain lists of NIDs. */
#include "o2_hosts.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"
#include "names.h"
#include "source.h"
#include "text.h"

struct o2_hosts {
	uint32_t count;
	struct o2_host **at; /* each is one allocation, with its name after it */
};

struct reader {
	struct o2_hosts *hosts;
	void *seen;                  /* a tsearch() tree of the hosts, by NID */
	const struct source *source; /* NULL unless the list is a file */
	uint32_t default_net;
	/* The rest describes the item being read. */
	uint32_t net;
	bool has_net;         /* it is a NID, so a repeat is kept for the caller to judge */
	const char *own_name; /* the host's name, where "ifhn=" gave its address */
};

static int
compare_hosts(const void *left, const void *right)
{
	const struct o2_host *a = left, *b = right;

	return (a->nid > b->nid) - (a->nid < b->nid);
}

static int
add_host(struct reader *reader, o2_nid_t nid, const char *name, struct o2_error *error)
{
	struct o2_hosts *hosts = reader->hosts;
	struct o2_host *host, key = {.nid = nid};

	if (!reader->has_net && tfind(&key, &reader->seen, compare_hosts) != NULL)
		return 0;
	if (hosts->count == O2_MAX_HOSTS)
		return error_set(error, -ERANGE, "more than %d hosts", O2_MAX_HOSTS);
	/* The array doubles whenever the count reaches a power of two. */
	if ((hosts->count & (hosts->count - 1)) == 0) {
		void *larger = reallocarray(hosts->at, 2 * hosts->count + 1, sizeof(void *));

		if (larger == NULL)
			return error_set(error, -ENOMEM, "out of memory");
		hosts->at = larger;
	}
	if (reader->own_name != NULL)
		name = reader->own_name;
	host = malloc(sizeof(*host) + strlen(name) + 1);
	if (host == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	*host = (struct o2_host){.nid = nid, .name = memcpy(host + 1, name, strlen(name) + 1)};
	hosts->at[hosts->count++] = host;
	if (tsearch(host, &reader->seen, compare_hosts) == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

static int
add_name(const char *name, void *arg, struct o2_error *error)
{
	struct reader *reader = arg;
	const struct o2_hosts *hosts = reader->hosts;
	uint32_t addr;
	int rc;

	/* A scheduler's node file repeats each name once for every core. */
	if (!reader->has_net && hosts->count > 0 &&
	    o2_nid_net(hosts->at[hosts->count - 1]->nid) == reader->net &&
	    strcmp(hosts->at[hosts->count - 1]->name, name) == 0)
		return 0;
	rc = names_address(name, &addr, error);
	return rc != 0 ? rc : add_host(reader, o2_nid_make(reader->net, addr), name, error);
}

static int
add_addresses(struct reader *reader, const char *item, struct o2_error *error)
{
	char text[O2_NID_TEXT_SIZE], *nids;
	struct o2_nid_list *list;
	int rc;

	if (asprintf(&nids, "%s%s%s", item, reader->has_net ? "" : "@",
	             reader->has_net ? "" : o2_net_format(reader->net, text)) < 0)
		return error_set(error, -ENOMEM, "out of memory");
	rc = o2_nid_list_parse(nids, &list, error);
	free(nids);
	if (rc != 0)
		return rc;
	if (o2_nid_list_count(list) > O2_MAX_HOSTS)
		rc = error_set(error, -ERANGE, "\"%.64s\" names more than %d hosts", item,
		               O2_MAX_HOSTS);
	for (uint64_t i = 0; rc == 0 && i < o2_nid_list_count(list); i++) {
		o2_nid_format(o2_nid_list_at(list, i), text);
		text[strcspn(text, "@")] = '\0';
		rc = add_host(reader, o2_nid_list_at(list, i), text, error);
	}
	o2_nid_list_free(list);
	return rc;
}

/* Cuts off MPICH's ":16" and MVAPICH's ":16:mlx5_0". An IPv6 address is left to be refused. */
static void
cut_count(char *item)
{
	char *colon = strchr(item, ':');
	size_t digits = colon != NULL ? strspn(colon + 1, "0123456789") : 0;

	if (digits > 0 && (colon[digits + 1] == '\0' ||
	                   (colon[digits + 1] == ':' && isalpha((unsigned char)colon[digits + 2]))))
		*colon = '\0';
}

/* interface_name is the value of the item's "ifhn=", or NULL. */
static int
add_item(struct reader *reader, char *item, char *interface_name, struct o2_error *error)
{
	char *at;

	cut_count(item);
	reader->own_name = interface_name != NULL ? item : NULL;
	if (interface_name != NULL)
		item = interface_name;
	/* Open MPI allows "user@host". Without a dot, that could as well be "host@network". */
	at = strchr(item, '@');
	if (at != NULL && names_is_name(item) &&
	    (strchr(at + 1, '@') != NULL || strchr(at, '.') != NULL))
		item = at + 1;
	at = strchr(item, '@');
	reader->has_net = at != NULL;
	reader->net = reader->default_net;
	if (!names_is_name(item))
		return add_addresses(reader, item, error);
	if (at != NULL) {
		*at = '\0';
		if (o2_net_parse(at + 1, &reader->net, error) != 0)
			return -EINVAL;
	}
	return names_each(item, add_name, reader, error);
}

/* Open MPI allows "slots = 16". Without the spaces, it is one word like any other attribute. */
static void
join_attributes(char *text)
{
	char *out = text;

	for (const char *in = text; *in != '\0';) {
		size_t spaces = strspn(in, " \t");

		if (spaces == 0) {
			*out++ = *in++;
			continue;
		}
		in += spaces;
		if (*in != '=' && (out == text || out[-1] != '='))
			*out++ = ' ';
	}
	*out = '\0';
}

static int
add_items(struct reader *reader, char *text, struct o2_error *error)
{
	char *word;
	int rc = 0;

	join_attributes(text);
	word = text_next_word(&text, TEXT_LIST_SEPARATORS);
	if (word != NULL && strchr(word, '=') != NULL)
		return error_set(error, -EINVAL, "\"%.64s\" must follow a host", word);
	while (rc == 0 && word != NULL) {
		char *item = word, *interface_name = NULL;

		while ((word = text_next_word(&text, TEXT_LIST_SEPARATORS)) != NULL &&
		       strchr(word, '=') != NULL)
			if (strncmp(word, "ifhn=", 5) == 0)
				interface_name = word + 5;
		rc = add_item(reader, item, interface_name, error);
	}
	return rc;
}

static int
read_line(char *text, size_t line, void *arg)
{
	struct reader *reader = arg;
	struct o2_error cause;

	if (add_items(reader, strsep(&text, "#"), &cause) == 0)
		return 0;
	return source_fault(reader->source, line, cause.code, "%s", cause.text);
}

static struct reader
reader_start(uint32_t net)
{
	return (struct reader){
		.hosts = calloc(1, sizeof(struct o2_hosts)),
		.default_net = net != 0 ? net : O2_NET_TYPE_O2IB << 16,
	};
}

static void
keep_host(void *host __rte_unused)
{
}

/* Hands the hosts to the caller if rc is 0 and there are any. Frees everything else. */
static int
reader_finish(struct reader *reader, int rc, struct o2_hosts **hosts, struct o2_error *error)
{
	tdestroy(reader->seen, keep_host);
	if (rc == 0 && reader->hosts->count == 0)
		rc = error_set(error, -EINVAL, "%s names no host",
		               reader->source != NULL ? reader->source->path : "the list");
	if (rc == 0)
		*hosts = reader->hosts;
	else
		o2_hosts_free(reader->hosts);
	return rc;
}

int
o2_hosts_parse(const char *text, uint32_t net, struct o2_hosts **hosts, struct o2_error *error)
{
	struct reader reader = reader_start(net);
	char *copy = strdup(text);
	int rc = copy != NULL && reader.hosts != NULL ? add_items(&reader, copy, error)
	                                              : error_set(error, -ENOMEM, "out of memory");

	free(copy);
	return reader_finish(&reader, rc, hosts, error);
}

int
o2_hosts_load(const char *path, uint32_t net, struct o2_hosts **hosts, struct o2_error *error)
{
	struct source source = {.path = path, .error = error};
	struct reader reader = reader_start(net);
	int rc = reader.hosts != NULL ? source_read(&source)
	                              : error_set(error, -ENOMEM, "out of memory");

	reader.source = &source;
	if (rc == 0)
		rc = source_each_line(&source, read_line, &reader);
	free(source.text);
	return reader_finish(&reader, rc, hosts, error);
}

void
o2_hosts_free(struct o2_hosts *hosts)
{
	if (hosts == NULL)
		return;
	for (uint32_t i = 0; i < hosts->count; i++)
		free(hosts->at[i]);
	free((void *)hosts->at);
	free(hosts);
}

uint32_t
o2_hosts_count(const struct o2_hosts *hosts)
{
	return hosts->count;
}

const struct o2_host *
o2_hosts_at(const struct o2_hosts *hosts, uint32_t index)
{
	return index < hosts->count ? hosts->at[index] : NULL;
}
