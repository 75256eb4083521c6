/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes configuration, as a YAML file and as lines of NAME=VALUE. A refusal gives a reason and
 * changes nothing, and whatever is accepted can be read back and set again.
 */
#include <sys/mman.h>
#include <unistd.h>

#include <rte_log.h>

#include "config/options.h"
#include "fuzz.h"

#define DUMP_SIZE (1 << 20)

static char defaults[DUMP_SIZE], before[DUMP_SIZE], after[DUMP_SIZE];

/* The values of all options, a line each. */
static char *
dump(const struct o2_conf *conf, char *text)
{
	const struct option_row *row;
	size_t at = 0;

	for (unsigned int i = 0; (row = option_row_at(i)) != NULL; i++) {
		text[at++] = '\n';
		at += option_format(conf, row, text + at, DUMP_SIZE - at);
		REQUIRE(at < DUMP_SIZE / 2);
	}
	return text;
}

static void
check_refusal(const struct o2_conf *conf, int status, const struct o2_error *error)
{
	REQUIRE(status < 0 && error->code == status && error->text[0] != '\0');
	REQUIRE(strcmp(before, dump(conf, after)) == 0);
}

static void
check_round_trip(const struct o2_conf *conf)
{
	struct o2_conf *copy = o2_conf_create();
	const struct o2_option *option;

	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		o2_conf_get(conf, option->name, after, DUMP_SIZE);
		REQUIRE(o2_conf_set(copy, option->name, after, NULL) == 0);
	}
	REQUIRE(strcmp(dump(conf, before), dump(copy, after)) == 0);
	o2_conf_free(copy);
}

static void
load_as_file(struct o2_conf *conf, const uint8_t *data, size_t size)
{
	int file = memfd_create("config", 0);
	struct o2_error error = {0};
	char path[32];

	REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	dump(conf, before);

	int status = o2_conf_load(conf, path, &error);

	if (status != 0)
		check_refusal(conf, status, &error);
	close(file);
}

static void
set_lines(struct o2_conf *conf, char *text)
{
	for (char *value; (value = strsep(&text, "\n")) != NULL;) {
		const char *name = strsep(&value, "=");
		struct o2_error error = {0};

		if (value == NULL)
			continue;
		dump(conf, before);

		int status = o2_conf_set(conf, name, value, &error);

		if (status != 0)
			check_refusal(conf, status, &error);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct o2_conf *conf = o2_conf_create();
	char *text = fuzz_text(data, size);
	struct o2_error error = {0};

	rte_log_set_global_level(RTE_LOG_EMERG);
	if (defaults[0] == '\0')
		dump(conf, defaults);
	load_as_file(conf, data, size);
	set_lines(conf, text);
	if (strcmp(defaults, dump(conf, after)) != 0) {
		REQUIRE(o2_conf_check(conf, &error) == 0 || error.text[0] != '\0');
		check_round_trip(conf);
	}
	free(text);
	o2_conf_free(conf);
	return 0;
}
