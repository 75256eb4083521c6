/* SPDX-License-Identifier: BSD-3-Clause */
/* A configuration's life: create, copy, set, get and free. */
#include "conf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "syntax.h"

struct o2_conf *
o2_conf_create(void)
{
	struct o2_conf *conf = calloc(1, sizeof(*conf));
	const struct option_row *row;

	if (conf == NULL)
		return NULL;
	for (unsigned int i = 0; (row = option_row_at(i)) != NULL; i++) {
		if (option_parse(conf, row, row->about.preset, NULL) != 0) {
			o2_conf_free(conf);
			return NULL;
		}
	}
	return conf;
}

void
o2_conf_free(struct o2_conf *conf)
{
	const struct option_row *row;

	if (conf == NULL)
		return;
	for (unsigned int i = 0; (row = option_row_at(i)) != NULL; i++) {
		char **text = option_text(conf, row);

		if (text != NULL)
			free(*text);
	}
	free(conf);
}

struct o2_conf *
conf_copy(const struct o2_conf *conf)
{
	struct o2_conf *copy = malloc(sizeof(*copy));
	const struct option_row *row;
	bool complete = true;

	if (copy == NULL)
		return NULL;
	*copy = *conf;
	for (unsigned int i = 0; (row = option_row_at(i)) != NULL; i++) {
		char **text = option_text(copy, row);

		if (text != NULL) {
			*text = strdup(*text);
			complete &= *text != NULL;
		}
	}
	if (complete)
		return copy;
	o2_conf_free(copy);
	return NULL;
}

/*
 * A NID that was set outright always wins. A missing interface is no error yet, since a file
 * from another host is still good with a NID beside it; o2_conf_check() reports it.
 */
static void
follow_interface(struct o2_conf *conf)
{
	if (conf->nid != 0 && !conf->nid_from_interface)
		return;
	conf->nid = 0;
	conf->nid_from_interface =
		*conf->interface != '\0' && interface_nid(conf->interface, &conf->nid, NULL) == 0;
}

int
o2_conf_set(struct o2_conf *conf, const char *name, const char *value, struct o2_error *error)
{
	const struct option_row *row = option_find(name);
	int rc;

	if (row == NULL)
		return option_unknown(name, error);
	rc = option_parse(conf, row, value, error);
	if (rc != 0)
		return rc;
	if (row->type == OPTION_NID)
		conf->nid_from_interface = false;
	if (row->type == OPTION_NID || option_text(conf, row) == &conf->interface)
		follow_interface(conf);
	return 0;
}

int
o2_conf_get(const struct o2_conf *conf, const char *name, char *value, size_t size)
{
	const struct option_row *row = option_find(name);

	return row == NULL ? -ENOENT : option_format(conf, row, value, size);
}

void
o2_conf_set_home(struct o2_conf *conf, o2_home_fn *home, void *arg)
{
	conf->home = home;
	conf->home_arg = arg;
}
