/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a port on a driver that is not built in, such as the simulator's. */
#ifndef O2_PORT_INTERNAL_H
#define O2_PORT_INTERNAL_H

#include "fabric/fabric.h"
#include "o2_port.h"

struct port_origin {
	const struct fab_driver *driver;
	void *driver_arg;     /* becomes fab_dev_conf.arg */
	uint64_t incarnation; /* not 0; it also seeds the jitter of redials */
};

/* On virtual time, o2_port_close() cannot wait: step the port until o2_port_stopped() first. */
int port_open_from(const struct o2_conf *conf, const struct port_origin *origin,
                   struct o2_port **opened, struct o2_error *error);

/* The same in the group of first, unless that is NULL. Without an origin, conf names the driver. */
int port_open_beside(struct o2_port *first, const struct o2_conf *conf,
                     const struct port_origin *given, struct o2_port **opened,
                     struct o2_error *error);

#endif /* O2_PORT_INTERNAL_H */
