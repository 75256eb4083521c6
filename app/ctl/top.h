/* SPDX-License-Identifier: BSD-3-Clause */
/* "top": each port's rates and peers, again and again. */
#ifndef O2CTL_TOP_H
#define O2CTL_TOP_H

#include "options.h"

/* A command returns the exit status. */
int command_top(const struct options *options);

#endif /* O2CTL_TOP_H */
