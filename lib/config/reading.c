/* SPDX-License-Identifier: BSD-3-Clause */
/* One file being applied to a configuration: the steps that the readers of all formats share. */
#include "reading.h"

#include <errno.h>
#include <string.h>

#include "routes.h"
#include "syntax.h"
#include "text.h"

static int
out_of_memory(const struct reading *reading, size_t line)
{
	return source_fault(&reading->source, line, -ENOMEM, "out of memory");
}

bool
reading_has_key(const struct reading *reading, const char *key)
{
	return node_find(reading->document, reading->root, key) != NULL;
}

int
reading_set(struct reading *reading, size_t line, const char *option, const char *value)
{
	struct o2_error cause;

	if (o2_conf_set(reading->conf, option, value, &cause) == 0)
		return 0;
	return source_fault(&reading->source, line, cause.code, "%s", cause.text);
}

int
reading_defer(struct reading *reading, size_t line, const char *option, const char *value,
              enum site_scope scope, uint32_t key)
{
	char where[O2_ERROR_TEXT_SIZE];
	const struct site_setting setting = {
		.row = option_find(option),
		.scope = scope,
		.key = key,
		.text = (char *)value,
		.where = where,
	};

	if (reading_has_key(reading, option))
		return 0;
	snprintf(where, sizeof(where), "%s:%zu", reading->source.path, line);
	return site_add_setting(reading->conf, &setting) == 0 ? 0 : out_of_memory(reading, line);
}

void
reading_ignore(struct reading *reading, const char *prefix, const char *name)
{
	site_note(reading->conf->site->ignored, prefix, name);
}

void
reading_begin_nis(struct reading *reading)
{
	struct site *site = reading->conf->site;

	if (reading->lists_nis)
		return;
	reading->lists_nis = true;
	if (!reading->has_nis)
		site_forget_nis(site);
	reading->has_nis = true;
	site->file_names_nid = reading_has_key(reading, "nid");
	snprintf(site->nis_path, sizeof(site->nis_path), "%s", reading->source.path);
}

int
reading_add_ni(struct reading *reading, struct site_ni ni, const char *device)
{
	int rc;

	if (device != NULL && !interface_name_set(ni.device, device, strlen(device)))
		return source_fault(&reading->source, ni.line, -EINVAL,
		                    "\"%.64s\" is not an interface such as ib0", device);
	reading_begin_nis(reading);
	rc = site_add_ni(reading->conf->site, &ni);
	if (rc == -ERANGE)
		return source_fault(&reading->source, ni.line, rc, "more than %d o2ib interfaces",
		                    SITE_MAX_NIS);
	return rc == 0 ? 0 : out_of_memory(reading, ni.line);
}

int
reading_add_routes(struct reading *reading, size_t line, const char *text)
{
	char *routes, net[O2_NID_TEXT_SIZE];
	struct route_text route;
	struct o2_error cause;

	if (reading->routes == NULL) {
		reading->routes = open_memstream(&reading->routes_text, &reading->routes_size);
		reading->routes_line = line;
		if (reading->routes == NULL)
			return out_of_memory(reading, line);
		if (reading->has_routes && site_routes(reading->conf->site) != NULL)
			fputs(site_routes(reading->conf->site)->text, reading->routes);
	}
	if (*text == '\0')
		return 0;
	if (text_expand(routes_expand, text, &routes, &cause) != 0)
		return source_fault(&reading->source, line, cause.code, "route: %s", cause.text);
	for (const char *next = routes; routes_next(&next, &route, NULL) > 0;) {
		uint32_t from = o2_nid_net(route.gateway);

		if (from >> 16 != O2_NET_TYPE_O2IB) {
			reading_ignore(reading, "routes from ", o2_net_format(from, net));
			continue;
		}
		route_write(&route, reading->routes);
		fputc(',', reading->routes);
		reading->route_count++;
	}
	free(routes);
	if (reading->route_count > ROUTES_MAX)
		return source_fault(&reading->source, line, -ERANGE, "more than %d routes",
		                    ROUTES_MAX);
	return 0;
}

int
reading_add_route(struct reading *reading, size_t line, const char *net, const char *gateways,
                  const char *hop, const char *priority)
{
	char *copy = strdup(gateways), *rest = copy, *gateway, *text;
	int rc = copy != NULL ? 0 : out_of_memory(reading, line);

	while (rc == 0 && (gateway = text_next_word(&rest, TEXT_LIST_SEPARATORS)) != NULL) {
		if (asprintf(&text, "%s:%s:%s:%s", net, gateway, strcmp(hop, "-1") == 0 ? "0" : hop,
		             strcmp(priority, "-1") == 0 ? "0" : priority) < 0) {
			rc = out_of_memory(reading, line);
			break;
		}
		rc = reading_add_routes(reading, line, text);
		free(text);
	}
	free(copy);
	return rc;
}

static void
name_replaced_routes(struct reading *reading)
{
	const struct site_setting *earlier = site_routes(reading->conf->site);

	if (earlier != NULL && strstr(reading->routes_text, earlier->text) == NULL)
		reading_ignore(reading, "the routes of ", earlier->where);
}

static int
finish_routes(struct reading *reading, int rc)
{
	size_t line = reading->routes_line;
	struct o2_error cause;

	if (fclose(reading->routes) != 0 && rc == 0)
		rc = out_of_memory(reading, line);
	if (rc == 0 && routes_check(reading->routes_text, &cause) != 0)
		rc = source_fault(&reading->source, line, cause.code, "%s", cause.text);
	if (rc == 0) {
		name_replaced_routes(reading);
		reading->has_routes = true;
		site_forget_option(reading->conf->site, option_find("routes"));
		rc = reading_defer(reading, line, "routes", reading->routes_text, SITE_ROUTES, 0);
	}
	free(reading->routes_text);
	reading->routes = NULL;
	return rc;
}

/*
 * The later source wins, so the file's NIs replace a NID or an interface that was set before the
 * file was read. The earlier choice still says which of the file's NIs is meant.
 */
static int
override_earlier_choice(struct reading *reading)
{
	struct o2_conf *conf = reading->conf;
	struct site *site = conf->site;
	const struct site_ni *listed;
	char nid[O2_NID_TEXT_SIZE];
	bool interface_is_listed = false;
	int index;

	if (reading_has_key(reading, "nid") || reading_has_key(reading, "interface") ||
	    conf->ni_count > 1)
		return 0;
	index = site_find_ni(site, &conf->nis[0]);
	listed = &site->nis[index >= 0 ? index : 0];
	for (uint32_t i = 0; i < site->ni_count; i++)
		interface_is_listed |= strcmp(site->nis[i].device, conf->nis[0].device) == 0;
	if (!interface_is_listed && (*listed->device != '\0' || listed->nid != 0))
		*site->named_interfaces = '\0';
	if (*site->named_nids == '\0' || listed->nid == 0)
		return 0;
	return reading_set(reading, listed->line, "nid", o2_nid_format(listed->nid, nid));
}

int
reading_finish(struct reading *reading, int rc)
{
	if (reading->routes != NULL)
		rc = finish_routes(reading, rc);
	if (rc == 0 && reading->lists_nis && reading->conf->site->ni_count > 0)
		rc = override_earlier_choice(reading);
	reading->lists_nis = false;
	return rc != 0 ? rc : site_resolve(reading->conf, reading->source.error);
}
