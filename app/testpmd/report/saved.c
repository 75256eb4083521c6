/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading saved results, and comparing a result with them. */
#include "saved.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "judge.h"
#include "table.h"

#define MAX_HOSTS_NAMED 10

/* Skip white space and byte order marks. Returns false at the end of the file. */
static bool
more_follows(FILE *file, unsigned int *line)
{
	int c;

	while ((c = getc(file)) != EOF && c != 0 && strchr(" \t\r\n\xef\xbb\xbf", c) != NULL)
		*line += c == '\n';
	return ungetc(c, file) != EOF;
}

static int
read_events(FILE *file, const char *path, json_t *results, struct o2_error *error)
{
	for (unsigned int line = 1; more_follows(file, &line);) {
		json_error_t cause;
		json_t *event = json_loadf(file, JSON_DISABLE_EOF_CHECK, &cause);

		if (event == NULL)
			return explain(error, -EINVAL,
			               "%s:%u: not the standard output of --json, in UTF-8: %s",
			               path, line + RTE_MAX(cause.line, 1) - 1, cause.text);
		if (strcmp(string_at(event, "event"), "result") == 0)
			json_array_append(results, event);
		json_decref(event);
	}
	if (ferror(file))
		return explain(error, -EINVAL, "cannot read %s: %s", path, strerror(errno));
	if (json_array_size(results) == 0)
		return explain(error, -EINVAL,
		               "%s holds no result; save a run's output with --json", path);
	return 0;
}

json_t *
saved_load(const char *path, struct o2_error *error)
{
	FILE *file = fopen(path, "re");
	json_t *results = json_array(), *result;
	size_t i;

	int ret = file != NULL
	                  ? read_events(file, path, results, error)
	                  : explain(error, -EINVAL, "cannot read %s: %s", path, strerror(errno));

	if (file != NULL)
		fclose(file);
	if (ret < 0) {
		json_decref(results);
		return NULL;
	}
	json_array_foreach(results, i, result) {
		if (!json_is_array(json_object_get(result, "errors")))
			json_object_set_new(result, "errors", json_array());
		if (json_object_get(result, "pairs") != NULL)
			judge(result);
	}
	return results;
}

static bool
same_traffic(const json_t *a, const json_t *b)
{
	static const char *const keys[] = {"op", "size", "mix", "pattern", "latency_kind"};

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		const json_t *x = json_object_get(a, keys[i]), *y = json_object_get(b, keys[i]);

		if (x != y && !json_equal(x, y))
			return false;
	}
	return true;
}

/* Record a figure that has got worse. The texts are its two values. */
static void
regress(json_t *result, const char *what, double was, double is, struct text from, struct text to)
{
	char title[128];

	json_array_append_new(
		json_object_get(result, "regressions"),
		json_pack("{so sf sf}", "what", text_to_json(what), "was", was, "is", is));
	append_text(json_object_get(result, "errors"), "%s: %s got worse, from %s to %s (%+.0f%%)",
	            result_title(result, title, sizeof(title)), what, from.s, to.s,
	            100 * (is / was - 1));
}

static bool
compare_rate(json_t *result, const char *what, double was, double is, double tolerance)
{
	bool worse = is < was * (1 - tolerance / 100);

	if (worse)
		regress(result, what, was, is, rate_text(result, was), rate_text(result, is));
	return worse;
}

/* One host that got worse hardly moves the sum of a large cluster, so its share is compared too. */
static void
compare_hosts(json_t *result, const json_t *before, double tolerance)
{
	json_t *by_nid = json_object(), *host;
	unsigned int named = 0;
	size_t i;

	json_array_foreach(json_object_get(before, "hosts"), i, host)
		json_object_set(by_nid, string_at(host, "nid"), host);
	json_array_foreach(json_object_get(result, "outliers"), i, host) {
		char key[64], what[128];

		snprintf(key, sizeof(key), "%s_msgs_per_s", string_at(host, "slow_to"));
		snprintf(what, sizeof(what), "the %s rate of %s", string_at(host, "slow_to"),
		         string_at(host, "nid"));
		if (named < MAX_HOSTS_NAMED)
			named += compare_rate(
				result, what,
				number_at(json_object_get(by_nid, string_at(host, "nid")), key),
				number_at(host, key), tolerance);
	}
	json_decref(by_nid);
}

static void
compare_pairs(json_t *result, const json_t *before, double tolerance)
{
	const json_t *pair, *earlier;
	size_t i, j;

	json_array_foreach(json_object_get(result, "slow_pairs"), i, pair) {
		char what[128];

		if (i == MAX_HOSTS_NAMED)
			break;
		snprintf(what, sizeof(what), "the rate from %s to %s", string_at(pair, "from"),
		         string_at(pair, "to"));
		json_array_foreach(json_object_get(before, "pairs"), j, earlier)
			if (strcmp(string_at(pair, "from"), string_at(earlier, "from")) == 0 &&
			    strcmp(string_at(pair, "to"), string_at(earlier, "to")) == 0)
				compare_rate(result, what, number_at(earlier, "msgs_per_s"),
				             number_at(pair, "msgs_per_s"), tolerance);
	}
}

void
saved_compare(json_t *result, const json_t *saved, double tolerance)
{
	static const char *const percentiles[] = {"p50", "p99"};
	const json_t *before = NULL;
	json_t *candidate;
	char title[128];
	size_t i;

	json_array_foreach(saved, i, candidate)
		if (same_traffic(result, candidate) && number_at(candidate, "msgs_per_s") > 0)
			before = candidate;
	json_object_set_new(result, "regressions", json_array());
	if (before == NULL) { /* Passing would claim that nothing had got worse. */
		append_text(json_object_get(result, "errors"),
		            "%s: --compare has no result of that traffic and kind of latency",
		            result_title(result, title, sizeof(title)));
		return;
	}
	compare_rate(result, is_bulk(result) ? "bandwidth" : "the message rate",
	             number_at(before, "msgs_per_s"), number_at(result, "msgs_per_s"), tolerance);
	for (i = 0; i < RTE_DIM(percentiles); i++) {
		double was = percentile_of(before, percentiles[i]),
		       is = percentile_of(result, percentiles[i]);

		if (was > 0 && is > was * (1 + tolerance / 100))
			regress(result, percentiles[i], was, is, text_time(was), text_time(is));
	}
	compare_hosts(result, before, tolerance);
	compare_pairs(result, before, tolerance);
}
