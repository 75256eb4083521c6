/* SPDX-License-Identifier: BSD-3-Clause */
/* Stepping the device model by hand, for programs that count instructions. */
#ifndef MLX5_MODEL_STEP_H
#define MLX5_MODEL_STEP_H

/*
 * Executes every send that a doorbell record announces. Needs MLX5_MODEL_STEPPED=1, under which a
 * doorbell is a plain store, so that none of the model's instructions run in the caller's data
 * path. Weak: NULL unless the program runs on the model.
 */
__attribute__((weak)) void mlx5_model_step(void);

#endif
