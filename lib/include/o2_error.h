/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Failures in words. */
#ifndef O2_ERROR_H
#define O2_ERROR_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define O2_ERROR_TEXT_SIZE 1024

/** Filled in by a set-up call that fails. Every such call also takes NULL. It will not grow. */
struct o2_error {
	int32_t code;                  /**< The negative errno value that the call returned. */
	char text[O2_ERROR_TEXT_SIZE]; /**< The cause and, where known, the remedy. */
};

/**
 * Explain a descriptor's status, such as "nobody listens at that NID" for -EHOSTUNREACH.
 * Any thread.
 *
 * @return A static string, never NULL.
 */
const char *o2_strerror(int status);

#ifdef __cplusplus
}
#endif

#endif /* O2_ERROR_H */
