/* SPDX-License-Identifier: BSD-3-Clause */
/* "top": each port's rates and peers, again and again. */
#include "top.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "remote.h"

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

/* before is the port's previous sample, or NULL. Returns NULL if the port has gone. */
static json_t *
sample_port(const struct remote_port *port, const json_t *before)
{
	json_t *counters = remote_read(port, "xstats", NULL);
	double now = seconds_now();
	double elapsed = now - json_real_value(json_object_get(before, "time"));
	json_t *info = counters != NULL ? remote_read(port, "info", NULL) : NULL;
	json_t *peers = info != NULL ? remote_peers(port) : NULL;
	json_t *rates = json_object(), *sample = NULL, *value;
	const char *name;

	json_object_foreach(json_object_get(before, "counters"), name, value)
		json_object_set_new(
			rates, name,
			json_real((integer_at(counters, name) - json_integer_value(value)) /
		                  elapsed));
	if (peers != NULL)
		sample = json_pack("{ss sI ss ss ss sf sO sO sO}", "nid", string_at(info, "nid"),
		                   "pid", (json_int_t)port->pid, "driver",
		                   string_at(info, "driver"), "device", string_at(info, "device"),
		                   "status", string_at(info, "status"), "time", now, "per_second",
		                   rates, "counters", counters, "peers", peers);
	json_decref(counters);
	json_decref(info);
	json_decref(peers);
	json_decref(rates);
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
	printf("%.*s\n", screen->columns, line);
}

/* Those that moved come first, and those still at 0 are left out. */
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

static void
draw_peers(struct screen *screen, const json_t *peers, bool troubled)
{
	size_t index;
	json_t *peer;

	json_array_foreach(peers, index, peer) {
		const char *note = string_at(peer, is_up(peer) ? "depth_text" : "last_error_text");

		if ((!is_up(peer) || *note != '\0') == troubled)
			draw_line(screen, "  %-22s %-10s %5d %5d  %s", string_at(peer, "nid"),
			          string_at(peer, "state"), (int)integer_at(peer, "conns"),
			          (int)integer_at(peer, "queue_depth"), note);
	}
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
	draw_line(&screen, "  %-28s %16s %20s", "COUNTER", "PER SECOND", "TOTAL");
	draw_counters(&screen, sample, true);
	draw_counters(&screen, sample, false);
	screen.rows_left = peer_rows + (screen.rows_left > 0 ? screen.rows_left : 0);
	draw_line(&screen, "  %-22s %-10s %5s %5s  %s", "PEER", "STATE", "CONNS", "DEPTH", "NOTE");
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
