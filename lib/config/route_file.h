/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a file of routes, such as /etc/lnet_routes.conf. */
#ifndef O2_CONFIG_ROUTE_FILE_H
#define O2_CONFIG_ROUTE_FILE_H

#include "reading.h"

/* Whether text starts with the name of a network, as each line of such a file does. */
bool route_file_recognises(const char *text);

int route_file_apply(struct reading *reading);

#endif /* O2_CONFIG_ROUTE_FILE_H */
