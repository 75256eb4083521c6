/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of driving a node that its loops and the simulator share. */
#ifndef O2_LNET_STEP_H
#define O2_LNET_STEP_H

#include <poll.h>

#include "lnet.h"

/* When o2_lnet_poll() must next run: 0 for at once, or NEVER. */
uint64_t lnet_queue_deadline(const struct o2_lnet_queue *lq);

/* The file descriptors that a sleeping thread waits on: a queue's and a control step's for each NI.
 */
struct lnet_watch {
	unsigned int count;
	struct pollfd fds[2 * LNET_MAX_NIS];
};

/* Arm all that the queue's step drives in the ports. Returns the milliseconds that they can sleep.
 */
int lnet_queue_arm(struct o2_lnet_queue *lq, struct lnet_watch *watch);

/* Once the node has stopped: hand out the completions that are left. */
void lnet_queue_drain(struct o2_lnet_queue *lq, const struct o2_lnet_app *app);

/* After the control steps of the ports in set: note their links, and pass on a stop. */
void lnet_after_control(struct o2_lnet *lnet, struct lnet_port_set *set);

#endif /* O2_LNET_STEP_H */
