/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the fuzzers of configuration require. A refusal gives a reason and changes nothing, and
 * whatever is accepted can be read back and set again.
 */
#ifndef TESTS_FUZZ_CONF_CHECKS_H
#define TESTS_FUZZ_CONF_CHECKS_H

#include "fuzz.h"
#include "o2_conf.h"

/* Sets an option, whether or not it is accepted. */
void conf_try_set(struct o2_conf *conf, const char *name, const char *value);

/* Loads a file that holds first_line and then the data, whether or not it is accepted. */
void conf_try_load(struct o2_conf *conf, const char *first_line, const uint8_t *data, size_t size);

/* Checks the configuration as it is, and with Multi-Rail on. Then frees it. */
void conf_check_and_free(struct o2_conf *conf);

#endif /* TESTS_FUZZ_CONF_CHECKS_H */
