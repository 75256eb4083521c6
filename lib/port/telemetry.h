/* SPDX-License-Identifier: BSD-3-Clause */
/* Offers a port's state through rte_telemetry. It reads the port by the public API alone. */
#ifndef O2_PORT_TELEMETRY_H
#define O2_PORT_TELEMETRY_H

#include "o2_port.h"

void telemetry_add_port(struct o2_port *port);

/* Returns once no request is reading the port. */
void telemetry_remove_port(struct o2_port *port);

#endif /* O2_PORT_TELEMETRY_H */
