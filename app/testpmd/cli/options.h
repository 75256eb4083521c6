/* SPDX-License-Identifier: BSD-3-Clause */
/* The flags. One table drives the command line, --help and the prompt's "set". */
#ifndef TESTPMD_OPTIONS_H
#define TESTPMD_OPTIONS_H

#include "model/plan.h"

#define PER_RUN 1 /* The group of the flags that the prompt can change between runs. */

extern const struct flag option_flags[];
extern const unsigned int option_flag_count;

/* Change an option between runs. */
int options_set(struct options *options, const char *name, const char *text,
                struct o2_error *error);

#endif /* TESTPMD_OPTIONS_H */
