/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes a NID, tunables and routes from the output of "lnetctl export" or "lnetctl net show". */
#include "load.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "common/log.h"
#include "routes.h"
#include "spelling.h"

#define ROUTE_TEXT_SIZE 128

const char *const lnetctl_used_sections[] = {"net", "route", "global", NULL};

static const char *const ignored_sections[] = {
	"peer", "routing", "buffers", "numa", "udsp", "statistics", "discover", "ip2nets", NULL,
};

/*
 * Two of lnetctl's keys share a name with an option, and not its meaning. Its ntx is the first
 * size of a pool that grows, and its retry_count is LNet's, not the device's.
 */
static const char *const tunable_keys[] = {
	"peer_credits", "peercredits_hiw", "conns_per_peer", "timeout", "tos", NULL,
};
static const char *const global_keys[] = {"lnd_timeout", NULL};
static const char *const net_keys[] = {"net type", "local NI(s)", NULL};
static const char *const ni_keys[] = {"nid", "interfaces", "tunables", "lnd tunables", NULL};
static const char *const route_keys[] = {"net", "gateway", "hop", "priority", NULL};

/* A local interface on an o2ib network. */
struct ni {
	const yaml_node_t *node;
	const yaml_node_t *nid;    /* may be NULL, as may device */
	const yaml_node_t *device; /* the first of "interfaces" */
	const char *net_name;
	uint32_t net;
};

/* How well an interface suits the options nid and interface. */
enum fit {
	FIT_NONE,
	FIT_SAME_NET,
	FIT_NAMED,
};

struct choice {
	struct ni ni;
	enum fit fit;
	unsigned int candidates;
};

static bool
is_listed(const char *const *names, const char *name)
{
	for (; *names != NULL; names++)
		if (strcmp(*names, name) == 0)
			return true;
	return false;
}

bool
lnetctl_is_section(const char *key)
{
	return is_listed(lnetctl_used_sections, key) || is_listed(ignored_sections, key);
}

/* Adds to the one notice, once, if there is room. */
static void
note_ignored(struct load *load, const char *prefix, const char *name)
{
	size_t used = strlen(load->ignored);
	char entry[64];
	size_t length;

	snprintf(entry, sizeof(entry), ", %s%.40s", prefix, name);
	length = strlen(entry);
	for (const char *at = load->ignored; (at = strstr(at, entry)) != NULL; at += length)
		if (at[length] == ',' || at[length] == '\0')
			return;
	if (used + length < sizeof(load->ignored))
		memcpy(load->ignored + used, entry, length + 1);
}

/*
 * Each release of Lustre adds keys, so an unknown one is only noted, unless it looks like a slip
 * for one that we use.
 */
static int
survey(struct load *load, const yaml_node_t *mapping, const char *name, const char *const *used)
{
	int rc = node_expect(load->document, mapping, YAML_MAPPING_NODE, name);

	for (size_t i = 0; rc == 0 && i < node_count(mapping, YAML_MAPPING_NODE); i++) {
		const yaml_node_t *key = node_key(load->document, mapping, i);
		struct spelling spelling = {.word = node_text(key)};
		struct o2_error cause;

		if (is_listed(used, spelling.word)) {
			rc = node_expect_once(load->document, mapping, i);
			continue;
		}
		for (const char *const *known = used; *known != NULL; known++)
			spelling_offer(&spelling, *known);
		/* "o2ctl net show" writes a pid beside the nid. */
		if (spelling.closest != NULL && strcmp(spelling.word, "pid") != 0) {
			spelling_error(&spelling, -EINVAL, "key", &cause);
			return document_fault(load->document, key, -EINVAL, "%s", cause.text);
		}
		note_ignored(load, "", spelling.word);
	}
	return rc;
}

static bool
file_sets(const struct load *load, const char *option)
{
	return node_find(load->document, load->root, option) != NULL;
}

/* *value is NULL if the key is absent. */
static int
find_scalar(struct load *load, const yaml_node_t *mapping, const char *key,
            const yaml_node_t **value)
{
	*value = node_find(load->document, mapping, key);
	return node_expect(load->document, *value, YAML_SCALAR_NODE, key);
}

static int
apply_tunable(struct load *load, const yaml_node_t *mapping, const char *key)
{
	const char *option = strcmp(key, "peercredits_hiw") == 0 ? "peer_credits_hiw"
	                     : strcmp(key, "lnd_timeout") == 0   ? "timeout"
	                                                         : key;
	bool zero_is_default = strcmp(option, "timeout") == 0 || strcmp(key, "conns_per_peer") == 0;
	const yaml_node_t *value;
	int rc = find_scalar(load, mapping, key, &value);

	if (rc != 0 || value == NULL || file_sets(load, option) ||
	    (zero_is_default && strcmp(node_text(value), "0") == 0))
		return rc;
	return load_set(load, value, option, node_text(value));
}

static int
apply_tunables(struct load *load, const yaml_node_t *parent, const char *name,
               const char *const *keys)
{
	const yaml_node_t *mapping = node_find(load->document, parent, name);
	int rc = survey(load, mapping, name, keys);

	for (; rc == 0 && *keys != NULL; keys++)
		rc = apply_tunable(load, mapping, *keys);
	return rc;
}

static int
read_ni(struct load *load, struct ni *ni)
{
	const yaml_node_t *devices = node_find(load->document, ni->node, "interfaces");
	int rc = survey(load, ni->node, "an item of local NI(s)", ni_keys);

	if (rc == 0)
		rc = find_scalar(load, ni->node, "nid", &ni->nid);
	if (rc == 0)
		rc = node_expect(load->document, devices, YAML_MAPPING_NODE, "interfaces");
	if (rc != 0 || node_count(devices, YAML_MAPPING_NODE) == 0)
		return rc;
	ni->device = node_value(load->document, devices, 0);
	return node_expect(load->document, ni->device, YAML_SCALAR_NODE, "an interface");
}

static enum fit
fit_of(const struct o2_conf *conf, const struct ni *ni)
{
	size_t length = strcspn(conf->interface, "@");
	const char *device = node_text(ni->device);
	o2_nid_t nid;

	if (device != NULL && strlen(device) == length && length > 0 &&
	    strncmp(device, conf->interface, length) == 0)
		return FIT_NAMED;
	if (ni->nid != NULL && o2_nid_parse(node_text(ni->nid), &nid, NULL) == 0 &&
	    nid == conf->nid)
		return FIT_NAMED;
	return o2_nid_net(conf->nid) == ni->net ? FIT_SAME_NET : FIT_NONE;
}

static int
consider_net(struct load *load, const yaml_node_t *net, struct choice *choice)
{
	const yaml_node_t *nis = node_find(load->document, net, "local NI(s)");
	const yaml_node_t *type;
	struct o2_error cause;
	uint32_t word;
	int rc = survey(load, net, "an item of net", net_keys);

	if (rc != 0 || (rc = find_scalar(load, net, "net type", &type)) != 0)
		return rc;
	if (type == NULL)
		return document_fault(load->document, net, -EINVAL, "this net has no \"net type\"");
	if (strncmp(node_text(type), "o2ib", 4) != 0) {
		note_ignored(load, "net ", node_text(type));
		return 0;
	}
	if (o2_net_parse(node_text(type), &word, &cause) != 0)
		return document_fault(load->document, type, -EINVAL, "%s", cause.text);
	rc = node_expect(load->document, nis, YAML_SEQUENCE_NODE, "local NI(s)");
	for (size_t i = 0; rc == 0 && i < node_count(nis, YAML_SEQUENCE_NODE); i++) {
		struct ni ni = {
			.node = node_item(load->document, nis, i),
			.net_name = node_text(type),
			.net = word,
		};

		rc = read_ni(load, &ni);
		if (rc == 0 &&
		    (choice->candidates++ == 0 || fit_of(load->conf, &ni) > choice->fit)) {
			choice->ni = ni;
			choice->fit = fit_of(load->conf, &ni);
		}
	}
	return rc;
}

static int
apply_address(struct load *load, const struct choice *choice)
{
	const struct ni *ni = &choice->ni;
	char interface[128];
	int rc = 0;

	if (file_sets(load, "nid") || (file_sets(load, "interface") && choice->fit != FIT_NAMED))
		return 0;
	if (ni->device != NULL) {
		snprintf(interface, sizeof(interface), "%.64s@%.32s", node_text(ni->device),
		         ni->net_name);
		rc = load_set(load, ni->device, "interface", interface);
	}
	if (rc == 0 && ni->nid != NULL)
		rc = load_set(load, ni->nid, "nid", node_text(ni->nid));
	return rc;
}

/* A port is one NID, so of several interfaces one is chosen. *our_net is set to its network. */
static int
apply_nets(struct load *load, uint32_t *our_net)
{
	const yaml_node_t *nets = node_find(load->document, load->root, "net");
	struct choice choice = {0};
	int rc = node_expect(load->document, nets, YAML_SEQUENCE_NODE, "net");

	for (size_t i = 0; rc == 0 && i < node_count(nets, YAML_SEQUENCE_NODE); i++)
		rc = consider_net(load, node_item(load->document, nets, i), &choice);
	if (rc != 0 || nets == NULL)
		return rc;
	if (choice.candidates == 0)
		return document_fault(load->document, nets, -EINVAL,
		                      "net has no interface on an o2ib network");
	if (choice.candidates > 1 && choice.fit == FIT_NONE)
		O2_LOG(config, NOTICE,
		       "%s:%zu: using this first one of %u o2ib interfaces; to choose another, "
		       "add a top-level \"nid:\" or \"interface:\"",
		       load->document->path, choice.ni.node->start_mark.line + 1,
		       choice.candidates);
	*our_net = choice.ni.net;
	rc = apply_address(load, &choice);
	if (rc == 0)
		rc = apply_tunables(load, choice.ni.node, "tunables", tunable_keys);
	return rc != 0 ? rc : apply_tunables(load, choice.ni.node, "lnd tunables", tunable_keys);
}

struct routes {
	uint32_t our_net; /* 0: not known yet */
	unsigned int count;
	size_t length;
	char text[ROUTES_MAX * ROUTE_TEXT_SIZE];
};

/* A route's keys as text, in the order of route_keys. */
struct route_fields {
	const char *net, *gateway, *hop, *priority;
};

static int
read_route(struct load *load, const yaml_node_t *route, struct route_fields *fields)
{
	const char *texts[RTE_DIM(route_keys) - 1] = {"", "", "0", "0"};
	int rc = survey(load, route, "an item of route", route_keys);

	for (size_t i = 0; rc == 0 && i < RTE_DIM(texts); i++) {
		const yaml_node_t *value;

		rc = find_scalar(load, route, route_keys[i], &value);
		if (rc == 0 && value != NULL)
			texts[i] = node_text(value);
		if (rc == 0 && *texts[i] == '\0')
			rc = document_fault(load->document, route, -EINVAL, "this route has no %s",
			                    route_keys[i]);
	}
	/* A hop count of -1 means unknown. */
	*fields = (struct route_fields){texts[0], texts[1],
	                                strcmp(texts[2], "-1") == 0 ? "0" : texts[2], texts[3]};
	return rc;
}

static int
append_route(struct routes *routes, const struct route_fields *fields, o2_nid_t gateway,
             struct o2_error *error)
{
	char *text = routes->text + routes->length, nid[O2_NID_TEXT_SIZE];

	routes->length += snprintf(text, ROUTE_TEXT_SIZE, "%.24s:%s:%.24s:%.24s,", fields->net,
	                           o2_nid_format(gateway, nid), fields->hop, fields->priority);
	routes->count++;
	return routes_check(text, error);
}

static int
add_route(struct load *load, const yaml_node_t *route, struct routes *routes)
{
	struct o2_nid_list *gateways;
	struct route_fields fields;
	struct o2_error cause;
	const char *at;
	uint32_t net;
	int rc = read_route(load, route, &fields);

	if (rc != 0)
		return rc;
	/* The kernel has routes from all its networks. Ours start on ours. */
	at = strrchr(fields.gateway, '@');
	if (at != NULL && (strncmp(at + 1, "o2ib", 4) != 0 ||
	                   (routes->our_net != 0 && o2_net_parse(at + 1, &net, NULL) == 0 &&
	                    net != routes->our_net))) {
		note_ignored(load, "routes from ", at + 1);
		return 0;
	}
	if (o2_nid_list_parse(fields.gateway, &gateways, &cause) != 0)
		return document_fault(load->document, route, cause.code, "gateway: %s", cause.text);
	if (o2_nid_list_count(gateways) > ROUTES_MAX - routes->count)
		rc = document_fault(load->document, route, -ERANGE, "more than %d routes",
		                    ROUTES_MAX);
	for (uint64_t i = 0; rc == 0 && i < o2_nid_list_count(gateways); i++)
		if (append_route(routes, &fields, o2_nid_list_at(gateways, i), &cause) != 0)
			rc = document_fault(load->document, route, cause.code, "route: %s",
			                    cause.text);
	o2_nid_list_free(gateways);
	return rc;
}

static int
apply_routes(struct load *load, uint32_t our_net)
{
	const yaml_node_t *list = node_find(load->document, load->root, "route");
	struct routes routes;
	int rc = node_expect(load->document, list, YAML_SEQUENCE_NODE, "route");

	if (rc != 0 || list == NULL || file_sets(load, "routes"))
		return rc;
	routes = (struct routes){
		.our_net = load->conf->nid != 0 ? o2_nid_net(load->conf->nid) : our_net,
	};
	for (size_t i = 0; rc == 0 && i < node_count(list, YAML_SEQUENCE_NODE); i++)
		rc = add_route(load, node_item(load->document, list, i), &routes);
	return rc != 0 ? rc : load_set(load, list, "routes", routes.text);
}

int
lnetctl_apply(struct load *load)
{
	uint32_t our_net = 0;
	/* First, since an interface's own timeout overrides the global one. */
	int rc = apply_tunables(load, load->root, "global", global_keys);

	if (rc == 0)
		rc = apply_nets(load, &our_net);
	if (rc == 0)
		rc = apply_routes(load, our_net);
	for (const char *const *section = ignored_sections; *section != NULL; section++)
		if (file_sets(load, *section))
			note_ignored(load, "", *section);
	return rc;
}
