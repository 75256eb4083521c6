/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Failures in words.
 *
 * A call that can fail returns a negative errno value. Calls that set something up also take a
 * struct o2_error, in which they say what went wrong. On the data path, a failure is only the
 * status of a descriptor, and o2_strerror() explains it.
 */
#ifndef O2_ERROR_H
#define O2_ERROR_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define O2_ERROR_TEXT_SIZE 1024

/**
 * The caller owns this struct, and a call fills it in only if it fails. Every call that takes one
 * also takes NULL. Later releases will not add members.
 */
struct o2_error {
	int32_t code;                  /**< The negative errno value that the call returned. */
	char text[O2_ERROR_TEXT_SIZE]; /**< The cause and, where known, the remedy. */
};

/**
 * Explain a descriptor's status, such as "nobody listens at that NID" for -EHOSTUNREACH.
 * Any thread.
 *
 * @param status A negative errno value, or 0.
 * @return A static string, never NULL.
 */
const char *o2_strerror(int status);

#ifdef __cplusplus
}
#endif

#endif /* O2_ERROR_H */
