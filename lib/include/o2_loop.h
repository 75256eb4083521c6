/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Driving a port. The control step and each queue must be driven, in one of three ways:
 * - One thread does everything: o2_port_poll(), and o2_port_wait() when idle.
 * - The library's loops, one per lcore: o2_control_loop() and o2_queue_loop().
 * - The application's own loops: o2_control_poll() and o2_queue_poll(). These never sleep or
 *   start threads. To sleep, arm the step and wait on its descriptor.
 */
#ifndef O2_LOOP_H
#define O2_LOOP_H

#include "o2_port.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * One step of a queue: take completions from the device and descriptors from the ring, send what
 * can go, and check deadlines. Queue's thread.
 *
 * @return 0 if the queue is idle; above 0 if it did something, or has something to collect.
 */
unsigned int o2_queue_poll(struct o2_queue *queue);

/**
 * Take one more step, and prepare to sleep: from now on, new work makes o2_queue_fd() readable.
 * The next o2_queue_poll() undoes it. Queue's thread.
 *
 * @return Milliseconds until the queue's next deadline, never negative; 0 if there is work now,
 *   which includes completions and messages that are not yet collected. To sleep while short of
 *   buffers, collect the messages and leave them unsettled.
 */
int o2_queue_arm(struct o2_queue *queue);

/** The descriptor to wait on after o2_queue_arm(). Do not read or close it. Any thread. */
int o2_queue_fd(const struct o2_queue *queue);

/**
 * Arm the queue and sleep until it has work, for at most @p timeout_ms (-1: no limit).
 * A signal ends the sleep. Queue's thread.
 */
void o2_queue_wait(struct o2_queue *queue, int timeout_ms);

/** End the queue's present or next sleep. Any thread, and signal handlers. */
void o2_queue_wake(struct o2_queue *queue);

/**
 * One control step: connection events, dials, teardown and their deadlines. It makes system
 * calls, and creating a connection can take milliseconds. Control thread.
 *
 * @return 0 if there was nothing to do.
 */
unsigned int o2_control_poll(struct o2_port *port);

/** As o2_queue_arm(), for the control step; as slow as o2_control_poll(). Control thread. */
int o2_control_arm(struct o2_port *port);

/** As o2_queue_fd(), for the control step. Any thread. */
int o2_control_fd(const struct o2_port *port);

/**
 * Step every queue, and the control step when it is due. For a port that one thread drives.
 *
 * @return As o2_queue_poll().
 */
unsigned int o2_port_poll(struct o2_port *port);

/** As o2_queue_wait(), for the one thread that drives the whole port with o2_port_poll(). */
void o2_port_wait(struct o2_port *port, int timeout_ms);

/**
 * Run the control step, sleeping between events, until o2_port_stopped(). Control thread.
 *
 * @param port A struct o2_port. The type suits rte_eal_remote_launch().
 * @return 0.
 */
int o2_control_loop(void *port);

/**
 * The application's share of o2_queue_loop(): collect, and submit.
 *
 * @return Above 0 if it did something, 0 if it was idle, below 0 to end the loop.
 */
typedef int o2_work_fn(struct o2_queue *queue, void *arg);

/**
 * Poll a queue and call @p work (which may be NULL) in turn, until o2_port_stopped(). An idle
 * loop spins, then yields, then sleeps, unless the option "spin" is on. Even then it calls
 * @p work every 10 ms, so that the application can keep timers. Queue's thread.
 *
 * @return 0, or the negative value with which @p work ended the loop.
 */
int o2_queue_loop(struct o2_queue *queue, o2_work_fn *work, void *arg);

#ifdef __cplusplus
}
#endif

#endif /* O2_LOOP_H */
