/* SPDX-License-Identifier: BSD-3-Clause */
/* The option "udsp": lnetctl's user-defined selection policy, which ranks and pairs rails. */
#include "udsp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/errors.h"
#include "text.h"
#include "wire/nid_text.h"

static int
parse_match(const char *text, struct udsp_match *match, struct o2_error *error)
{
	char *nids;
	int rc;

	match->whole_net = strchr(text, '@') == NULL;
	if (asprintf(&nids, "%s%s", match->whole_net ? "*@" : "", text) < 0)
		return error_set(error, -ENOMEM, "out of memory");
	rc = o2_nid_list_parse(nids, &match->nids, error);
	free(nids);
	return rc;
}

static int
parse_key(char *text, struct udsp_rule *rule, struct o2_error *error)
{
	const char *key = strsep(&text, "="), *value = text;
	struct udsp_match *match = strcmp(key, "src") == 0   ? &rule->src
	                           : strcmp(key, "dst") == 0 ? &rule->dst
	                           : strcmp(key, "rte") == 0 ? &rule->rte
	                                                     : NULL;

	if (value == NULL || (match == NULL && strcmp(key, "priority") != 0))
		return error_set(error, -EINVAL,
		                 "\"%.64s\" is not src=, dst=, rte= or priority= with a value",
		                 key);
	if (match != NULL ? match->nids != NULL : rule->priority != UDSP_NO_PRIORITY)
		return error_set(error, -EINVAL, "a rule has %s twice", key);
	if (match != NULL)
		return parse_match(value, match, error);
	if (!nid_scan_number(&value, UDSP_NO_PRIORITY - 1, &rule->priority) || *value != '\0')
		return error_set(error, -EINVAL, "the priority \"%.64s\" is not a whole number",
		                 text);
	return 0;
}

static int
parse_rule(char *text, struct udsp_rule *rule, struct o2_error *error)
{
	bool src, dst, rte;
	int rc = 0;

	rule->priority = UDSP_NO_PRIORITY;
	for (char *key; rc == 0 && (key = text_next_word(&text, "+")) != NULL;)
		rc = parse_key(key, rule, error);
	src = rule->src.nids != NULL;
	dst = rule->dst.nids != NULL;
	rte = rule->rte.nids != NULL;
	if (rc == 0 &&
	    !(rule->priority != UDSP_NO_PRIORITY ? src != dst && !rte : dst && src != rte))
		return error_set(
			error, -EINVAL,
			"a rule needs src and priority, dst and priority, src and dst, or dst "
			"and rte");
	return rc;
}

int
udsp_parse(const char *text, struct udsp **udsp, struct o2_error *error)
{
	struct udsp *parsed =
		calloc(1, sizeof(*parsed) + UDSP_MAX_RULES * sizeof(struct udsp_rule));
	char *copy = strdup(text), *rest = copy, *word;
	int rc = parsed != NULL && copy != NULL ? 0 : error_set(error, -ENOMEM, "out of memory");

	while (rc == 0 && (word = text_next_word(&rest, TEXT_LIST_SEPARATORS)) != NULL)
		rc = parsed->rule_count < UDSP_MAX_RULES
		             ? parse_rule(word, &parsed->rules[parsed->rule_count++], error)
		             : error_set(error, -ERANGE, "more than %d rules", UDSP_MAX_RULES);
	free(copy);
	if (rc == 0)
		*udsp = parsed;
	else
		udsp_free(parsed);
	return rc;
}

void
udsp_free(struct udsp *udsp)
{
	for (uint32_t i = 0; udsp != NULL && i < udsp->rule_count; i++) {
		o2_nid_list_free(udsp->rules[i].src.nids);
		o2_nid_list_free(udsp->rules[i].dst.nids);
		o2_nid_list_free(udsp->rules[i].rte.nids);
	}
	free(udsp);
}

int
udsp_check(const char *text, struct o2_error *error)
{
	struct udsp *udsp;
	int rc = udsp_parse(text, &udsp, error);

	if (rc == 0)
		udsp_free(udsp);
	return rc;
}
