/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator's one look inside a port: its doorbells. */
#include "bell.h"

#include "queue/queue.h"

bool
bell_woke_queue(const struct o2_queue *queue)
{
	return !queue->wakeup.armed;
}

bool
bell_woke_control(const struct o2_port *port)
{
	return !o2_port_queue(port, 0)->setup.control_wakeup->armed;
}
