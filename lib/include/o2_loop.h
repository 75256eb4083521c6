/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Driving a port. The library starts no thread, so nothing moves unless the application calls it.
 *
 * A port has two kinds of **step**. Each queue's step polls the device and moves messages, and
 * makes no system call. The port's one **control step** sets up and tears down connections, and
 * does. One thread at a time drives each step: "queue's thread" and "control thread" mean that
 * thread. Every step must be driven, in one of three ways:
 *
 * - One thread does everything: o2_port_poll(), and o2_port_wait() when idle.
 * - The library's loops, one for each lcore: o2_control_loop() and o2_queue_loop().
 * - The application's own loops: o2_control_poll() and o2_queue_poll(), which never sleep. To
 *   sleep, **arm** the step, and wait until its file descriptor is readable.
 *
 * A loop of the application's own can spin, yield and sleep as the library's do:
 *
 * @code
 * struct o2_idle idle = {0};
 *
 * while (!o2_port_stopped(port))
 *         if (o2_idle_step(&idle, port, o2_port_poll(port) + do_work() != 0))
 *                 o2_port_wait(port, 10);
 * @endcode
 */
#ifndef O2_LOOP_H
#define O2_LOOP_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_port.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * One step of a queue: take completions from the device and descriptors from the ring, send what
 * can go, and check deadlines. Queue's thread.
 *
 * @param queue A data queue or a client queue.
 * @return 0 if the queue is idle; above 0 if it did something, or has something to collect.
 */
unsigned int o2_queue_poll(struct o2_queue *queue);

/**
 * Take one more step, and prepare to sleep: from now on, new work makes o2_queue_fd() readable.
 * The next o2_queue_poll() undoes it. Queue's thread.
 *
 * @param queue The queue to arm.
 * @return Milliseconds until the queue's next deadline, never negative; 0 if there is work now,
 *   which includes completions and messages that are not yet collected. To sleep while short of
 *   buffers, collect the messages and leave them unsettled.
 */
int o2_queue_arm(struct o2_queue *queue);

/** The file descriptor to wait on after o2_queue_arm(). Do not read or close it. Any thread. */
int o2_queue_fd(const struct o2_queue *queue);

/**
 * Arm the queue, and sleep until it has work. A signal ends the sleep. Queue's thread.
 *
 * @param queue The queue to wait for.
 * @param timeout_ms The longest sleep, or -1 for no limit.
 */
void o2_queue_wait(struct o2_queue *queue, int timeout_ms);

/** End the present or the next sleep of @p queue. Any thread, and signal handlers. */
void o2_queue_wake(struct o2_queue *queue);

/**
 * One control step: connection events, dials, teardown and their deadlines. It makes system
 * calls, and creating a connection can take milliseconds. Control thread.
 *
 * @param port The port to step.
 * @return 0 if there was nothing to do.
 */
unsigned int o2_control_poll(struct o2_port *port);

/** As o2_queue_arm(), for the control step; as slow as o2_control_poll(). Control thread. */
int o2_control_arm(struct o2_port *port);

/** As o2_queue_fd(), for the control step. Any thread. */
int o2_control_fd(const struct o2_port *port);

/**
 * Step every queue, and the control step when it is due.
 *
 * @param port A port that this thread alone drives.
 * @return As o2_queue_poll().
 */
unsigned int o2_port_poll(struct o2_port *port);

/** As o2_queue_wait(), for the one thread that drives the whole port with o2_port_poll(). */
void o2_port_wait(struct o2_port *port, int timeout_ms);

/** How long a loop has been idle. Zero it before the loop starts. */
struct o2_idle {
	uint64_t internal[2]; /**< The library's. */
};

/**
 * Back off in a polling loop. Call it once in each round. After a round without work it pauses the
 * CPU for an instant, or yields once the loop has been idle for 50 µs. The loop's thread.
 *
 * @param idle The loop's own.
 * @param port Supplies the clock, and the option "spin", with which it never yields or sleeps.
 * @param worked Whether this round did anything.
 * @return True if the loop has been idle for 500 µs, and should now sleep until it has work.
 */
bool o2_idle_step(struct o2_idle *idle, const struct o2_port *port, bool worked);

/**
 * Run the control step, sleeping between events, until o2_port_stopped(). Control thread.
 *
 * @param port A struct o2_port. The type suits rte_eal_remote_launch().
 * @return 0.
 */
int o2_control_loop(void *port);

/**
 * The application's share of o2_queue_loop(), in which it collects and submits.
 *
 * @return Above 0 if it did something, 0 if it was idle, below 0 to end the loop.
 */
typedef int o2_work_fn(struct o2_queue *queue, void *arg);

/**
 * Poll a queue and call @p work in turn, until o2_port_stopped(). An idle loop backs off as
 * o2_idle_step() says. Even asleep it calls @p work every 10 ms, so that the application can keep
 * timers. Queue's thread.
 *
 * @param queue The queue to drive.
 * @param work May be NULL.
 * @param arg Passed to @p work.
 * @return 0, or the negative value with which @p work ended the loop.
 */
int o2_queue_loop(struct o2_queue *queue, o2_work_fn *work, void *arg);

#ifdef __cplusplus
}
#endif

#endif /* O2_LOOP_H */
