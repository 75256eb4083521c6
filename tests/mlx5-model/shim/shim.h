/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of the preloaded shim. It holds no device state: the NIC process has it all. */
#ifndef MLX5_MODEL_SHIM_H
#define MLX5_MODEL_SHIM_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

#include "protocol.h"

#define EXPORT __attribute__((visibility("default")))
/* Usable in a signal handler: never allocated lazily. */
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

/* The C library's version of a function that the shim replaces. */
#define REAL(name)                                                           \
	__extension__({                                                      \
		static __typeof__(name) *real_;                              \
		if (real_ == NULL)                                           \
			real_ = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
		real_;                                                       \
	})

/* Asks the NIC and waits. Returns the status; `fd`, if not NULL, gets a passed descriptor. */
int nic_call(const struct model_request *request, struct model_reply *reply, int *fd);

/* A store instruction that faulted. */
struct store {
	size_t size;
	uint8_t data[16];
};

/* Decodes the store at the instruction pointer and steps over it. False if it is not one. */
bool store_skip(ucontext_t *cpu, struct store *store);

#endif
