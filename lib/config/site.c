/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the record of what a site's files say. site_resolve.c acts on it. */
#include "site.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct site *
site_create(void)
{
	static const struct site blank = {.named_nids = "", .named_interfaces = ""};

	return site_copy(&blank);
}

/* Returns an array with room for one more element, or NULL. It doubles at each power of two. */
static void *
make_room(void *array, uint32_t count, size_t size)
{
	return (count & (count - 1)) == 0 ? reallocarray(array, 2 * (size_t)count + 1, size)
	                                  : array;
}

static int
append_setting(struct site *site, const struct site_setting *setting)
{
	struct site_setting *settings =
		make_room(site->settings, site->setting_count, sizeof(*settings));
	struct site_setting *added;

	if (settings == NULL)
		return -ENOMEM;
	site->settings = settings;
	added = &settings[site->setting_count++];
	*added = *setting;
	added->text = strdup(setting->text);
	added->where = strdup(setting->where);
	return added->text != NULL && added->where != NULL ? 0 : -ENOMEM;
}

int
site_add_ni(struct site *site, const struct site_ni *ni)
{
	struct site_ni *nis;

	if (site->ni_count == SITE_MAX_NIS)
		return -ERANGE;
	nis = make_room(site->nis, site->ni_count, sizeof(*nis));
	if (nis == NULL)
		return -ENOMEM;
	site->nis = nis;
	nis[site->ni_count++] = *ni;
	return 0;
}

struct site *
site_copy(const struct site *site)
{
	struct site *copy = malloc(sizeof(*copy));
	bool complete;

	if (copy == NULL)
		return NULL;
	*copy = *site;
	copy->nis = NULL;
	copy->settings = NULL;
	copy->ni_count = copy->setting_count = 0;
	copy->named_nids = strdup(site->named_nids);
	copy->named_interfaces = strdup(site->named_interfaces);
	complete = copy->named_nids != NULL && copy->named_interfaces != NULL;
	for (uint32_t i = 0; complete && i < site->ni_count; i++)
		complete = site_add_ni(copy, &site->nis[i]) == 0;
	for (uint32_t i = 0; complete && i < site->setting_count; i++)
		complete = append_setting(copy, &site->settings[i]) == 0;
	if (complete)
		return copy;
	site_free(copy);
	return NULL;
}

void
site_free(struct site *site)
{
	if (site == NULL)
		return;
	for (uint32_t i = 0; i < site->setting_count; i++) {
		free(site->settings[i].text);
		free(site->settings[i].where);
	}
	free(site->settings);
	free(site->nis);
	free(site->named_nids);
	free(site->named_interfaces);
	free(site);
}

/* Records the option's present value, to return to when no other setting of it counts. */
static int
add_default(struct o2_conf *conf, const struct option_row *row)
{
	size_t size = option_format(conf, row, NULL, 0) + 1;
	struct site_setting setting = {.row = row, .text = malloc(size), .where = ""};
	int rc = -ENOMEM;

	if (setting.text != NULL) {
		option_format(conf, row, setting.text, size);
		rc = append_setting(conf->site, &setting);
	}
	free(setting.text);
	return rc;
}

int
site_add_setting(struct o2_conf *conf, const struct site_setting *setting)
{
	struct site *site = conf->site;
	uint32_t i = 0;

	while (i < site->setting_count && site->settings[i].row != setting->row)
		i++;
	if (i == site->setting_count && add_default(conf, setting->row) != 0)
		return -ENOMEM;
	return append_setting(site, setting);
}

static void
clear_setting(struct site_setting *setting)
{
	free(setting->text);
	free(setting->where);
	*setting = (struct site_setting){0};
}

void
site_forget_option(struct site *site, const struct option_row *row)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < site->setting_count; i++) {
		if (site->settings[i].row != row) {
			site->settings[kept++] = site->settings[i];
			continue;
		}
		clear_setting(&site->settings[i]);
	}
	site->setting_count = kept;
}

void
site_forget_nis(struct site *site)
{
	uint32_t kept = 0;

	/* Each option's default stays, or it would keep the value that a forgotten NI gave it. */
	for (uint32_t i = 0; i < site->setting_count; i++) {
		if (site->settings[i].scope != SITE_NET && site->settings[i].scope != SITE_NI) {
			site->settings[kept++] = site->settings[i];
			continue;
		}
		clear_setting(&site->settings[i]);
	}
	site->setting_count = kept;
	if (site->ni_count != 0)
		site_note(site->ignored, "the NIs and tunables of ", site->nis_path);
	site->ni_count = 0;
}

const struct site_setting *
site_routes(const struct site *site)
{
	for (uint32_t i = 0; i < site->setting_count; i++)
		if (site->settings[i].scope == SITE_ROUTES)
			return &site->settings[i];
	return NULL;
}

void
site_note(char list[SITE_NAMES_SIZE], const char *prefix, const char *name)
{
	static const char more[] = ", and more";
	size_t used = strlen(list), length;
	char entry[256];

	snprintf(entry, sizeof(entry), ", %s%.200s", prefix, name);
	length = strlen(entry);
	for (const char *at = list; (at = strstr(at, entry)) != NULL; at += length)
		if (at[length] == ',' || at[length] == '\0')
			return;
	if (used + length + sizeof(more) < SITE_NAMES_SIZE)
		memcpy(list + used, entry, length + 1);
	else if (strstr(list, more) == NULL)
		memcpy(list + used, more, sizeof(more));
}
