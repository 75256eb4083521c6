# SPDX-License-Identifier: BSD-3-Clause
subdir('mlx5-model')
