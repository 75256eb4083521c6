/* SPDX-License-Identifier: BSD-3-Clause */
/* The built-in drivers, best first. */
#include <string.h>

#include "fabric/fabric.h"

extern const struct fab_driver fab_mlx5_driver;
extern const struct fab_driver fab_verbs_driver;
extern const struct fab_driver fab_shm_driver;

static const struct fab_driver *const drivers[] = {
#ifdef O2_DRIVER_MLX5
	&fab_mlx5_driver,
#endif
#ifdef O2_DRIVER_VERBS
	&fab_verbs_driver,
#endif
#ifdef O2_DRIVER_SHM
	&fab_shm_driver,
#endif
	NULL,
};

const struct fab_driver *
fab_driver_find(const char *name, uint32_t addr)
{
	bool automatic = strcmp(name, "auto") == 0;

	for (const struct fab_driver *const *driver = drivers; *driver != NULL; driver++)
		if (automatic ? (*driver)->probe(addr) : strcmp(name, (*driver)->name) == 0)
			return *driver;
	return NULL;
}
