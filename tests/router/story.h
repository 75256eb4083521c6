/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A routed site whose topology, traffic and faults all come from a string of bytes. test_random.c
 * draws the bytes from a seed, and tests/fuzz/router.c takes them from libFuzzer.
 *
 * The guarantees of lnet/traffic.h and the rules of scripted.h hold throughout. After the faults,
 * every router must become empty, and every pair of endpoints must exchange traffic again.
 */
#ifndef O2_TESTS_ROUTER_STORY_H
#define O2_TESTS_ROUTER_STORY_H

#include "lnet/cluster.h"

/* Play it in a new cluster, which the caller then destroys. */
void story_play(struct cluster *cluster, const uint8_t *bytes, size_t size);

#endif /* O2_TESTS_ROUTER_STORY_H */
