/* SPDX-License-Identifier: BSD-3-Clause */
/* What the libFuzzer targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that no input may break. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

static inline _Noreturn void
fuzz_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
	abort();
}

/* A copy that may be written, and that ends where the input does, so ASan sees any overrun. */
static inline void *
fuzz_copy(const uint8_t *data, size_t size)
{
	void *copy = malloc(size > 0 ? size : 1);

	REQUIRE(copy != NULL);
	return memcpy(copy, data, size);
}

/* The input as a string, which the caller frees. */
static inline char *
fuzz_text(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	REQUIRE(text != NULL);
	return text;
}

#endif /* TESTS_FUZZ_H */
