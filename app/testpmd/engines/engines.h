/* SPDX-License-Identifier: BSD-3-Clause */
/* The engines. Each drives the flows of some kinds of --op. */
#ifndef TESTPMD_ENGINES_H
#define TESTPMD_ENGINES_H

#include "flow.h"

extern const struct engine transfer_engine, call_engine, ping_engine, selftest_engine, dial_engine;

#endif /* TESTPMD_ENGINES_H */
