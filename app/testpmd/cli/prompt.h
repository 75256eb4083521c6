/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands, from a file and at a prompt. */
#ifndef TESTPMD_PROMPT_H
#define TESTPMD_PROMPT_H

#include "cluster/run.h"

/* Run the commands of --cmdline-file, then those of -i. Returns false if the file had a bad one. */
bool prompt_run(struct leader *leader, struct options *options);

#endif /* TESTPMD_PROMPT_H */
