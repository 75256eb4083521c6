/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a test can ask of the device model. The preloaded shim defines these functions, so they are
 * weak: each is NULL unless the program runs on the model.
 */
#ifndef MLX5_MODEL_CONTROL_H
#define MLX5_MODEL_CONTROL_H

#include <stdint.h>

/* A card's vendor syndromes are not published. The model derives its own from the standard one. */
#define MLX5_MODEL_VENDOR_SYNDROME(syndrome) (0xc0 + (syndrome))

#define MLX5_MODEL_ALL_ACKS UINT32_MAX

/* Totals over the whole fabric, since it started. */
struct mlx5_model_counters {
	uint64_t umrs;            /* WQEs that bind or invalidate a memory window */
	uint64_t fences;          /* WQEs that ask for a fence */
	uint64_t retransmissions; /* times that a QP went back to its oldest unacknowledged WQE */
	uint64_t duplicates;      /* messages that a responder recognised, and did not deliver */
};

__attribute__((weak)) void mlx5_model_read_counters(struct mlx5_model_counters *counters);

/*
 * Makes each QP that is now connected from an IPv4 address (host order) miss its next `count`
 * acknowledgements. Its messages are still delivered, once. If it runs out of retries, they
 * complete in error all the same. Later connections are not affected.
 *
 * Returns the number of such QPs.
 */
__attribute__((weak)) int mlx5_model_lose_acks(uint32_t addr, uint32_t count);

#endif
