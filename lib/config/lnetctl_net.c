/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads lnetctl's sections "net" and "ip2nets", which give the NIs and their tunables. */
#include "lnetctl_net.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "ip2nets.h"
#include "lnetctl_keys.h"
#include "syntax.h"
#include "text.h"

/* lnetctl's ntx is not the option of that name: it is the first size of a pool that grows. */
static const struct lnetctl_key tunable_keys[] = {
	{"peer_credits", "peer_credits", .guarded = true},
	{"peercredits_hiw", "peer_credits_hiw", .guarded = true},
	{"peer_credits_hiw", "peer_credits_hiw", .guarded = false},
	{"conns_per_peer", "conns_per_peer", .guarded = true, .zero_is_default = true},
	{"timeout", "timeout", .guarded = true, .zero_is_default = true},
	{"tos", "tos", .guarded = true},
	{"peer_buffer_credits", "peer_buffer_credits", .zero_is_default = true},
	{.name = NULL},
};

/* Before Lustre 2.10, a network was named by "net" and was itself its one NI. */
static const struct lnetctl_key net_keys[] = {
	{"net type", .guarded = true},
	{"local NI(s)", .guarded = true},
	{.name = "tunables"},
	{.name = "lnd tunables"},
	{.name = "LND tunables"},
	{.name = "net"},
	{.name = "nid"},
	{.name = "interfaces"},
	{.name = "status"},
	{.name = NULL},
};

static const struct lnetctl_key ni_keys[] = {
	{"nid", .guarded = true},
	{"interfaces", .guarded = true},
	{"tunables", .guarded = true},
	{"lnd tunables", .guarded = true},
	{.name = "LND tunables"},
	{.name = "status"},
	{.name = NULL},
};

static const struct lnetctl_key rule_keys[] = {
	{"net-spec", .guarded = true},     {"interfaces", .guarded = true},
	{"ip-range", .guarded = true},     {"tunables", .guarded = true},
	{"lnd tunables", .guarded = true}, {.name = NULL},
};

static int
apply_tunables(struct reading *reading, const yaml_node_t *parent, enum site_scope scope,
               uint32_t scope_key)
{
	static const char *const names[] = {"tunables", "lnd tunables", "LND tunables"};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < RTE_DIM(names); i++) {
		const yaml_node_t *mapping = node_find(reading->document, parent, names[i]);

		rc = keys_survey(reading, mapping, names[i], tunable_keys);
		if (rc == 0)
			rc = keys_apply(reading, mapping, tunable_keys, scope, scope_key);
	}
	return rc;
}

/* Gives the network that name stands for, or 0 for one that is not o2ib. */
static int
read_net(struct reading *reading, const yaml_node_t *item, const char *name, uint32_t *net)
{
	struct o2_error cause;

	*net = 0;
	if (strncmp(name, "o2ib", 4) != 0)
		reading_ignore(reading, "net ", name);
	else if (o2_net_parse(name, net, &cause) != 0)
		return document_fault(reading->document, item, -EINVAL, "%s", cause.text);
	return 0;
}

/* Each interface is an NI. arg is a pattern for them, whose NID belongs to the first alone. */
static int
add_interfaces(struct reading *reading, const yaml_node_t *names, void *arg)
{
	char *copy = strdup(node_text(names)), *rest = copy;
	struct site_ni *ni = arg;
	int rc = 0;

	if (copy == NULL)
		return document_fault(reading->document, names, -ENOMEM, "out of memory");
	for (char *name; rc == 0 && (name = text_next_word(&rest, TEXT_LIST_SEPARATORS)) != NULL;) {
		rc = reading_add_ni(reading, *ni, name);
		ni->nid = 0;
	}
	free(copy);
	return rc;
}

/* Adds the NIs that a mapping describes with "nid" and "interfaces": at least one, or a fault. */
static int
add_nis(struct reading *reading, const yaml_node_t *item, uint32_t net)
{
	struct site_ni ni = {.net = net, .line = node_line(item)};
	uint32_t before = reading->conf->site->ni_count;
	const char *nid, *status = NULL;
	struct o2_error cause;
	int rc = keys_text(reading, item, "nid", &nid);

	if (rc == 0)
		rc = keys_text(reading, item, "status", &status);
	if (rc != 0)
		return rc;
	ni.down = status != NULL && strcasecmp(status, "down") == 0;
	if (nid != NULL && strchr(nid, ':') != NULL)
		reading_ignore(reading, "IPv6 NID ", nid);
	else if (nid != NULL && *nid != '\0' && o2_nid_parse(nid, &ni.nid, &cause) != 0)
		return document_fault(reading->document, node_find(reading->document, item, "nid"),
		                      -EINVAL, "nid: %s", cause.text);
	if (ni.nid != 0)
		ni.net = o2_nid_net(ni.nid);
	rc = keys_each_value(reading, item, "interfaces", add_interfaces, &ni);
	if (rc == 0 && reading->conf->site->ni_count == before)
		rc = reading_add_ni(reading, ni, NULL);
	return rc;
}

static int
read_local_ni(struct reading *reading, const yaml_node_t *item, void *net)
{
	uint32_t first = reading->conf->site->ni_count;
	int rc = keys_survey(reading, item, "an item of local NI(s)", ni_keys);

	if (rc == 0)
		rc = add_nis(reading, item, *(const uint32_t *)net);
	for (uint32_t i = first; rc == 0 && i < reading->conf->site->ni_count; i++)
		rc = apply_tunables(reading, item, SITE_NI, i);
	return rc;
}

static int
read_net_item(struct reading *reading, const yaml_node_t *item, void *arg __rte_unused)
{
	struct document *document = reading->document;
	const char *name = NULL;
	uint32_t net;
	int rc = keys_survey(reading, item, "an item of net", net_keys);

	if (rc == 0)
		rc = keys_text(reading, item, "net type", &name);
	if (rc == 0 && name == NULL)
		rc = keys_text(reading, item, "net", &name);
	if (rc != 0)
		return rc;
	if (name == NULL)
		return document_fault(document, item, -EINVAL, "this net has no \"net type\"");
	rc = read_net(reading, item, name, &net);
	if (rc != 0 || net == 0)
		return rc;
	if (node_find(document, item, "local NI(s)") != NULL)
		rc = keys_each_item(reading, item, "local NI(s)", read_local_ni, &net);
	else if (node_find(document, item, "nid") != NULL ||
	         node_find(document, item, "interfaces") != NULL)
		rc = add_nis(reading, item, net);
	return rc != 0 ? rc : apply_tunables(reading, item, SITE_NET, net);
}

/* An item of ip2nets being read. */
struct rule {
	struct site_ni ni; /* the pattern for its NIs */
	bool has_ranges;
	bool has_interfaces;
	struct ip2nets_match match;
};

static int
match_range(struct reading *reading, const yaml_node_t *range, void *arg)
{
	struct rule *rule = arg;

	rule->has_ranges = true;
	return ip2nets_match_range(reading, node_line(range), node_text(range), &rule->match);
}

/* Adds an interface that the rule lists, unless it has an address outside the rule's ranges. */
static int
add_rule_interface(struct reading *reading, const yaml_node_t *name, void *arg)
{
	struct rule *rule = arg;
	o2_nid_t nid;

	rule->has_interfaces = true;
	if (rule->match.device_count > 0 && !ip2nets_has_device(&rule->match, node_text(name)) &&
	    interface_nid(node_text(name), rule->ni.net, &nid, NULL) == 0)
		return 0;
	return add_interfaces(reading, name, &rule->ni);
}

static int
read_rule(struct reading *reading, const yaml_node_t *item, void *arg __rte_unused)
{
	struct rule rule = {.ni.line = node_line(item)};
	uint32_t first = reading->conf->site->ni_count;
	const char *name = NULL;
	int rc = keys_survey(reading, item, "an item of ip2nets", rule_keys);

	if (rc == 0)
		rc = keys_text(reading, item, "net-spec", &name);
	if (rc != 0)
		return rc;
	if (name == NULL)
		return document_fault(reading->document, item, -EINVAL,
		                      "this rule of ip2nets has no \"net-spec\"");
	rc = read_net(reading, item, name, &rule.ni.net);
	if (rc == 0 && rule.ni.net != 0)
		rc = keys_each_value(reading, item, "ip-range", match_range, &rule);
	if (rc != 0 || rule.ni.net == 0 || (rule.has_ranges && !rule.match.found))
		return rc;
	rc = keys_each_value(reading, item, "interfaces", add_rule_interface, &rule);
	for (unsigned int i = 0; rc == 0 && !rule.has_interfaces && i < rule.match.device_count;
	     i++)
		rc = reading_add_ni(reading, rule.ni, rule.match.devices[i]);
	if (rc == 0 && !rule.has_interfaces && rule.match.device_count == 0)
		rc = reading_add_ni(reading, rule.ni, NULL);
	for (uint32_t i = first; rc == 0 && i < reading->conf->site->ni_count; i++)
		rc = apply_tunables(reading, item, SITE_NI, i);
	return rc;
}

int
lnetctl_apply_nets(struct reading *reading)
{
	const yaml_node_t *nets = node_find(reading->document, reading->root, "net");
	const yaml_node_t *rules = node_find(reading->document, reading->root, "ip2nets");
	bool has_rules = rules != NULL && (node_text(rules) == NULL || *node_text(rules) != '\0');
	uint32_t listed;
	int rc;

	if (nets == NULL && !has_rules)
		return 0;
	reading_begin_nis(reading);
	rc = keys_each_item(reading, reading->root, "net", read_net_item, NULL);
	listed = reading->conf->site->ni_count;
	if (rc == 0)
		rc = keys_each_item(reading, reading->root, "ip2nets", read_rule, NULL);
	if (rc != 0 || reading->conf->site->ni_count > listed)
		return rc;
	if (!has_rules)
		return listed > 0 ? 0
		                  : document_fault(reading->document, nets, -EINVAL,
		                                   "net has no interface on an o2ib network");
	if (listed == 0 && !reading_has_key(reading, "nid") &&
	    !reading_has_key(reading, "interface"))
		return ip2nets_no_match(reading, node_line(rules));
	reading_ignore(reading, "", "ip2nets (no rule matches this host)");
	return 0;
}
