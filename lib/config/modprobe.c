/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the options of the modules lnet and ko2iblnd from a file of /etc/modprobe.d. */
#include "modprobe.h"

#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "ip2nets.h"
#include "spelling.h"
#include "text.h"

/* The modules have many parameters that we ignore, so only a near miss is taken for a slip. */
#define SLIP_DISTANCE 2

/* A parameter whose meaning depends on others, so that it is read at the end of the file. */
struct held {
	char *value; /* points into the source; NULL if the file lacks the parameter */
	size_t line;
};

struct modprobe {
	struct reading *reading;
	struct held networks, ip2nets, routes, ipif_name;
};

enum parameter_kind {
	PARAMETER_PLAIN,
	PARAMETER_ZERO_IS_DEFAULT,
	PARAMETER_NEGATED,
	PARAMETER_HELD,
};

struct parameter {
	const char *module;
	const char *name;
	const char *option; /* NULL if it has the parameter's name */
	enum parameter_kind kind;
	size_t held_at; /* the offset of its struct held in struct modprobe */
};

#define HELD(member) #member, .kind = PARAMETER_HELD, .held_at = offsetof(struct modprobe, member)

/* ko2iblnd's ntx is not the option of that name: it is the first size of a pool that grows. */
static const struct parameter parameters[] = {
	{"ko2iblnd", HELD(ipif_name)},
	{"ko2iblnd", .name = "service"},
	{"ko2iblnd", .name = "peer_credits"},
	{"ko2iblnd", .name = "peer_credits_hiw"},
	{"ko2iblnd", "peer_buffer_credits", .kind = PARAMETER_ZERO_IS_DEFAULT},
	{"ko2iblnd", "conns_per_peer", .kind = PARAMETER_ZERO_IS_DEFAULT},
	{"ko2iblnd", "timeout", .kind = PARAMETER_ZERO_IS_DEFAULT},
	{"ko2iblnd", .name = "keepalive"},
	{"ko2iblnd", .name = "retry_count"},
	{"ko2iblnd", .name = "rnr_retry_count"},
	{"ko2iblnd", .name = "tos"},
	{"ko2iblnd", .name = "cksum"},
	{"ko2iblnd", .name = "use_privileged_port"},
	{"ko2iblnd", .name = "require_privileged_port"},
	{"lnet", HELD(networks)},
	{"lnet", HELD(ip2nets)},
	{"lnet", HELD(routes)},
	{"lnet", .name = "forwarding"},
	{"lnet", .name = "tiny_router_buffers"},
	{"lnet", .name = "small_router_buffers"},
	{"lnet", .name = "large_router_buffers"},
	{"lnet", "peer_buffer_credits", .kind = PARAMETER_ZERO_IS_DEFAULT},
	{"lnet", .name = "alive_router_check_interval"},
	{"lnet", "live_router_check_interval", .option = "alive_router_check_interval"},
	{"lnet", "lnet_peer_discovery_disabled", "discovery", .kind = PARAMETER_NEGATED},
	{"lnet", "lnet_numa_range", .option = "numa_range"},
	{"lnet", .name = "lnet_retry_count"},
	{"lnet", .name = "router_ping_timeout"},
	{"lnet", .name = "check_routers_before_use"},
	{"lnet", "lnet_health_sensitivity", .option = "health_sensitivity"},
	{"lnet", "lnet_recovery_interval", .option = "recovery_interval"},
	{"lnet", "lnet_recovery_limit", .option = "recovery_limit"},
	{"lnet", "lnet_max_recovery_ping_interval", .option = "max_recovery_ping_interval"},
};

bool
modprobe_recognises(const char *text)
{
	static const char *const commands[] = {
		"options", "alias", "install", "remove", "blacklist", "softdep", "weakdep",
	};
	size_t length = strcspn(text, TEXT_SPACES);

	for (size_t i = 0; i < RTE_DIM(commands); i++)
		if (length == strlen(commands[i]) && strncmp(text, commands[i], length) == 0)
			return true;
	return false;
}

static int
apply_parameter(struct modprobe *modprobe, size_t line, const struct parameter *parameter,
                char *value)
{
	const char *option = parameter->option != NULL ? parameter->option : parameter->name;
	char decimal[24], *end;
	unsigned long long number;
	bool on;

	if (parameter->kind == PARAMETER_HELD) {
		struct held *held = RTE_PTR_ADD(modprobe, parameter->held_at);

		/* The kernel too keeps only the last, which surprises those who wrote two. */
		if (held->value != NULL && strcmp(held->value, value) != 0)
			reading_ignore(modprobe->reading, "an earlier ", parameter->name);
		*held = (struct held){value, line};
		return 0;
	}
	if ((parameter->kind == PARAMETER_ZERO_IS_DEFAULT && strcmp(value, "0") == 0) ||
	    (*value == '\0' && strcmp(option, "forwarding") == 0))
		return 0;
	/* The kernel takes any negative interval to turn the checks off. */
	if (strcmp(option, "alive_router_check_interval") == 0 && *value == '-')
		return reading_set(modprobe->reading, line, option, "0");
	/* To the kernel, a number that starts with 0 is octal or hexadecimal. */
	if (*value == '0' && (number = strtoull(value, &end, 0), *end == '\0')) {
		snprintf(decimal, sizeof(decimal), "%llu", number);
		value = decimal;
	}
	if (parameter->kind == PARAMETER_NEGATED && option_read_switch(value, &on))
		return reading_set(modprobe->reading, line, option, on ? "off" : "on");
	return reading_set(modprobe->reading, line, option, value);
}

static int
read_assignment(struct modprobe *modprobe, size_t line, const char *module, char *value)
{
	char *name = strsep(&value, "=");
	struct spelling spelling = {.word = name};
	struct o2_error cause;

	if (value == NULL || *name == '\0')
		return source_fault(
			&modprobe->reading->source, line, -EINVAL,
			"\"%.64s\" is not NAME=VALUE; write no space beside \"=\", and put "
			"a value that has spaces in straight double quotes",
			name);
	/* The kernel takes a dash in a name for an underscore. */
	for (char *dash = name; (dash = strchr(dash, '-')) != NULL;)
		*dash = '_';
	for (size_t i = 0; i < RTE_DIM(parameters); i++) {
		if (strcmp(parameters[i].module, module) != 0)
			continue;
		if (strcmp(parameters[i].name, name) == 0)
			return apply_parameter(modprobe, line, &parameters[i], value);
		spelling_offer(&spelling, parameters[i].name);
	}
	if (spelling.closest != NULL && spelling.distance <= SLIP_DISTANCE) {
		spelling_error(&spelling, -EINVAL, "parameter", &cause);
		return source_fault(&modprobe->reading->source, line, -EINVAL, "%s", cause.text);
	}
	reading_ignore(modprobe->reading, "", name);
	return 0;
}

/*
 * Cuts off the next word, less its quotes. Lustre's manual nests them, as in 'routes="a b"'.
 * Returns NULL at the end or at a comment. Sets *unclosed if a quote has no partner.
 */
static char *
next_word(char **rest, bool *unclosed)
{
	char *word = *rest + strspn(*rest, TEXT_SPACES), *in = word, *out = word;
	char quote = '\0';

	if (*word == '\0' || *word == '#')
		return NULL;
	for (; *in != '\0' && (quote != '\0' || strchr(TEXT_SPACES, *in) == NULL); in++) {
		if (*in != '"' && *in != '\'')
			*out++ = *in;
		else if (quote == '\0')
			quote = *in;
		else if (quote == *in)
			quote = '\0';
	}
	*rest = in + (*in != '\0');
	*out = '\0';
	*unclosed = quote != '\0';
	return word;
}

static int
read_line(char *text, size_t line, void *arg)
{
	struct modprobe *modprobe = arg;
	struct reading *reading = modprobe->reading;
	const char *module;
	bool unclosed = false;
	char *word;
	int rc = 0;

	if (!modprobe_recognises(text))
		return source_fault(
			&reading->source, line, -EINVAL,
			"\"%.64s\" is not a line such as \"options lnet NAME=VALUE\"; to "
			"continue the line before, end that one with a backslash",
			text);
	if (strcmp(strsep(&text, TEXT_SPACES), "options") != 0 || text == NULL ||
	    (module = next_word(&text, &unclosed)) == NULL)
		return 0;
	/* This includes ko2iblnd-opa, whose options Lustre applies only to Omni-Path cards. */
	if (strcmp(module, "lnet") != 0 && strcmp(module, "ko2iblnd") != 0) {
		reading_ignore(reading, "options ", module);
		return 0;
	}
	while (rc == 0 && (word = next_word(&text, &unclosed)) != NULL)
		rc = unclosed ? source_fault(&reading->source, line, -EINVAL,
		                             "a quote is not closed; to continue on the next line, "
		                             "end this one with a backslash")
		              : read_assignment(modprobe, line, module, word);
	return rc;
}

/* Whether the file has already given this host the network. */
static bool
has_net(const struct reading *reading, uint32_t net)
{
	const struct site *site = reading->conf->site;

	for (uint32_t i = 0; i < site->ni_count; i++)
		if (site->nis[i].net == net)
			return true;
	return false;
}

/*
 * Adds the NIs of "o2ib1(ib0,ib1)", unless an earlier item has that network. The CPU partitions in
 * brackets, after the item or after an interface, mean nothing to o2pmd.
 */
static int
add_network(struct modprobe *modprobe, size_t line, char *text)
{
	struct reading *reading = modprobe->reading;
	struct site_ni ni = {.line = line};
	char *open = strchr(text, '('), *close = strchr(text, ')'), *names = NULL, *name;
	struct o2_error cause;
	int rc = 0;

	if ((open == NULL) != (close == NULL) || close < open ||
	    (close != NULL && close[1] != '\0' && close[1] != '['))
		return source_fault(&reading->source, line, -EINVAL,
		                    "\"%.64s\" is not a network such as o2ib1(ib0,ib1)", text);
	if (strchr(text, '[') != NULL)
		reading_ignore(reading, "", "CPT");
	if (open != NULL) {
		*close = '\0';
		names = open + 1;
	}
	text[strcspn(text, "([")] = '\0';
	text = text_trim(text);
	if (strncmp(text, "o2ib", 4) != 0) {
		reading_ignore(reading, "net ", text);
		return 0;
	}
	if (o2_net_parse(text, &ni.net, &cause) != 0)
		return source_fault(&reading->source, line, -EINVAL, "%s", cause.text);
	if (has_net(reading, ni.net)) {
		reading_ignore(reading, "a second entry for ", text);
		return 0;
	}
	while (rc == 0 && names != NULL &&
	       (name = text_next_word(&names, TEXT_LIST_SEPARATORS)) != NULL)
		rc = reading_add_ni(reading, ni, strsep(&name, "["));
	if (rc != 0 || has_net(reading, ni.net))
		return rc;
	return reading_add_ni(
		reading, ni, modprobe->ipif_name.value != NULL ? modprobe->ipif_name.value : "ib0");
}

static int
add_networks(struct modprobe *modprobe, size_t line, char *text)
{
	int rc = 0;

	for (char *item; rc == 0 && (item = text_next_word(&text, ",")) != NULL;)
		rc = add_network(modprobe, line, text_trim(item));
	return rc;
}

/* Cuts off the next entry of ip2nets or routes, less its comment. NULL after the last. */
static char *
next_entry(char **rest)
{
	char *entry = strsep(rest, ";");

	return entry != NULL ? text_trim(strsep(&entry, "#")) : NULL;
}

/* A rule is a list of networks, and then the address ranges of the hosts that have them. */
static int
apply_rule(struct modprobe *modprobe, size_t line, char *text)
{
	char *networks = text, *range;
	struct ip2nets_match match = {0};
	int rc = 0;

	if (*text == '\0')
		return 0;
	/* The networks may have spaces among them. No network starts as a range does. */
	do {
		text += text_word_length(text, TEXT_SPACES);
		text += strspn(text, TEXT_SPACES);
	} while (*text != '\0' && strchr("0123456789*[", *text) == NULL);
	if (*text == '\0')
		return source_fault(
			&modprobe->reading->source, line, -EINVAL,
			"ip2nets: \"%.64s\" needs a range of addresses, such as 192.0.2.*",
			networks);
	text[-1] = '\0';
	while (rc == 0 && (range = text_next_word(&text, TEXT_SPACES)) != NULL)
		rc = ip2nets_match_range(modprobe->reading, line, range, &match);
	return rc != 0 || !match.found ? rc : add_networks(modprobe, line, networks);
}

static bool
is_given(const struct held *held)
{
	return held->value != NULL && *held->value != '\0';
}

static int
apply_nis(struct modprobe *modprobe)
{
	struct reading *reading = modprobe->reading;
	struct held *networks = &modprobe->networks, *rules = &modprobe->ip2nets;
	int rc = 0;

	if (!is_given(networks) && !is_given(rules))
		return is_given(&modprobe->ipif_name)
		               ? reading_set(reading, modprobe->ipif_name.line, "interface",
		                             modprobe->ipif_name.value)
		               : 0;
	if (is_given(networks) && is_given(rules))
		return source_fault(&reading->source, rules->line, -EINVAL,
		                    "LNet takes either networks or ip2nets, not both");
	reading_begin_nis(reading);
	if (is_given(networks)) {
		rc = add_networks(modprobe, networks->line, networks->value);
		if (rc == 0 && reading->conf->site->ni_count == 0)
			rc = source_fault(&reading->source, networks->line, -EINVAL,
			                  "networks has no interface on an o2ib network");
		return rc;
	}
	for (char *rule; rc == 0 && (rule = next_entry(&rules->value)) != NULL;)
		rc = apply_rule(modprobe, rules->line, rule);
	return rc != 0 || reading->conf->site->ni_count > 0
	               ? rc
	               : ip2nets_no_match(reading, rules->line);
}

int
modprobe_apply(struct reading *reading)
{
	struct modprobe modprobe = {.reading = reading};
	int rc = source_each_line(&reading->source, read_line, &modprobe);

	if (rc == 0)
		rc = apply_nis(&modprobe);
	for (char *entry; rc == 0 && (entry = next_entry(&modprobe.routes.value)) != NULL;)
		rc = reading_add_routes(reading, modprobe.routes.line, entry);
	return rc;
}
