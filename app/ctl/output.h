/* SPDX-License-Identifier: BSD-3-Clause */
/* How commands print their results and their failures. */
#ifndef O2CTL_OUTPUT_H
#define O2CTL_OUTPUT_H

#include "common/json.h"
#include "common/process.h"
#include "options.h"

/* Prints a line on standard error, and yields the exit status. */
#define complain(status, ...) (say(__VA_ARGS__), (status))

/* Prints a tree as one line of JSON, or as YAML, and frees it. */
void print_tree(const struct options *options, json_t *tree);

#endif /* O2CTL_OUTPUT_H */
