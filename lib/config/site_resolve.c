/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the node's NIs, and applies the settings from files that count for them. */
#include "site.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/errors.h"
#include "common/log.h"
#include "routes.h"
#include "syntax.h"
#include "wire/nid_text.h"

static unsigned int
likeness(const struct site_ni *listed, const struct conf_ni *ni)
{
	if (listed->net != ni->net)
		return 0;
	if (ni->nid != 0 && listed->nid == ni->nid)
		return 3;
	return *ni->device != '\0' && strcmp(listed->device, ni->device) == 0 ? 2 : 1;
}

int
site_find_ni(const struct site *site, const struct conf_ni *ni)
{
	unsigned int best_likeness = 0;
	bool one_net = site->ni_count > 0;
	int best = -1;

	for (uint32_t i = 0; i < site->ni_count; i++) {
		one_net &= site->nis[i].net == site->nis[0].net;
		if (likeness(&site->nis[i], ni) > best_likeness) {
			best_likeness = likeness(&site->nis[i], ni);
			best = (int)i;
		}
	}
	/* A file with one network leaves no doubt which tunables are meant, whatever our NID. */
	return best < 0 && one_net ? 0 : best;
}

/* A missing interface is no error yet: a NID may still be set, and o2_conf_check() reports it. */
static void
take_address(struct conf_ni *ni)
{
	ni->from_interface = ni->nid == 0 && *ni->device != '\0' &&
	                     interface_nid(ni->device, ni->net, &ni->nid, NULL) == 0;
}

static void
choose_by_nids(struct o2_conf *conf)
{
	const char *next = conf->site->named_nids;
	o2_nid_t nid;

	for (; nid_scan(&next, &nid); nid_scan_char(&next, ',')) {
		struct conf_ni *ni = &conf->nis[conf->ni_count++];
		int listed;

		*ni = (struct conf_ni){.nid = nid, .net = o2_nid_net(nid)};
		listed = site_find_ni(conf->site, ni);
		if (listed >= 0 && !conf->site->file_names_nid)
			memcpy(ni->device, conf->site->nis[listed].device, IF_NAMESIZE);
	}
}

/* Returns whether a file lists any of the interfaces, and so gave its network. */
static bool
choose_by_interfaces(struct o2_conf *conf)
{
	const struct site *site = conf->site;
	const char *next = site->named_interfaces;
	struct conf_ni ni = {0};
	bool any_listed = false;

	for (; interfaces_next(&next, ni.device, &ni.net, NULL) > 0; ni = (struct conf_ni){0}) {
		for (const struct site_ni *listed = site->nis;
		     listed != NULL && listed < site->nis + site->ni_count; listed++) {
			if (strcmp(listed->device, ni.device) != 0 ||
			    (ni.net != 0 && ni.net != listed->net))
				continue;
			ni.nid = listed->nid;
			ni.net = listed->net;
			any_listed = true;
			break;
		}
		if (ni.net == 0)
			ni.net = O2_NET_TYPE_O2IB << 16;
		take_address(&ni);
		ni.from_interface = true;
		conf->nis[conf->ni_count++] = ni;
	}
	return any_listed;
}

static int
choose_from_file(struct o2_conf *conf, struct o2_error *error)
{
	const struct site *site = conf->site;

	if (conf->multi_rail && site->ni_count > O2_MAX_NIS)
		return error_set(error, -ERANGE, "%s has %u o2ib interfaces; a node may have %d",
		                 site->nis_path, site->ni_count, O2_MAX_NIS);
	for (uint32_t i = 0; i < site->ni_count && (i == 0 || conf->multi_rail); i++) {
		struct conf_ni *ni = &conf->nis[conf->ni_count++];

		*ni = (struct conf_ni){.nid = site->nis[i].nid, .net = site->nis[i].net};
		memcpy(ni->device, site->nis[i].device, IF_NAMESIZE);
		take_address(ni);
	}
	return 0;
}

/* Writes the chosen NIs into the options nid and interface. A list with a gap is left empty. */
static int
describe_nis(struct o2_conf *conf, bool interfaces_as_named, struct o2_error *error)
{
	char nids[O2_MAX_NIS * O2_NID_TEXT_SIZE] = "",
			       interfaces[O2_MAX_NIS * O2_NID_TEXT_SIZE] = "";
	char *nids_end = nids, *interfaces_end = interfaces, text[O2_NID_TEXT_SIZE];
	bool all_nids = true, all_devices = true;
	const char *shown;
	int rc;

	for (uint32_t i = 0; i < conf->ni_count; i++) {
		const struct conf_ni *ni = &conf->nis[i];
		int listed = ni->from_interface || ni->nid == 0 ? -1 : site_find_ni(conf->site, ni);
		/* Beside a NID, the interface is shown as the file has it. */
		uint32_t net = listed >= 0 ? conf->site->nis[listed].net : ni->net;

		all_nids &= ni->nid != 0;
		all_devices &= *ni->device != '\0';
		nids_end += sprintf(nids_end, "%s,", o2_nid_format(ni->nid, text));
		interfaces_end +=
			sprintf(interfaces_end, "%s@%s,", ni->device, o2_net_format(net, text));
	}
	shown = interfaces_as_named ? conf->site->named_interfaces : all_devices ? interfaces : "";
	rc = option_parse(conf, option_find("nid"), all_nids ? nids : "", error);
	return rc != 0 ? rc : option_parse(conf, option_find("interface"), shown, error);
}

static int
choose_nis(struct o2_conf *conf, struct o2_error *error)
{
	const struct site *site = conf->site;
	bool interfaces_as_named = *site->named_interfaces != '\0';
	int rc = 0;

	memset(conf->nis, 0, sizeof(conf->nis));
	conf->ni_count = 0;
	if (*site->named_nids != '\0')
		choose_by_nids(conf);
	else if (interfaces_as_named)
		interfaces_as_named = !choose_by_interfaces(conf);
	else
		rc = choose_from_file(conf, error);
	conf->ni_index = 0;
	return rc != 0 ? rc : describe_nis(conf, interfaces_as_named, error);
}

/*
 * A site often gives all its hosts the same routes. Each host uses those whose gateway is another
 * host on one of its networks, and that lead to none of them.
 */
static bool
route_is_usable(const struct o2_conf *conf, const struct route_text *route)
{
	bool reachable = conf->ni_count == 0;

	for (uint32_t i = 0; i < conf->ni_count; i++) {
		if (conf->nis[i].net == route->net || conf->nis[i].nid == route->gateway)
			return false;
		reachable |= conf->nis[i].net == o2_nid_net(route->gateway);
	}
	return reachable;
}

static int
apply_routes(struct o2_conf *conf, const struct site_setting *setting, struct o2_error *error)
{
	char *usable = strdup(setting->text), *end = usable;
	const char *next = setting->text;
	struct route_text route;
	int rc;

	if (usable == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	for (const char *start = next; routes_next(&next, &route, NULL) > 0; start = next)
		if (route_is_usable(conf, &route))
			end = mempcpy(end, start, next - start);
	*end = '\0';
	rc = option_parse(conf, setting->row, usable, error);
	free(usable);
	return rc;
}

/* listed is the index of the file's NI that stands for the configuration's, or -1. */
static bool
setting_counts(const struct o2_conf *conf, const struct site_setting *setting,
               enum site_scope scope, int listed)
{
	const struct site_ni *nis = conf->site->nis;

	if (setting->scope != (scope == SITE_SIBLING ? SITE_NI : scope))
		return false;
	switch (scope) {
	case SITE_SIBLING:
		return listed >= 0 && nis[setting->key].net == nis[listed].net;
	case SITE_NET:
		return listed >= 0 && setting->key == nis[listed].net;
	case SITE_NI:
		return listed >= 0 && setting->key == (uint32_t)listed;
	case SITE_RAILS:
	case SITE_FAULT:
		return conf_is_multi_rail(conf);
	default:
		return true;
	}
}

/* The setting of an option that wins. Every option that has settings has a default among them. */
static const struct site_setting *
winner(const struct o2_conf *conf, const struct site_setting *fallback, int listed)
{
	const struct site *site = conf->site;

	for (int scope = SITE_SCOPES - 1; scope > SITE_DEFAULT; scope--)
		for (uint32_t i = site->setting_count; i-- > 0;)
			if (site->settings[i].row == fallback->row &&
			    setting_counts(conf, &site->settings[i], scope, listed))
				return &site->settings[i];
	return fallback;
}

int
site_select_ni(struct o2_conf *conf, uint32_t index, struct o2_error *error)
{
	const struct site *site = conf->site;
	int listed = site_find_ni(site, &conf->nis[index]);
	struct o2_error cause;

	conf->ni_index = index;
	conf->nid = conf->nis[index].nid;
	for (uint32_t i = 0; i < site->setting_count; i++) {
		const struct site_setting *setting = &site->settings[i];
		int rc;

		if (setting->scope != SITE_DEFAULT)
			continue;
		setting = winner(conf, setting, listed);
		if (setting->scope == SITE_FAULT)
			return error_set(error, -EINVAL, "%s", setting->text);
		rc = setting->scope == SITE_ROUTES
		             ? apply_routes(conf, setting, &cause)
		             : option_parse(conf, setting->row, setting->text, &cause);
		if (rc != 0)
			return error_set(error, rc, "%s: %s", setting->where, cause.text);
	}
	return 0;
}

int
site_resolve(struct o2_conf *conf, struct o2_error *error)
{
	int rc = choose_nis(conf, error);

	/* Every NI's tunables are tried now, so that a bad one is reported at once. */
	for (uint32_t i = conf->ni_count; rc == 0 && i-- > 1;)
		rc = site_select_ni(conf, i, error);
	return rc != 0 ? rc : site_select_ni(conf, 0, error);
}

static void
log_ni(const struct site *site, const struct conf_ni *ni)
{
	int index = site_find_ni(site, ni);
	const struct site_ni *listed = &site->nis[index >= 0 ? index : 0];
	char ours[O2_NID_TEXT_SIZE], theirs[O2_NID_TEXT_SIZE];

	o2_net_format(ni->net, ours);
	if (index < 0)
		O2_LOG(config, WARNING,
		       "%s: no network is %s, so none of the file's tunables are used",
		       site->nis_path, ours);
	else if (listed->net != ni->net)
		O2_LOG(config, WARNING, "%s: no network is %s, so the tunables of %s are used",
		       site->nis_path, ours, o2_net_format(listed->net, theirs));
	else if (listed->down && (listed->nid == ni->nid || *site->named_nids == '\0'))
		O2_LOG(config, WARNING,
		       "%s:%zu: this NI (%s) was down when the file was written; to choose "
		       "another, "
		       "set nid or interface",
		       site->nis_path, listed->line,
		       ni->nid != 0 ? o2_nid_format(ni->nid, theirs) : ni->device);
}

static void
note_unused_routes(const struct o2_conf *conf, const char *routes, char ignored[SITE_NAMES_SIZE])
{
	char net[O2_NID_TEXT_SIZE];
	struct route_text route;

	while (routes_next(&routes, &route, NULL) > 0) {
		bool on_our_net = false;

		for (uint32_t i = 0; i < conf->ni_count; i++)
			on_our_net |= conf->nis[i].net == o2_nid_net(route.gateway);
		if (!route_is_usable(conf, &route))
			site_note(ignored,
			          on_our_net ? "a route of no use here to " : "routes from ",
			          o2_net_format(on_our_net ? route.net : o2_nid_net(route.gateway),
			                        net));
	}
}

void
site_log_notes(const struct o2_conf *conf)
{
	/* The application checks a configuration, and then each of its ports does. */
	static _Atomic uint64_t last_logged;
	const struct site *site = conf->site;
	const char *needs_rails = conf_is_multi_rail(conf) ? "" : site->needs_rails;
	char ignored[2 * SITE_NAMES_SIZE];

	if (site->load_number == 0 ||
	    atomic_exchange(&last_logged, site->load_number) == site->load_number)
		return;
	if (site->ni_count > 1 && conf->ni_count == 1 && *site->named_nids == '\0' &&
	    *site->named_interfaces == '\0')
		O2_LOG(config, NOTICE,
		       "%s:%zu: using this first one of %u o2ib interfaces; to choose another, set "
		       "nid "
		       "or interface; to use them all, set multi_rail=on",
		       site->nis_path, site->nis[0].line, site->ni_count);
	for (uint32_t i = 0; site->ni_count > 0 && i < conf->ni_count; i++)
		log_ni(site, &conf->nis[i]);
	memcpy(ignored, site->ignored, SITE_NAMES_SIZE);
	for (uint32_t i = 0; i < site->setting_count; i++)
		if (site->settings[i].scope == SITE_ROUTES)
			note_unused_routes(conf, site->settings[i].text, ignored);
	memcpy(ignored + strlen(ignored), needs_rails, strlen(needs_rails) + 1);
	if (*ignored != '\0')
		O2_LOG(config, NOTICE, "%s: ignored what this node has no use for%s:%s",
		       site->paths + 2, *needs_rails != '\0' ? ", or what needs multi_rail=on" : "",
		       ignored + 1);
}
