/* SPDX-License-Identifier: BSD-3-Clause */
/* A result's pairs as a grid. A cell that several pairs share shows the worst of them. */
#include "heat_map.h"

#include <math.h>
#include <stdlib.h>

#include "common/process.h"
#include "html.h"
#include "table.h"

enum {
	MAX_SIDE = 48, /* Rows or columns. Each is then tall enough for a label. */
	LABEL_WIDTH = 170,
	GRID_SIZE = 672,
	MAX_CELL = 84,
	LEAST_CELL_WITH_TEXT = 64,
};

/* The rows or the columns. Only the hosts that are at that end of some pair have a place. */
struct side {
	const char *key;   /* The member of a pair that has the host's index. */
	uint32_t *place;   /* For each host: 1 more than its row or column, or 0. */
	uint32_t count;    /* Rows or columns. */
	uint32_t together; /* Hosts in each. */
};

static uint32_t
place_of(const struct side *side, const json_t *hosts, const json_t *pair)
{
	uint64_t index = integer_at(pair, side->key);

	return index < json_array_size(hosts) ? side->place[index] : 0;
}

static struct side
lay_out(const char *key, const json_t *hosts, const json_t *pairs)
{
	struct side side = {key, allocate(json_array_size(hosts), sizeof(uint32_t)), 0, 1};
	uint32_t present = 0, seen = 0;
	json_t *pair;
	size_t i;

	json_array_foreach(pairs, i, pair) {
		uint64_t index = integer_at(pair, key);

		if (index < json_array_size(hosts) && side.place[index]++ == 0)
			present++;
	}
	side.together = RTE_MAX((present + MAX_SIDE - 1) / MAX_SIDE, 1U);
	for (i = 0; i < json_array_size(hosts); i++)
		if (side.place[i] != 0)
			side.count = side.place[i] = seen++ / side.together + 1;
	return side;
}

static bool
at_fault(const json_t *host)
{
	return json_object_get(host, "slow_to") != NULL || json_object_get(host, "failure") != NULL;
}

/* A row or a column is named after a host at fault, if it has one, and otherwise after its first.
 */
static void
draw_names(FILE *out, const json_t *hosts, const struct side *side, double cell, bool rows)
{
	const json_t *named[MAX_SIDE + 1] = {0};
	json_t *host;
	size_t i;

	json_array_foreach(hosts, i, host)
		if (named[side->place[i]] == NULL ||
		    (at_fault(host) && !at_fault(named[side->place[i]])))
			named[side->place[i]] = host;
	for (uint32_t place = 1; place <= side->count; place++) {
		double at = LABEL_WIDTH + (place - 0.5) * cell + 4;

		fprintf(out, "<text class=\"%s\" ", at_fault(named[place]) ? "bad" : "name");
		if (rows)
			fprintf(out, "x=\"%d\" y=\"%.1f\" text-anchor=\"end\">", LABEL_WIDTH - 6,
			        at);
		else
			fprintf(out, "transform=\"translate(%.1f %d) rotate(-60)\">", at,
			        LABEL_WIDTH - 6);
		html_text(out, string_at(named[place], "nid"));
		fputs("</text>\n", out);
	}
}

/* A pair that failed ranks below any rate. */
static double
standing(const json_t *pair)
{
	return json_object_get(pair, "error") != NULL ? -1 : number_at(pair, "msgs_per_s");
}

static void
draw_cell(FILE *out, const json_t *result, const json_t *pair, double x, double y, double cell,
          double best)
{
	double rate = number_at(pair, "msgs_per_s"), share = best > 0 ? rate / best : 0;
	bool failed = standing(pair) < 0;
	char title[O2_ERROR_TEXT_SIZE];

	/* From dark red for the slowest to pale yellow, so that trouble is what stands out. */
	fprintf(out,
	        "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
	        "fill=\"hsl(%.0f,%d%%,%.0f%%)\">",
	        x, y, cell * 0.97, cell * 0.97, 50 * share, failed ? 0 : 80,
	        failed ? 10 : 32 + 54 * share);
	snprintf(title, sizeof(title), "%s to %s: %s %s", string_at(pair, "from"),
	         string_at(pair, "to"), rate_text(result, rate).s, string_at(pair, "error"));
	html_element(out, "title", title);
	fputs("</rect>\n", out);
	if (cell >= LEAST_CELL_WITH_TEXT)
		fprintf(out,
		        "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\" "
		        "style=\"font-size:11px;fill:%s\">%s</text>\n",
		        x + cell / 2, y + cell / 2 + 4, failed || share < 0.4 ? "#fff" : "#000",
		        failed ? "failed" : rate_text(result, rate).s);
}

void
heat_map_draw(FILE *out, const json_t *result)
{
	const json_t *hosts = json_object_get(result, "hosts"),
		     *pairs = json_object_get(result, "pairs");
	struct side rows = lay_out("from_index", hosts, pairs),
		    columns = lay_out("to_index", hosts, pairs);
	const json_t *worst[MAX_SIDE + 1][MAX_SIDE + 1] = {0};
	double cell = fmin(GRID_SIZE / fmax(1, fmax(rows.count, columns.count)), MAX_CELL),
	       best = 0;
	double width = LABEL_WIDTH + columns.count * cell + 80;
	json_t *pair;
	size_t i;

	json_array_foreach(pairs, i, pair) {
		const json_t **shown =
			&worst[place_of(&rows, hosts, pair)][place_of(&columns, hosts, pair)];

		if (*shown == NULL || standing(pair) < standing(*shown))
			*shown = pair;
		best = fmax(best, number_at(pair, "msgs_per_s"));
	}
	fprintf(out,
	        "<figure class=\"heat\"><svg role=\"img\" width=\"%.0f\" viewBox=\"0 0 %.0f "
	        "%.0f\">\n",
	        width, width, LABEL_WIDTH + rows.count * cell);
	draw_names(out, hosts, &rows, cell, true);
	draw_names(out, hosts, &columns, cell, false);
	for (uint32_t row = 1; row <= rows.count; row++)
		for (uint32_t column = 1; column <= columns.count; column++)
			if (worst[row][column] != NULL)
				draw_cell(out, result, worst[row][column],
				          LABEL_WIDTH + (column - 1) * cell,
				          LABEL_WIDTH + (row - 1) * cell, cell, best);
	fprintf(out,
	        "</svg><figcaption>The rate from each row to each column. Darker is slower; the "
	        "palest is %s.",
	        rate_text(result, best).s);
	if (rows.together > 1 || columns.together > 1)
		fprintf(out, " A cell shows the worst pair among %u senders and %u targets.",
		        rows.together, columns.together);
	fputs("</figcaption></figure>\n", out);
	free(rows.place);
	free(columns.place);
}
