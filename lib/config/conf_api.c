/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that create, copy, set, get and free a configuration. */
#include "o2_conf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/errors.h"
#include "conf.h"
#include "options.h"
#include "routes.h"
#include "site.h"

struct o2_conf *
o2_conf_create(void)
{
	struct o2_conf *conf = calloc(1, sizeof(*conf));
	const struct option_row *row;
	bool complete;

	if (conf == NULL)
		return NULL;
	conf->site = site_create();
	complete = conf->site != NULL;
	for (unsigned int i = 0; complete && (row = option_row_at(i)) != NULL; i++)
		complete = option_parse(conf, row, row->about.preset, NULL) == 0;
	if (complete)
		return conf;
	o2_conf_free(conf);
	return NULL;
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
	site_free(conf->site);
	free(conf);
}

struct o2_conf *
o2_conf_copy(const struct o2_conf *conf)
{
	struct o2_conf *copy = malloc(sizeof(*copy));
	const struct option_row *row;
	bool complete;

	if (copy == NULL)
		return NULL;
	*copy = *conf;
	copy->site = site_copy(conf->site);
	complete = copy->site != NULL;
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

/* Whether the option takes part in choosing the NIs, and so changes other options too. */
static bool
chooses_nis(const struct option_row *row)
{
	return row->offset == offsetof(struct o2_conf, nid_list) ||
	       row->offset == offsetof(struct o2_conf, interface) ||
	       row->offset == offsetof(struct o2_conf, multi_rail);
}

/* Sets such an option. A failure leaves conf half done. */
static int
set_and_resolve(struct o2_conf *conf, const struct option_row *row, const char *value,
                struct o2_error *error)
{
	char **text = option_text(conf, row);
	int rc = option_parse(conf, row, value, error);

	if (rc == 0 && text != NULL) {
		char **named = text == &conf->nid_list ? &conf->site->named_nids
		                                       : &conf->site->named_interfaces;

		free(*named);
		*named = strdup(*text);
		if (*named == NULL)
			rc = error_set(error, -ENOMEM, "%s: out of memory", row->about.name);
	}
	return rc != 0 ? rc : site_resolve(conf, error);
}

int
o2_conf_set(struct o2_conf *conf, const char *name, const char *value, struct o2_error *error)
{
	const struct option_row *row = option_find(name);
	struct o2_conf *draft;
	int rc;

	if (row == NULL)
		return option_unknown(name, error);
	if (!chooses_nis(row)) {
		rc = option_parse(conf, row, value, error);
		if (rc == 0)
			site_forget_option(conf->site, row);
		return rc;
	}
	draft = o2_conf_copy(conf);
	if (draft == NULL)
		return error_set(error, -ENOMEM, "%s: out of memory", name);
	rc = set_and_resolve(draft, row, value, error);
	if (rc == 0)
		conf_swap(conf, draft);
	o2_conf_free(draft);
	return rc;
}

int
o2_conf_get(const struct o2_conf *conf, const char *name, char *value, size_t size)
{
	const struct option_row *row = option_find(name);

	return row == NULL ? -ENOENT : option_format(conf, row, value, size);
}

int
o2_conf_get_number(const struct o2_conf *conf, const char *name, int64_t *value)
{
	const struct option_row *row = option_find(name);

	if (row == NULL)
		return -ENOENT;
	if (row->type != OPTION_NUMBER && row->type != OPTION_SIGNED && row->type != OPTION_BYTES)
		return -EINVAL;
	*value = option_number(conf, row);
	return 0;
}

int
o2_conf_get_switch(const struct o2_conf *conf, const char *name, bool *value)
{
	const struct option_row *row = option_find(name);

	if (row == NULL)
		return -ENOENT;
	if (row->type != OPTION_SWITCH)
		return -EINVAL;
	*value = option_number(conf, row) != 0;
	return 0;
}

const char *
o2_conf_get_text(const struct o2_conf *conf, const char *name)
{
	const struct option_row *row = option_find(name);

	return row == NULL ? NULL : option_string(conf, row);
}

unsigned int
o2_conf_ni_count(const struct o2_conf *conf)
{
	return conf->ni_count;
}

o2_nid_t
o2_conf_nid(const struct o2_conf *conf, unsigned int index)
{
	return index < conf->ni_count ? conf->nis[index].nid : 0;
}

/* Two ports cannot write one capture file, so each NI but the first adds its index to the name. */
static int
name_capture(struct o2_conf *conf, unsigned int old_index)
{
	char old_suffix[16], *name;
	size_t length = strlen(conf->pcap);
	size_t suffix = snprintf(old_suffix, sizeof(old_suffix), ".%u", old_index);

	if (length == 0)
		return 0;
	if (old_index > 0 && length > suffix &&
	    strcmp(conf->pcap + length - suffix, old_suffix) == 0)
		conf->pcap[length - suffix] = '\0';
	if (conf->ni_index == 0)
		return 0;
	if (asprintf(&name, "%s.%u", conf->pcap, conf->ni_index) < 0)
		return -ENOMEM;
	free(conf->pcap);
	conf->pcap = name;
	return 0;
}

struct o2_conf *
o2_conf_for_ni(const struct o2_conf *conf, unsigned int index)
{
	struct o2_conf *copy = index < conf->ni_count ? o2_conf_copy(conf) : NULL;

	if (copy == NULL || index == conf->ni_index ||
	    (site_select_ni(copy, index, NULL) == 0 && name_capture(copy, conf->ni_index) == 0))
		return copy;
	o2_conf_free(copy);
	return NULL;
}

o2_nid_t
o2_conf_gateway(const struct o2_conf *conf, uint32_t net)
{
	const char *next = conf->routes;
	struct route_text route, best = {0};

	while (routes_next(&next, &route, NULL) > 0)
		if (route.net == net &&
		    (best.gateway == 0 || route.priority < best.priority ||
		     (route.priority == best.priority && route.hops < best.hops)))
			best = route;
	return best.gateway;
}

void
o2_conf_set_home(struct o2_conf *conf, o2_home_fn *home, void *arg)
{
	conf->home = home;
	conf->home_arg = arg;
}
