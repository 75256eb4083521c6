/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture of the driver tests: two ends, of which b listens. */
#ifndef O2_TESTS_CONTRACT_H
#define O2_TESTS_CONTRACT_H

#include "end.h"

#define SENDS 32
#define RECEIVES 16
#define WINDOWS 8
#define SHARED_RECEIVES 64
#define MIB (1U << 20)

/* From the command line. */
struct end_spec {
	const char *driver;
	uint32_t addr;
};

struct fixture {
	struct end_spec specs[2];
	bool shared;
	struct end *a, *b;
	struct link *ab, *ba;         /* from connected() */
	struct fab_mr *source, *sink; /* a's and b's, from with_memory() */
};
extern struct fixture fix;

/* For programs that take none: addresses that the guest has, and that the model accepts. */
void use_test_addresses(const char *driver);

/* Set-ups, each of which includes the one before. tear_down() suits them all. */
int opened(void **state);
int connected(void **state);
int with_memory(void **state);
int tear_down(void **state);

#define CASE(test, set_up) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* Bytes that depend on seed and on their place. */
void fill(void *buffer, size_t length, uint32_t seed);
void assert_filled(const void *buffer, size_t length, uint32_t seed);
void send_filled(struct link *link, uint32_t length, uint32_t seed);
void expect_filled(struct link *link, uint32_t length, uint32_t seed);
/* A message crosses each way. */
void assert_works(struct link *ab, struct link *ba);

/* Each runs a group, and returns its failures. */
int test_connections(void);
int test_messages(void);
int test_keys(void);
int test_closing(void);

#endif /* O2_TESTS_CONTRACT_H */
