/* SPDX-License-Identifier: BSD-3-Clause */
/* For --portals: receiving a stream's PUTs in posted portal entries, as Lustre's services do. */
#ifndef TESTPMD_ENTRIES_H
#define TESTPMD_ENTRIES_H

#include <o2_portal.h>

#include "data.h"

/* A worker's entries. They match the PUTs of every stream, one after another in each buffer. */
struct entries {
	struct activity activity;
	struct data_path *path;
	struct o2_mem *mem; /* NULL until a sender asks for entries. */
};

/* Post the entries, unless they are posted already. They stay until the node closes. */
int entries_post(struct entries *entries, struct data_path *path, struct o2_error *error);

#endif /* TESTPMD_ENTRIES_H */
