/* SPDX-License-Identifier: BSD-3-Clause */
/* What the fuzzers of configuration require. */
#include "conf_checks.h"

#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_log.h>

#include "config/options.h"

RTE_INIT(silence_log)
{
	rte_log_set_global_level(RTE_LOG_EMERG);
}

static void
require_equal(const struct o2_conf *a, const struct o2_conf *b)
{
	const struct option_row *row;

	for (unsigned int i = 0; (row = option_row_at(i)) != NULL; i++)
		REQUIRE(option_string(a, row) != NULL
		                ? strcmp(option_string(a, row), option_string(b, row)) == 0
		                : option_number(a, row) == option_number(b, row));
}

/* Frees before, which is a copy from before the call that gave status. */
static void
check_outcome(const struct o2_conf *conf, struct o2_conf *before, int status,
              const struct o2_error *error)
{
	if (status != 0) {
		REQUIRE(status < 0 && error->code == status && error->text[0] != '\0');
		require_equal(conf, before);
	}
	o2_conf_free(before);
}

void
conf_try_set(struct o2_conf *conf, const char *name, const char *value)
{
	struct o2_conf *before = o2_conf_copy(conf);
	struct o2_error error = {0};

	check_outcome(conf, before, o2_conf_set(conf, name, value, &error), &error);
}

void
conf_try_load(struct o2_conf *conf, const char *first_line, const uint8_t *data, size_t size)
{
	struct o2_conf *before = o2_conf_copy(conf);
	int file = memfd_create("config", 0);
	struct o2_error error = {0};
	char path[32];

	REQUIRE(file >= 0 && dprintf(file, "%s", first_line) >= 0 &&
	        write(file, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	check_outcome(conf, before, o2_conf_load(conf, path, &error), &error);
	close(file);
}

static void
check_round_trip(const struct o2_conf *conf)
{
	struct o2_conf *again = o2_conf_create();
	struct o2_error error = {0};
	const struct option_row *row;

	REQUIRE(o2_conf_check(conf, &error) == 0 || error.text[0] != '\0');
	for (unsigned int i = 0; (row = option_row_at(i)) != NULL; i++) {
		const char *text = option_string(conf, row);
		char number[32];

		option_format(conf, row, number, sizeof(number));
		REQUIRE(o2_conf_set(again, row->about.name, text != NULL ? text : number, NULL) ==
		        0);
	}
	require_equal(conf, again);
	o2_conf_free(again);
	for (unsigned int i = 0; i < o2_conf_ni_count(conf); i++) {
		again = o2_conf_for_ni(conf, i);
		REQUIRE(again != NULL && again->nid == o2_conf_nid(conf, i));
		o2_conf_free(again);
	}
}

void
conf_check_and_free(struct o2_conf *conf)
{
	check_round_trip(conf);
	conf_try_set(conf, "multi_rail", "on");
	check_round_trip(conf);
	o2_conf_free(conf);
}
