/* SPDX-License-Identifier: BSD-3-Clause */
/* The groups of tests in test_peers. Each returns its failures. */
#ifndef O2_TESTS_GROUPS_H
#define O2_TESTS_GROUPS_H

int test_bad_messages(void);
int test_bad_conduct(void);
int test_one_nid(void);
int test_numa(void);

#endif /* O2_TESTS_GROUPS_H */
