/* SPDX-License-Identifier: BSD-3-Clause */
/** @file The release of these headers, and of the library that is loaded. */
#ifndef O2_VERSION_H
#define O2_VERSION_H

#ifdef __cplusplus
extern "C" {
#endif

#define O2_VERSION_MAJOR 0 /**< Changes, with the soname, only if the ABI breaks. */
#define O2_VERSION_MINOR 2 /**< Rises with each addition to the API. */
#define O2_VERSION_PATCH 0

/** A release as one number, as in "#if O2_VERSION >= O2_VERSION_NUM(0, 2, 0)". */
#define O2_VERSION_NUM(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))

#define O2_VERSION O2_VERSION_NUM(O2_VERSION_MAJOR, O2_VERSION_MINOR, O2_VERSION_PATCH)

/**
 * The loaded library's O2_VERSION. Check it before relying on a struct member that a later release
 * added: unlike a missing function, the linker cannot notice that. Any thread.
 */
unsigned int o2_version(void);

/** The same as a static string, such as "0.2.0". Any thread. */
const char *o2_version_text(void);

#ifdef __cplusplus
}
#endif

#endif /* O2_VERSION_H */
