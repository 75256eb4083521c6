/* SPDX-License-Identifier: BSD-3-Clause */
/* On virtual time a port has no descriptors. These say when one would have become readable. */
#ifndef O2_SIM_BELL_H
#define O2_SIM_BELL_H

#include <stdbool.h>

#include "o2_port.h"

/* Whether another thread has woken the step since it was armed. */
bool bell_woke_queue(const struct o2_queue *queue);
bool bell_woke_control(const struct o2_port *port);

#endif /* O2_SIM_BELL_H */
