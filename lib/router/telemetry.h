/* SPDX-License-Identifier: BSD-3-Clause */
/* The /o2/router/ commands, through which o2ctl reads a router. */
#ifndef O2_ROUTER_TELEMETRY_H
#define O2_ROUTER_TELEMETRY_H

void router_telemetry_register(void);

#endif /* O2_ROUTER_TELEMETRY_H */
