/* SPDX-License-Identifier: BSD-3-Clause */
/* "top": each port's rates and peers, again and again. */
#include "top.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <o2_rail.h>

#include "common/text.h"
#include "tables.h"

/* Lines are cut to a terminal's size, so that the screen never scrolls. */
struct screen {
	int rows_left;
	int columns;
};

static double
seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* Adds "per_second" to now, with the rate of each counter that before also has. */
static void
add_rates(json_t *now, json_t *counters, const json_t *before, double elapsed)
{
	json_t *rates = json_object(), *value;
	const char *name;

	json_object_foreach(counters, name, value)
		if (json_is_integer(json_object_get(before, name)))
			json_object_set_new(rates, name,
			                    json_real((double)(json_integer_value(value) -
			                                       integer_at(before, name)) /
			                              elapsed));
	json_object_set_new(now, "per_second", rates);
}

static void
add_table_rates(const struct table *table, json_t *sample, const json_t *before, double elapsed)
{
	json_t *earlier = json_object(), *row;
	size_t index;

	json_array_foreach(json_object_get(before, table->name), index, row)
		json_object_set(earlier, string_at(row, table->key), row);
	json_array_foreach(json_object_get(sample, table->name), index, row) {
		const json_t *old = json_object_get(earlier, string_at(row, table->key));
		json_t *counters = json_object();

		/* A row that was deleted and made again starts from 0, and has no rate yet. */
		for (const struct column *column = table->columns; column->key != NULL; column++)
			if (column->kind == COLUMN_COUNTER &&
			    integer_at(row, column->key) >= integer_at(old, column->key))
				json_object_set(counters, column->key,
				                json_object_get(row, column->key));
		add_rates(row, counters, old, elapsed);
		json_decref(counters);
	}
	json_decref(earlier);
}

/* before is the port's previous sample, or NULL. Returns NULL if the port has gone. */
static json_t *
sample_port(const struct remote_port *port, const json_t *before)
{
	json_t *counters = remote_read(port, "xstats", NULL);
	double now = seconds_now(), elapsed = now - number_at(before, "time");
	json_t *info = counters != NULL ? remote_read(port, "info", NULL) : NULL;
	json_t *sample = json_pack("{ss sI ss ss ss sf sO}", "nid", string_at(info, "nid"), "pid",
	                           (json_int_t)port->pid, "driver", string_at(info, "driver"),
	                           "device", string_at(info, "device"), "status",
	                           string_at(info, "status"), "time", now, "counters", counters);

	if (info != NULL && tables_read(port, sample)) {
		add_rates(sample, counters, json_object_get(before, "counters"), elapsed);
		for (const struct table *table = tables; table->name != NULL; table++)
			add_table_rates(table, sample, before, elapsed);
	} else {
		json_decref(sample);
		sample = NULL;
	}
	json_decref(counters);
	json_decref(info);
	return sample;
}

__attribute__((format(printf, 2, 3))) static void
draw_line(struct screen *screen, const char *format, ...)
{
	char line[512];
	va_list args;

	if (screen->rows_left-- <= 0)
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	/* Root may be reading another user's process, whose text must not drive the terminal. */
	for (char *c = line; *c != '\0'; c++)
		if (!isprint((unsigned char)*c))
			*c = '?';
	printf("%.*s\n", screen->columns, line);
}

/* Draws the counters that are moving, or the others. Those still at 0 are left out. */
static void
draw_counters(struct screen *screen, const json_t *sample, bool moving)
{
	const json_t *rates = json_object_get(sample, "per_second");
	const char *name;
	json_t *total;

	json_object_foreach(json_object_get(sample, "counters"), name, total) {
		double rate = json_real_value(json_object_get(rates, name));

		if (json_integer_value(total) != 0 && (rate > 0) == moving)
			draw_line(screen, "  %-28s %16.1f %20" JSON_INTEGER_FORMAT, name, rate,
			          json_integer_value(total));
	}
}

static bool
is_up(const json_t *peer)
{
	return strcmp(string_at(peer, "state"), "up") == 0;
}

/* Draws the peers that are in trouble, or the others. A peer that is not up has no rates. */
static void
draw_peers(struct screen *screen, const json_t *peers, bool troubled)
{
	size_t index;
	json_t *peer;

	json_array_foreach(peers, index, peer) {
		const char *note = string_at(peer, is_up(peer) ? "depth_text" : "last_error_text");
		const json_t *rates = json_object_get(peer, "per_second");
		char health[32] = "", traffic[2 * sizeof(struct text) + 8] = "";

		if (json_object_get(peer, "health") != NULL &&
		    integer_at(peer, "health") < O2_HEALTH_MAX)
			snprintf(health, sizeof(health), "health %d%s",
			         (int)integer_at(peer, "health"), *note != '\0' ? "; " : "");
		if ((!is_up(peer) || *note != '\0' || *health != '\0') != troubled)
			continue;
		if (is_up(peer))
			snprintf(traffic, sizeof(traffic), "%10s %10s ",
			         text_rate(number_at(rates, "tx_bytes"), "B/s").s,
			         text_rate(number_at(rates, "rx_bytes"), "B/s").s);
		draw_line(screen, "  %-22s %-10s %5d %5d %s %s%s", string_at(peer, "nid"),
		          string_at(peer, "state"), (int)integer_at(peer, "conns"),
		          (int)integer_at(peer, "queue_depth"), traffic, health, note);
	}
}

static struct text
format_cell(const struct column *column, const json_t *row)
{
	struct text cell;

	if (column->kind == COLUMN_COUNTER)
		return text_rate(number_at(json_object_get(row, "per_second"), column->key),
		                 strstr(column->key, "bytes") != NULL ? "B/s" : "/s");
	if (column->kind == COLUMN_NANOSECONDS)
		return text_time(number_at(row, column->key) / 1000);
	if (column->kind == COLUMN_TEXT)
		snprintf(cell.s, sizeof(cell.s), "%s", string_at(row, column->key));
	else
		snprintf(cell.s, sizeof(cell.s), "%" JSON_INTEGER_FORMAT,
		         integer_at(row, column->key));
	return cell;
}

/* Draws the columns that have a heading: their headings if row is NULL, and else the row. */
static void
draw_row(struct screen *screen, const struct table *table, const json_t *row)
{
	char cells[256] = "";

	for (const struct column *column = table->columns; column->key != NULL; column++)
		if (column->heading != NULL)
			snprintf(cells + strlen(cells), sizeof(cells) - strlen(cells), " %10s",
			         row != NULL ? format_cell(column, row).s : column->heading);
	draw_line(screen, "  %-22s%s", row != NULL ? string_at(row, table->key) : table->heading,
	          cells);
}

static void
draw_table(struct screen *screen, const struct table *table, const json_t *rows)
{
	size_t index;
	json_t *row;

	if (table->heading == NULL || json_array_size(rows) < table->least_rows)
		return;
	draw_row(screen, table, NULL);
	json_array_foreach(rows, index, row)
		draw_row(screen, table, row);
}

static void
draw_port(struct screen screen, const json_t *sample)
{
	const json_t *peers = json_object_get(sample, "peers");
	size_t up = 0, index;
	int peer_rows;
	json_t *peer;

	json_array_foreach(peers, index, peer)
		up += is_up(peer);
	draw_line(&screen, "%s  pid %d  %s on %s  link %s  %zu of %zu peers up",
	          string_at(sample, "nid"), (int)integer_at(sample, "pid"),
	          string_at(sample, "driver"), string_at(sample, "device"),
	          string_at(sample, "status"), up, json_array_size(peers));

	/* Keep up to half the room for peers. */
	peer_rows = (int)json_array_size(peers) + 1;
	if (peer_rows > screen.rows_left / 2)
		peer_rows = screen.rows_left / 2;
	screen.rows_left -= peer_rows;
	for (const struct table *table = tables; table->name != NULL; table++)
		draw_table(&screen, table, json_object_get(sample, table->name));
	draw_line(&screen, "  %-28s %16s %20s", "COUNTER", "PER SECOND", "TOTAL");
	draw_counters(&screen, sample, true);
	draw_counters(&screen, sample, false);
	screen.rows_left = peer_rows + (screen.rows_left > 0 ? screen.rows_left : 0);
	draw_line(&screen, "  %-22s %-10s %5s %5s %10s %10s  %s", "PEER", "STATE", "CONNS", "DEPTH",
	          "SENT", "RECEIVED", "NOTE");
	draw_peers(&screen, peers, true);
	draw_peers(&screen, peers, false);
}

static void
draw(const json_t *samples)
{
	struct screen screen = {INT_MAX, INT_MAX};
	bool terminal = isatty(STDOUT_FILENO);
	struct winsize size;
	json_t *sample;
	size_t index;

	if (terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0) {
		screen.rows_left = (size.ws_row - 1) / (int)json_array_size(samples);
		screen.rows_left += screen.rows_left == 0;
		screen.columns = size.ws_col;
	}
	fputs(terminal ? "\033[H\033[J" : "\n", stdout);
	json_array_foreach(samples, index, sample)
		draw_port(screen, sample);
}

/* latest holds a sample for each port, or null once it has gone. Returns those that remain. */
static json_t *
sample_ports(const struct remote_ports *found, json_t *latest)
{
	json_t *samples = json_array();

	for (size_t i = 0; i < found->count; i++) {
		json_t *before = json_array_get(latest, i);
		json_t *sample =
			json_is_null(before) ? NULL : sample_port(&found->ports[i], before);

		if (sample != NULL)
			json_array_append(samples, sample);
		if (before == NULL)
			json_array_append_new(latest, json_null());
		json_array_set_new(latest, i, sample != NULL ? sample : json_null());
	}
	return samples;
}

int
command_top(const struct options *options)
{
	double interval = options->seconds != 0 ? options->seconds : 1;
	const struct timespec pause = {(time_t)interval,
	                               (long)((interval - (time_t)interval) * 1e9)};
	struct remote_ports found;
	int status = EXIT_OK;
	json_t *latest;

	if (!remote_find(options, &found))
		return EXIT_FAILED;
	latest = json_array();
	json_decref(sample_ports(&found, latest));
	for (uint64_t shown = 0;
	     status == EXIT_OK && (shown < options->count || options->count == 0); shown++) {
		json_t *samples;

		nanosleep(&pause, NULL);
		samples = sample_ports(&found, latest);
		if (json_array_size(samples) == 0)
			status = complain(EXIT_FAILED, "no port is left to show");
		else if (options->json)
			print_tree(options, json_pack("{sO}", "top", samples));
		else
			draw(samples);
		json_decref(samples);
		if (fflush(stdout) != 0)
			break;
	}
	json_decref(latest);
	remote_close(&found);
	return status;
}
