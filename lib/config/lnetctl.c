/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads lnetctl's sections that concern the whole node. lnetctl_net.c reads those with the NIs. */
#include "lnetctl.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "lnetctl_keys.h"
#include "lnetctl_net.h"

const char *const lnetctl_sections[] = {
	"net",     "ip2nets", "route", "global",     "peer",     "udsp",
	"routing", "buffers", "numa",  "statistics", "discover", NULL,
};

/*
 * lnd_timeout comes first, since it alone also counts without Multi-Rail. LNet's retry_count is not
 * the option of that name, which is the device's.
 */
static const struct lnetctl_key global_keys[] = {
	{"lnd_timeout", .guarded = true},
	{"discovery", .option = "discovery"},
	{"numa_range", .option = "numa_range"},
	{"retry_count", .option = "lnet_retry_count"},
	{"health_sensitivity", .option = "health_sensitivity"},
	{"recovery_interval", .option = "recovery_interval"},
	{"recovery_limit", .option = "recovery_limit"},
	{"max_recovery_ping_interval", .option = "max_recovery_ping_interval"},
	{.name = NULL},
};
static const struct lnetctl_key timeout_keys[] = {
	{"lnd_timeout", "timeout", .zero_is_default = true},
	{.name = NULL},
};
static const struct lnetctl_key numa_keys[] = {{"range", .option = "numa_range"}, {.name = NULL}};
static const struct lnetctl_key routing_keys[] = {{"enable", .option = "forwarding"},
                                                  {.name = NULL}};
static const struct lnetctl_key buffer_keys[] = {
	{"tiny", "tiny_router_buffers", .guarded = true},
	{"small", "small_router_buffers", .guarded = true},
	{"large", "large_router_buffers", .guarded = true},
	{.name = NULL},
};
static const struct lnetctl_key route_keys[] = {
	{"net", .guarded = true}, {"gateway", .guarded = true},
	{"hop", .guarded = true}, {"priority", .guarded = true},
	{.name = NULL},
};
static const struct lnetctl_key rule_keys[] = {
	{.name = "src"},
	{.name = "dst"},
	{.name = "rte"},
	{.name = "idx"},
	{"action", .guarded = true},
	{.name = NULL},
};

bool
lnetctl_is_section(struct document *document, const char *key, const yaml_node_t *value)
{
	/* The option of this name holds text, or a list of texts. The section lists mappings. */
	if (strcmp(key, "udsp") == 0)
		return value->type == YAML_MAPPING_NODE ||
		       (node_count(value, YAML_SEQUENCE_NODE) > 0 &&
		        node_text(node_item(document, value, 0)) == NULL);
	for (const char *const *section = lnetctl_sections; *section != NULL; section++)
		if (strcmp(*section, key) == 0)
			return true;
	return false;
}

static const yaml_node_t *
section(struct reading *reading, const char *name)
{
	return node_find(reading->document, reading->root, name);
}

static int
read_route(struct reading *reading, const yaml_node_t *item, void *arg __rte_unused)
{
	const char *fields[] = {"", "", "0", "0"}; /* in the order of route_keys */
	const char *at;
	int rc = keys_survey(reading, item, "an item of route", route_keys);

	for (size_t i = 0; rc == 0 && i < RTE_DIM(fields); i++) {
		const char *value;

		rc = keys_text(reading, item, route_keys[i].name, &value);
		if (value != NULL)
			fields[i] = value;
		if (rc == 0 && *fields[i] == '\0')
			rc = document_fault(reading->document, item, -EINVAL,
			                    "this route has no %s", route_keys[i].name);
	}
	if (rc != 0)
		return rc;
	at = strrchr(fields[1], '@');
	if (at != NULL && strncmp(at + 1, "o2ib", 4) != 0) {
		reading_ignore(reading, "routes from ", at + 1);
		return 0;
	}
	return reading_add_route(reading, node_line(item), fields[0], fields[1], fields[2],
	                         fields[3]);
}

static int
apply_routes(struct reading *reading)
{
	const yaml_node_t *list = section(reading, "route");
	int rc;

	if (list == NULL || reading_has_key(reading, "routes"))
		return 0;
	rc = reading_add_routes(reading, node_line(list), "");
	return rc != 0 ? rc : keys_each_item(reading, reading->root, "route", read_route, NULL);
}

/* An item of "peer" being written out in the form of the option "peers". */
struct peer_writer {
	FILE *out;
	const char *primary;
	unsigned int nid_count;
};

static void
write_peer_nid(struct reading *reading, struct peer_writer *peer, const char *nid)
{
	const char *at = strrchr(nid, '@');
	uint32_t net;

	/* A peer may also have IPv6 NIDs, or NIDs on kinds of network that we cannot name. */
	if (strchr(nid, ':') != NULL || (at != NULL && o2_net_parse(at + 1, &net, NULL) != 0))
		reading_ignore(reading, "peers' NIDs on ", at != NULL ? at + 1 : nid);
	else
		fprintf(peer->out, "%s%s", peer->nid_count++ > 0 ? "+" : ",", nid);
}

static int
write_peer_ni(struct reading *reading, const yaml_node_t *item, void *arg)
{
	struct peer_writer *peer = arg;
	const char *nid;
	int rc = keys_text(reading, item, "nid", &nid);

	if (rc != 0)
		return rc;
	if (nid == NULL)
		return document_fault(reading->document, item, -EINVAL, "this peer ni has no nid");
	if (peer->primary == NULL || strcmp(nid, peer->primary) != 0)
		write_peer_nid(reading, peer, nid);
	return 0;
}

/* A peer's other keys are its state and its counters, so they are not worth a notice. */
static int
write_peer(struct reading *reading, const yaml_node_t *item, void *out)
{
	struct peer_writer peer = {.out = out};
	const char *multi_rail = NULL;
	bool is_multi_rail = true;
	int rc = keys_text(reading, item, "primary nid", &peer.primary);

	if (rc == 0)
		rc = keys_text(reading, item, "Multi-Rail", &multi_rail);
	if (rc != 0)
		return rc;
	if (peer.primary == NULL)
		return document_fault(reading->document, item, -EINVAL,
		                      "this peer has no \"primary nid\"");
	if (multi_rail != NULL && !option_read_switch(multi_rail, &is_multi_rail))
		return document_fault(reading->document, item, -EINVAL,
		                      "Multi-Rail: \"%.64s\" is neither true nor false",
		                      multi_rail);
	if (strcmp(peer.primary, "0@lo") == 0)
		return 0;
	write_peer_nid(reading, &peer, peer.primary);
	rc = keys_each_item(reading, item, "peer ni", write_peer_ni, &peer);
	if (!is_multi_rail && peer.nid_count > 0)
		fputs("/single", out);
	return rc;
}

/* Writes an item of "udsp" in the form of the option. lnetctl writes NA for a key that is unset. */
static int
write_rule(struct reading *reading, const yaml_node_t *item, void *out)
{
	static const char *const keys[] = {"src", "dst", "rte", "priority"};
	const yaml_node_t *action = node_find(reading->document, item, "action");
	const char *separator = ",";
	int rc = keys_survey(reading, item, "an item of udsp", rule_keys);

	if (node_count(action, YAML_SEQUENCE_NODE) > 0)
		action = node_item(reading->document, action, 0);
	for (size_t i = 0; rc == 0 && i < RTE_DIM(keys); i++) {
		const char *value;

		rc = keys_text(reading, i + 1 < RTE_DIM(keys) ? item : action, keys[i], &value);
		if (value == NULL || *value == '\0' || strcmp(value, "NA") == 0)
			continue;
		fprintf(out, "%s%s=%s", separator, keys[i], value);
		separator = "+";
	}
	return rc;
}

/* Turns the list under key into the text of an option, which counts on a Multi-Rail node. */
static int
apply_list(struct reading *reading, const char *key, const char *option, keys_item_fn *write_item)
{
	const yaml_node_t *list = section(reading, key);
	struct site_setting setting = {.row = option_find(option), .scope = SITE_RAILS};
	char *text = NULL, where[O2_ERROR_TEXT_SIZE];
	size_t size;
	FILE *out;
	int rc;

	if (list == NULL || !lnetctl_is_section(reading->document, key, list) ||
	    (strcmp(key, option) != 0 && reading_has_key(reading, option)))
		return 0;
	out = open_memstream(&text, &size);
	if (out == NULL)
		return document_fault(reading->document, list, -ENOMEM, "out of memory");
	site_note(reading->conf->site->needs_rails, "", key);
	/* Without Multi-Rail the section is ignored, so a fault in it is kept until it matters. */
	if (keys_each_item(reading, reading->root, key, write_item, out) != 0)
		setting.scope = SITE_FAULT;
	rc = fclose(out);
	snprintf(where, sizeof(where), "%s:%zu", reading->source.path, node_line(list));
	setting.where = where;
	if (rc == 0) {
		setting.text = setting.scope == SITE_FAULT ? reading->source.error->text
		                                           : text + (*text == ',');
		rc = site_add_setting(reading->conf, &setting);
	}
	free(text);
	return rc == 0 ? 0 : document_fault(reading->document, list, -ENOMEM, "out of memory");
}

/* "lnetctl export --backup" writes a mapping; without --backup it is a list, with pools too. */
static int
apply_routing(struct reading *reading)
{
	const yaml_node_t *routing = section(reading, "routing");
	const yaml_node_t *buffers = section(reading, "buffers");
	int rc = 0;

	if (node_text(routing) != NULL && *node_text(routing) != '\0' &&
	    !reading_has_key(reading, "forwarding"))
		rc = reading_set(reading, node_line(routing), "forwarding", node_text(routing));
	if (rc == 0 && node_count(routing, YAML_MAPPING_NODE) > 0)
		rc = keys_survey(reading, routing, "routing", routing_keys);
	if (rc == 0)
		rc = keys_apply(reading, routing, routing_keys, SITE_DEFAULT, 0);
	for (size_t i = 0; rc == 0 && i < node_count(routing, YAML_SEQUENCE_NODE); i++)
		rc = keys_apply(reading, node_item(reading->document, routing, i), routing_keys,
		                SITE_DEFAULT, 0);
	if (rc == 0)
		rc = keys_survey(reading, buffers, "buffers", buffer_keys);
	return rc != 0 ? rc : keys_apply(reading, buffers, buffer_keys, SITE_DEFAULT, 0);
}

static int
apply_global(struct reading *reading)
{
	const yaml_node_t *global = section(reading, "global");
	int rc = keys_survey(reading, global, "global", global_keys);

	if (rc == 0)
		rc = keys_apply(reading, global, timeout_keys, SITE_DEFAULT, 0);
	if (rc == 0)
		rc = keys_apply(reading, global, global_keys, SITE_RAILS, 0);
	return rc != 0 ? rc
	               : keys_apply(reading, section(reading, "numa"), numa_keys, SITE_RAILS, 0);
}

int
lnetctl_apply(struct reading *reading)
{
	/* First, since a network's own timeout overrides the global one. */
	int rc = apply_global(reading);

	if (rc == 0)
		rc = lnetctl_apply_nets(reading);
	if (rc == 0)
		rc = apply_routes(reading);
	if (rc == 0)
		rc = apply_list(reading, "peer", "peers", write_peer);
	if (rc == 0)
		rc = apply_list(reading, "udsp", "udsp", write_rule);
	if (rc == 0)
		rc = apply_routing(reading);
	if (reading_has_key(reading, "statistics"))
		reading_ignore(reading, "", "statistics");
	if (reading_has_key(reading, "discover"))
		reading_ignore(reading, "", "discover");
	return rc;
}
