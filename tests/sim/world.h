/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A world: nodes on a simulated network, their applications, and a ledger of every message.
 * Whatever a test does in it, the design's guarantees are checked as it runs.
 */
#ifndef O2_SIM_WORLD_H
#define O2_SIM_WORLD_H

#include "o2pmd.h"
#include "sim/objects.h"

#define NODE_MAX_QUEUES 8
#define APP_BURST 16

#define NID(a, b, c, d) \
	o2_nid_make(O2_NET_TYPE_O2IB << 16, (uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

#define REQUIRE(world, ...) SIM_REQUIRE(&(world)->net.clock, __VA_ARGS__)

enum memory {
	MEMORY_PLAIN,
	MEMORY_REGISTERED,
	MEMORY_ALLOCATED,
	MEMORY_EXPOSED,
	MEMORY_KINDS,
};

/* How an application lays out one buffer. */
struct layout {
	enum memory memory;
	uint16_t frags; /* 0: no iovec array */
};

/* What an application asks for. Zeroed, it is an empty PUT on the first queue. */
struct order {
	enum o2_op op;
	uint32_t length;
	bool ack;
	bool by_ring; /* o2_tx_enqueue(), as another thread would */
	uint8_t queue;
	uint32_t timeout_ms;
	struct layout layout;
	o2_nid_t via;
};

enum fate {
	FATE_UNSEEN,
	FATE_SEEN, /* the receiving application has it, and has not settled it */
	FATE_TAKEN,
	FATE_DROPPED,
};

/* The ledger's record of a PUT or a GET. */
struct message {
	uint32_t id; /* its match bits, which also choose its payload */
	struct node *from;
	o2_nid_t to;
	const struct node *receiver; /* the life of that NID that got it */
	struct order order;
	uint64_t submitted;
	uint64_t finished; /* when it completed, or 0 */
	int status;
	enum fate fate;
	bool cut_by_kernel; /* a kernel took no bytes of it, which looks the same as a drop */
	bool unsent;        /* its sender was told that it had never been posted */
	bool refused;       /* its sender took none of the answer, and may report why only later */
	bool answer_failed; /* the receiver was told that its descriptor failed */
	uint32_t taken;     /* the bytes that the receiver chose to move */
	uint32_t overtaken; /* by this later message of the same thread, or 0 */
};

/* An application's memory for one descriptor, set among canaries. */
struct buffer {
	uint8_t *block;
	size_t size;
	struct o2_mem *mem;
	enum memory memory;
	uint32_t length;
	uint16_t frags;
	TAILQ_ENTRY(buffer) entry;
	struct iovec iov[];
};

/* A descriptor that the library holds. */
struct job {
	struct message *message;
	struct buffer *buffer;
	struct o2_tx *tx;
	struct o2_tx submitted; /* the library may change only status and actual */
	struct actor *actor;
	bool sink;
	bool answer; /* it settles a message from a peer */
	uint64_t deadline;
	uint64_t frozen; /* the node's, when it began */
	TAILQ_ENTRY(job) entry;
};

/* A thread: a port's control step, one of its queues, or a whole kernel. */
struct actor {
	struct sim_timer timer;
	struct node *node;
	struct o2_queue *queue;
	bool asleep;
	uint32_t idle_steps;   /* in a row, in which nothing happened */
	uint64_t frozen_until; /* it takes no step before then */
};

/* How an application treats what it receives. Zeroed, it takes everything at once. */
struct habits {
	uint32_t drop, cut, hold; /* per mille */
	uint64_t hold_time;       /* at most */
	o2_nid_t hoard;           /* it holds this peer's messages until app_release_held() */
	bool varied;              /* any layout and deadline, in place of the one below */
	struct layout layout;
};

enum node_state {
	NODE_RUNNING,
	NODE_STOPPING,
	NODE_CLOSED,
};

/* One life of a port or a kernel: a restart makes a new node on the same host. */
struct node {
	struct sim_client client;
	struct world *world;
	o2_nid_t nid;
	uint64_t incarnation;
	enum node_state state;
	struct o2_port *port;
	struct kernel *kernel;
	struct habits habits;
	uint64_t lag;          /* a thread with work waits up to this long for its turn */
	uint64_t frozen_until; /* no thread runs before then */
	uint64_t frozen;       /* time spent so, in all */
	uint64_t stop_time;

	unsigned int queues; /* data and client queues */
	struct actor control;
	struct actor actors[NODE_MAX_QUEUES];
	TAILQ_HEAD(, job) jobs;
	uint32_t job_count;
	TAILQ_HEAD(, held) held;
	TAILQ_HEAD(, buffer) quarantine;
	size_t quarantined;
	uint32_t events[O2_EVENT_LINK_DOWN + 1]; /* how many of each type */
	struct o2_event last_event;
	TAILQ_ENTRY(node) entry;
};

struct world {
	struct sim_net net;
	TAILQ_HEAD(, node) nodes;
	struct message **messages; /* by id, from 1 */
	uint32_t message_count, message_capacity;
	uint32_t unfinished; /* messages and answers that await their completion */
	uint64_t steps;
	uint32_t audit_every; /* steps; 0 = never */
	bool misbehaving;     /* a scripted peer breaks the protocol on purpose */
	bool timed;           /* add up the ports' processor time */
	uint64_t port_time;
	size_t eal_bytes; /* in use before it began */
};

static inline uint64_t
world_now(const struct world *world)
{
	return world->net.clock.now;
}

static inline struct sim_clock *
node_clock(const struct node *node)
{
	return &node->world->net.clock;
}

static inline struct sim_traits *
node_traits(const struct node *node)
{
	return &node->client.host->traits;
}

static inline struct node *
dev_node(const struct sim_dev *dev)
{
	return dev->client != NULL ? container_of(dev->client, struct node, client) : NULL;
}

#define NOTE(node, ...) sim_record(node_clock(node), o2_nid_addr((node)->nid), __VA_ARGS__)

/* world.c */
/* Once per process: start EAL with this much memory. Returns 0 or a negative errno value. */
int world_prepare(unsigned int megabytes);
struct world *world_create(uint64_t seed, void (*fail)(struct sim_clock *, const char *));
/* Stop every node, and check that nothing is left. Returns the digest. */
uint64_t world_destroy(struct world *world);
void world_run(struct world *world, uint64_t duration);
/* Run until every descriptor has completed. */
void world_finish(struct world *world);
/* An ACKed PUT, a bulk PUT and a GET must succeed, after at most that many failed rounds. */
void world_require_traffic(struct node *from, struct node *to, unsigned int failures);

/* node.c */
struct node *node_create(struct world *world, o2_nid_t nid);
/* options is "name=value ...", on top of defaults that make a port small. */
struct node *node_open(struct world *world, o2_nid_t nid, const char *options);
void node_stop(struct node *node);
/* The node dies as far as the network can tell, and then cleans up unseen. */
void node_crash(struct node *node, bool power_lost);
void node_freeze(struct node *node, uint64_t duration);
/* Stall one thread, while the node's others run. */
void actor_freeze(struct actor *actor, uint64_t duration);
bool node_frozen(const struct node *node);
/* After any call into a port: wake the threads that it gave work. */
void node_rouse(struct node *node);
void actor_wake(struct actor *actor);
uint64_t node_counter(const struct node *node, const char *name);

/* app.c */
/* Returns NULL if the node pushed back. */
struct message *app_send(struct node *node, o2_nid_t to, struct order order);
/* One call on a port, for orders that agree on queue and by_ring. Returns how many it took. */
unsigned int app_send_burst(struct node *node, o2_nid_t to, const struct order *orders,
                            unsigned int count);
bool app_step(struct actor *actor);
void app_release_held(struct node *node);
void app_close(struct node *node);
struct layout app_any_layout(struct sim_clock *clock);

/* buffer.c */
const uint8_t *payload_of(uint32_t id);
/* With a payload it is a source; otherwise a sink. */
struct buffer *buffer_create(struct node *node, struct layout layout, uint32_t length,
                             const uint8_t *payload);
void buffer_describe(struct buffer *buffer, struct o2_tx *tx);
/* It holds length bytes of the payload, and after them nothing. */
bool buffer_holds(const struct buffer *buffer, const uint8_t *payload, uint32_t length);
/* The application has it back: from now on nothing may touch it. */
void buffer_retire(struct node *node, struct buffer *buffer);
void buffer_flush_quarantine(struct node *node, size_t keep);

/* ledger.c */
struct message *ledger_open(struct node *from, o2_nid_t to, struct order order);
/* Take back the latest, which the library did not accept. */
void ledger_withdraw(struct world *world);
void ledger_label(const struct message *message, struct o2_tx *tx);
struct message *ledger_arrive(struct node *node, const struct o2_rx *rx);
void ledger_check_status(struct node *node, int status);
void ledger_complete(struct message *message, int status, uint32_t actual);
void ledger_close(struct world *world);

/* audit.c */
extern const struct sim_observer audit_observer;
void audit_node(struct node *node);
/* Connections between two nodes that one end still holds, and the other has lost. */
unsigned int audit_half_dead(const struct node *a, const struct node *b);
/* With no traffic and no handshake under way, a node holds nothing but its connections. */
void audit_idle(struct node *node);

#endif /* O2_SIM_WORLD_H */
