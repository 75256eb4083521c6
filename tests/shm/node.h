/* SPDX-License-Identifier: BSD-3-Clause */
/* A bare shm device for tests, and processes to run one in. A failure fails the test. */
#ifndef O2_TESTS_SHM_NODE_H
#define O2_TESTS_SHM_NODE_H

#include <stdint.h>
#include <sys/types.h>

#include "common/checks.h"
#include "fabric/fabric.h"

#define HERE 0xc0000201U /* the test's own process listens at 192.0.2.1 */
#define THERE 0xc0000202U
#define SERVICE 987
#define RECEIVES 16

struct node {
	struct fab_dev *dev;
	const struct fab_ops *ops;
	const struct fab_burst_ops *burst;
	struct fab_cq *cq;
	struct fab_event event; /* the latest */
	bool has_event;
};

struct conn {
	struct node *node;
	struct fab_ep *ep;
	struct fab_qp *qp;
};

/* A cmocka set-up: a namespace that no other test has. */
int use_new_namespace(void **state);
#define SHM_TEST(test) cmocka_unit_test_setup(test, use_new_namespace)

void node_open(struct node *node, uint32_t addr, uint32_t shared_receives);
void node_listen(struct node *node, uint32_t addr, uint32_t shared_receives);
void node_close(struct node *node);
struct fab_mr *node_region(struct node *node, void *addr, size_t length);

/* Run the control step, and take one completion if there is any. Never sleeps. */
bool node_step(struct node *node, struct fab_wc *wc);
/* Sleep until the node may have work. It fails if nothing wakes it. */
void node_sleep(struct node *node);
struct fab_event node_await_event(struct node *node, enum fab_event_type type);
/* Completions of other types are dropped, except that an unexpected message or error fails. */
struct fab_wc node_await(struct node *node, enum fab_wc_type type);

/* Send a request, and leave its outcome to the caller. */
void conn_request(struct conn *conn, struct node *node, uint32_t addr);
void conn_dial(struct conn *conn, struct node *node, uint32_t addr);
/* Accept a request, without waiting for the connection to be established. */
void conn_answer(struct conn *conn, struct node *node);
void conn_accept(struct conn *conn, struct node *node);
void conn_close(struct conn *conn);
void conn_send(struct conn *conn, const void *message, uint32_t length);
void conn_receive(struct conn *conn, void *message, uint32_t length);

/* Run body in a new process, which dies with the test. */
pid_t child_start(void (*body)(void));
void child_await_stop(pid_t child);
void child_kill(pid_t child);
/* Wait for it to finish, and require that it passed. */
void child_join(pid_t child);

unsigned int count_fds(void);
/* Lines of /proc/self/maps that hold this text. */
unsigned int count_mappings(const char *text);

#endif /* O2_TESTS_SHM_NODE_H */
