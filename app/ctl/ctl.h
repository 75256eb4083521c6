/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands of o2ctl share. */
#ifndef O2CTL_CTL_H
#define O2CTL_CTL_H

#include <stdbool.h>

#include <jansson.h>

#include "o2_conf.h"
#include "o2_nid.h"

#define DIM(array) (sizeof(array) / sizeof((array)[0]))
#define MAX_SETTINGS 128

/* Beside EXIT_SUCCESS, and EXIT_FAILURE for what fails at run time. */
#define EXIT_USAGE 2

struct setting {
	const char *name;
	const char *value;
};

/* The command line. What it leaves out is 0 or NULL. */
struct request {
	char **operands;
	int operand_count;
	const char *config;
	struct setting settings[MAX_SETTINGS]; /* --set, --nid and --driver, in their order */
	unsigned int setting_count;
	o2_nid_t nid;
	const char *socket;
	long pid;
	long count;
	double seconds; /* --interval or --timeout */
	bool json;
	bool prometheus;
};

/* Each command returns the exit status. */
int command_ping(const struct request *request);
int command_net_show(const struct request *request);
int command_peer_show(const struct request *request);
int command_stats(const struct request *request);
int command_top(const struct request *request);
int command_config_check(const struct request *request);
int command_config_options(const struct request *request);
int command_doctor(const struct request *request);

/*
 * The file (which may be NULL), then a command's own presets (ended by a NULL name; may be NULL),
 * then the command line. After a fault, which it reports, it returns NULL.
 */
struct o2_conf *conf_build(const struct request *request, const char *file,
                           const struct setting *presets);

/* An option's value, which the caller frees. */
char *conf_text(const struct o2_conf *conf, const char *name);
long conf_number(const struct o2_conf *conf, const char *name);
bool conf_is(const struct o2_conf *conf, const char *name, const char *value);
o2_nid_t conf_nid(const struct o2_conf *conf); /* 0 if unset */

/* Writes a line on standard error, and returns status. */
int complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints a tree as one line of JSON, or as YAML, and frees it. */
void print_tree(const struct request *request, json_t *tree);

/* A member's text, or "" if it has none. */
const char *text_of(const json_t *object, const char *key);

/* A member's value, or 0. */
json_int_t number_of(const json_t *object, const char *key);

/* A JSON string, even of text that is not UTF-8. */
json_t *json_text(const char *text);

#endif /* O2CTL_CTL_H */
