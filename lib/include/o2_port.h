/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * A port: one NID on one device, with its queues.
 *
 * @code
 *                         struct o2_port
 *     ┌──────────────┬──────────────┬────────────────┬────────────────┐
 *     │ data queue 0 │ data queue 1 │ client queue 0 │  control step  │
 *     └──────┬───────┴──────┬───────┴────────────────┴───────┬────────┘
 *            CQ             CQ                            rdma_cm
 * @endcode
 *
 * A **data queue** polls the device. Each peer has one data queue as its **home**, which holds that
 * peer's connections and receives its messages. A **client queue** has no part of the device: it
 * lets another thread send and receive through rings. The **control step** makes and ends
 * connections, which the application never sees.
 *
 * The calls come in this order:
 *
 * 1. o2_eal_init(), or the application's own rte_eal_init().
 * 2. o2_conf_create(), o2_conf_set(), and o2_port_open().
 * 3. Drive the port (o2_loop.h), while sending (o2_tx.h) and receiving (o2_rx.h) on its queues.
 * 4. o2_port_stop(), and go on driving until o2_port_stopped(). This step is optional.
 * 5. o2_port_close().
 *
 * One thread at a time drives each queue, and one the control step. So the data path needs no lock.
 */
#ifndef O2_PORT_H
#define O2_PORT_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_conf.h"
#include "o2_error.h"
#include "o2_nid.h"

#ifdef __cplusplus
extern "C" {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow" /* g++ dislikes a function named as a struct */
#endif

struct o2_port;

/** Where descriptors go in, and where completions and messages come out. */
struct o2_queue;

/**
 * Open a port and listen. No thread is started: nothing moves until the application drives the
 * port. Any thread.
 *
 * @param conf The options, of which "nid" or "interface" must be set. The port keeps a copy.
 * @param[out] port The caller ends it with o2_port_close().
 * @param[out] error Describes a failure. May be NULL.
 * @return 0, or
 *   - -EINVAL: the configuration is incomplete or inconsistent, or EAL is not running.
 *   - -ENODEV: no device of that driver has the NID's address.
 *   - -EADDRINUSE: the kernel's LNet, or another process, holds the NID.
 *   - -EACCES: listening on the service port needs CAP_NET_BIND_SERVICE.
 *   - -ENOMEM: too little EAL memory, or too low a memlock limit.
 *   - Another errno value, from the device or from creating the "pcap" file.
 */
int o2_port_open(const struct o2_conf *conf, struct o2_port **port, struct o2_error *error);

/**
 * Begin an orderly shutdown. New and waiting descriptors complete with -ESHUTDOWN. What is on the
 * wire, and the ACKs that we owe, get half a second to finish, and then every connection closes.
 * Any thread, and signal handlers.
 *
 * @param port Keep driving it, and collecting its completions, until o2_port_stopped().
 */
void o2_port_stop(struct o2_port *port);

/**
 * Whether a stop of @p port has finished. For the last completions, each queue's thread then calls
 * o2_queue_poll() and o2_tx_done() until the latter returns 0. Any thread.
 */
bool o2_port_stopped(const struct o2_port *port);

/**
 * Stop the port if it runs, and free it with its queues, descriptors, unsettled messages and
 * remaining regions. This takes bounded time. Any thread, once no other uses the port, and before
 * rte_eal_cleanup(). In a forked child it logs the mistake, and leaves the parent's port alone.
 *
 * @param port An open port, or NULL.
 */
void o2_port_close(struct o2_port *port);

/** Facts about a port. The library owns it, and may add members at the end. */
struct o2_port_info {
	o2_nid_t nid;
	uint64_t incarnation; /**< Differs after each restart. */
	const char *driver;   /**< "shm", "verbs" or "mlx5". */
	const char *device;   /**< Such as "mlx5_0". */
	const char *detail;   /**< For people: port, link layer, GID and its type, MTU. */
	int32_t socket;     /**< The NUMA node of the first device, and so of the memory; or -1. */
	uint16_t queues;    /**< Data queues. */
	uint16_t clients;   /**< Client queues. */
	uint32_t link_mbps; /**< The link's rate when the device opened, or 0 if it has none. */
	bool windows;       /**< Each sink gets a key of its own. */
};

/**
 * Describe @p port. The result never changes, and lives as long as the port. If the address moves
 * to another device, a call after O2_EVENT_LINK_UP gives that one's device, detail and link_mbps.
 * Any thread.
 */
const struct o2_port_info *o2_port_info(const struct o2_port *port);

/** The port's own copy of its configuration, for o2_conf_get(). Any thread. */
const struct o2_conf *o2_port_conf(const struct o2_port *port);

/** Whether the port's device is present and its link is up. Any thread. */
bool o2_port_link_up(const struct o2_port *port);

/** The data queue at @p index, or NULL past the last. The port owns it. Any thread. */
struct o2_queue *o2_port_queue(const struct o2_port *port, unsigned int index);

/** The client queue at @p index, or NULL past the last. The port owns it. Any thread. */
struct o2_queue *o2_port_client(const struct o2_port *port, unsigned int index);

/** The data queue that holds the connections to @p nid and gets its messages. Any thread. */
struct o2_queue *o2_port_home(const struct o2_port *port, o2_nid_t nid);

/** The port that @p queue belongs to. Any thread. */
struct o2_port *o2_queue_port(const struct o2_queue *queue);

/** A queue's number: data queues count from 0, and client queues follow them. Any thread. */
unsigned int o2_queue_index(const struct o2_queue *queue);

/**
 * Hand all of a data queue's messages to a client queue, so that the application can receive on one
 * lcore while another polls. Any thread, one at a time, before either queue is driven.
 *
 * @param queue The data queue, whose own o2_rx_burst() then returns nothing.
 * @param client A client queue of the same port. Several data queues may forward to it.
 * @return 0; -EINVAL unless they are a data and a client queue of one port; -EEXIST if @p queue
 *   forwards already; -ENOMEM.
 */
int o2_queue_forward(struct o2_queue *queue, struct o2_queue *client);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif /* O2_PORT_H */
