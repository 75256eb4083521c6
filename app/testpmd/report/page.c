/* SPDX-License-Identifier: BSD-3-Clause */
/* --report: the results as one HTML page that needs nothing else, and has no script. */
#include "page.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "heat_map.h"
#include "html.h"
#include "sweep.h"
#include "table.h"

#define MAX_FAULTS 40 /* Sentences in one list. */
#define MAX_HOSTS_UNFOLDED 32

static const char page_head[] =
	"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
	"<title>o2-testpmd report</title><style>\n"
	"body{font:15px/1.45 system-ui,sans-serif;color:#1b1f23;max-width:1140px;margin:2em auto;"
	"padding:0 1em}\n"
	"h2{margin:1.6em 0 .4em}h3{margin:0 0 .3em;font-size:1em}\n"
	"code{display:block;background:#f3f4f6;padding:.6em .8em;overflow-wrap:anywhere}\n"
	".wide{overflow-x:auto}table{border-collapse:collapse;width:100%}\n"
	"th,td{padding:.3em .6em;text-align:right;white-space:nowrap;border-bottom:1px solid "
	"#dde}\n"
	".charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(440px,100%),1fr));"
	"gap:1.5em;margin-top:1.5em}\n"
	"li{overflow-wrap:anywhere}details{margin-top:1em;font-size:.9em}summary{cursor:pointer}\n"
	"figure{margin:0}svg{max-width:100%}svg text{font-size:12px;fill:#444}.grid{stroke:#dde}\n"
	"figcaption{font-size:.9em;color:#444}figcaption "
	"span{margin-right:1em;white-space:nowrap}\n"
	"figcaption i{display:inline-block;width:1.2em;height:.3em;margin:0 .4em .2em 0}\n"
	".bad,svg "
	".bad{color:#b3261e;fill:#b3261e;font-weight:600}.good{color:#146c2e;font-weight:600}\n"
	"</style></head><body>\n<h1>o2-testpmd report</h1>\n";

/* The first of the sentences, each after a lead-in. */
static void
write_faults(FILE *out, const char *lead, const json_t *sentences)
{
	json_t *sentence;
	size_t i;

	json_array_foreach(sentences, i, sentence) {
		if (i == MAX_FAULTS) {
			fprintf(out, "<li>and %zu more.</li>\n", json_array_size(sentences) - i);
			break;
		}
		fputs("<li>", out);
		html_element(out, "span class=\"bad\"", lead);
		fputc(' ', out);
		html_text(out, json_is_string(sentence) ? json_string_value(sentence) : "?");
		fputs("</li>\n", out);
	}
}

/* The page opens with whether anything is wrong, and with what is at fault. */
static void
write_conclusion(FILE *out, const json_t *results)
{
	json_t *errors = json_array(), *findings = json_array(), *result, *error;
	bool compared = false;
	char title[128], lead[sizeof(title) + 1];
	size_t i, j;

	json_array_foreach(results, i, result) {
		json_array_foreach(json_object_get(result, "errors"), j, error)
			if (j < MAX_FAULTS && json_is_string(error))
				append_text(errors, "%s", json_string_value(error));
		add_findings(findings, result);
		compared |= json_array_size(json_object_get(result, "pairs")) > 1;
	}
	if (json_array_size(errors) > 0)
		fputs("<h2 class=\"bad\">The run failed.</h2>\n", out);
	else if (json_array_size(findings) > 0)
		fputs("<h2 class=\"bad\">Part of the fabric is slow, though no data was "
		      "harmed.</h2>\n",
		      out);
	else
		fprintf(out, "<h2 class=\"good\">Everything was delivered intact%s.</h2>\n",
		        compared ? ", and no host or link stands out" : "");
	fputs("<ul>\n", out);
	json_array_foreach(results, i, result) {
		json_array_clear(findings);
		add_findings(findings, result);
		snprintf(lead, sizeof(lead), "%s:", result_title(result, title, sizeof(title)));
		write_faults(out, lead, findings);
	}
	write_faults(out, "Failed:", errors);
	fputs("</ul>\n", out);
	json_decref(errors);
	json_decref(findings);
}

/* Quote a word as a shell needs it, so that the command can be pasted. */
static void
write_word(FILE *out, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./_-";
	bool quoted = word[0] == '\0' || word[strspn(word, plain)] != '\0';

	fputs(quoted ? "'" : "", out);
	for (; *word != '\0'; word++)
		html_text(out, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
	fputs(quoted ? "' " : " ", out);
}

static void
write_run(FILE *out, const json_t *result)
{
	const json_t *run = json_object_get(result, "run");
	json_t *word;
	size_t i;

	fputs("<h2>The run</h2>\n<p>Led by ", out);
	html_text(out, string_at(result, "nid"));
	fputs(" on the ", out);
	html_text(out, string_at(result, "driver"));
	fputs(" driver. ", out);
	html_text(out, run != NULL ? string_at(run, "date")
	                           : "The saved result has no date or command.");
	fputs("</p>\n", out);
	if (run == NULL)
		return;
	fputs("<code>", out);
	json_array_foreach(json_object_get(run, "command"), i, word)
		write_word(out, json_is_string(word) ? json_string_value(word) : "?");
	fputs("</code>\n", out);
}

static void
write_table(FILE *out, const json_t *results)
{
	json_t *result;
	size_t i;

	fputs("<div class=\"wide\"><table><tr><th>op</th><th>pattern</th><th>depth</th>", out);
	for (unsigned int column = 0; column < TABLE_COLUMNS; column++)
		fprintf(out, "<th>%s</th>", table_heading(column));
	fputs("</tr>\n", out);
	json_array_foreach(results, i, result) {
		fputs("<tr>", out);
		html_element(out, "td", string_at(result, "op"));
		html_element(out, "td", string_at(result, "pattern"));
		fprintf(out, "<td>%.0f</td>", number_at(result, "queue_depth"));
		for (unsigned int column = 0; column < TABLE_COLUMNS; column++)
			fprintf(out, "<td>%s</td>", table_cell(result, column).s);
		fputs("</tr>\n", out);
	}
	fputs("</table></div>\n", out);
}

static void
write_host(FILE *out, const json_t *result, const json_t *host)
{
	static const char *const rates[] = {"send_msgs_per_s", "receive_msgs_per_s"};
	static const char *const texts[] = {"device", "firmware", "driver", "version",
	                                    "dpdk",   "kernel",   "detail"};
	bool bad = json_object_get(host, "slow_to") != NULL ||
	           json_object_get(host, "failure") != NULL;
	double mbps = number_at(host, "link_mbps");

	fputs(bad ? "<tr class=\"bad\">" : "<tr>", out);
	html_element(out, "td",
	             string_at(json_object_get(host, "nid") != NULL ? host : result, "nid"));
	html_element(out, "td",
	             string_at(host, string_at(host, "host")[0] != '\0' ? "host" : "name"));
	for (size_t i = 0; i < RTE_DIM(rates); i++)
		html_element(out, "td",
		             number_at(host, rates[i]) > 0
		                     ? rate_text(result, number_at(host, rates[i])).s
		                     : "-");
	html_element(out, "td", mbps > 0 ? text_rate(mbps * 1e6, "b/s").s : "-");
	for (size_t i = 0; i < RTE_DIM(texts); i++)
		html_element(out, "td", string_at(host, texts[i]));
	fputs("</tr>\n", out);
}

/* Each host's rates, device and versions. A long list is folded away. */
static void
write_hosts(FILE *out, const json_t *result)
{
	const json_t *hosts = json_object_get(result, "hosts");
	json_t *host;
	size_t i;

	fprintf(out,
	        "<details%s><summary>Hosts, devices and versions</summary><div "
	        "class=\"wide\"><table><tr>"
	        "<th>NID</th><th>host</th><th>sends</th><th>receives</th><th>link</th><th>device</"
	        "th>"
	        "<th>firmware</th><th>driver</th><th>o2pmd</th><th>DPDK</th><th>kernel</"
	        "th><th>port</th></tr>\n",
	        json_array_size(hosts) <= MAX_HOSTS_UNFOLDED ? " open" : "");
	if (hosts == NULL)
		write_host(out, result, json_object_get(result, "run"));
	json_array_foreach(hosts, i, host)
		write_host(out, result, host);
	fputs("</table></div></details>\n", out);
}

static void
write_pairs(FILE *out, const json_t *result)
{
	const json_t *noise = json_object_get(result, "noise");
	char title[128];

	fputs("<h2>Pair by pair: ", out);
	html_text(out, result_title(result, title, sizeof(title)));
	fprintf(out,
	        "</h2>\n<p>Pairs of healthy hosts typically differ from the median by a factor of "
	        "%.2f. At that "
	        "noise, a host is slow below about %.0f%% of the median, and a single pair below "
	        "%.0f%%.</p>\n",
	        number_at(noise, "factor"), 100 * number_at(noise, "slow_host_share"),
	        100 * number_at(noise, "slow_pair_share"));
	heat_map_draw(out, result);
	write_hosts(out, result);
}

static int
cannot_write(const char *path, struct o2_error *error)
{
	return explain(error, -EINVAL, "--report: cannot write %s: %s", path, strerror(errno));
}

int
page_check(const char *path, struct o2_error *error)
{
	bool existed = access(path, F_OK) == 0;
	FILE *file = fopen(path, "ae");

	if (file == NULL)
		return cannot_write(path, error);
	fclose(file);
	if (!existed)
		unlink(path);
	return 0;
}

int
page_write(const char *path, const json_t *results, struct o2_error *error)
{
	FILE *out = fopen(path, "we");
	json_t *result;
	size_t i;

	if (out == NULL)
		return cannot_write(path, error);
	fputs(page_head, out);
	write_conclusion(out, results);
	write_run(out, json_array_get(results, 0));
	write_table(out, results);
	if (json_object_get(json_array_get(results, 0), "pairs") == NULL)
		write_hosts(out, json_array_get(results, 0));
	json_array_foreach(results, i, result)
		if (json_array_size(json_object_get(result, "pairs")) > 0)
			write_pairs(out, result);
	sweep_charts_draw(out, results);
	fputs("</body></html>\n", out);

	bool failed = ferror(out) != 0;

	return fclose(out) != 0 || failed ? cannot_write(path, error) : 0;
}
