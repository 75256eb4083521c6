/* SPDX-License-Identifier: BSD-3-Clause */
/* A bare shm device for tests, and processes to run one in. */
#include "node.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/shm_namespace.h"

#define PATIENCE_MS 30000

int
use_new_namespace(void **state)
{
	(void)state;
	return enter_new_shm_namespace();
}

void
node_open(struct node *node, uint32_t addr, uint32_t shared_receives)
{
	struct fab_dev_conf conf = {.addr = addr, .service = SERVICE, .windows = true};
	struct fab_cq_conf cq_conf = {.windows = 8, .shared_receives = shared_receives};

	*node = (struct node){0};
	assert_int_equal(fab_driver_find("shm", addr)->open(&conf, &node->dev, NULL), 0);
	node->ops = node->dev->ops;
	node->burst = node->dev->burst;
	assert_int_equal(node->ops->cq_create(node->dev, &cq_conf, &node->cq, NULL), 0);
}

void
node_listen(struct node *node, uint32_t addr, uint32_t shared_receives)
{
	node_open(node, addr, shared_receives);
	assert_int_equal(node->ops->listen(node->dev, NULL), 0);
}

void
node_close(struct node *node)
{
	node->ops->cq_destroy(node->cq);
	node->ops->close(node->dev);
}

struct fab_mr *
node_region(struct node *node, void *addr, size_t length)
{
	struct fab_mr *mr;

	assert_int_equal(node->ops->mr_create(node->dev, addr, length, 0, &mr, NULL), 0);
	return mr;
}

static void
control_step(struct node *node)
{
	if (!node->has_event)
		node->has_event = node->ops->next_event(node->dev, &node->event);
}

bool
node_step(struct node *node, struct fab_wc *wc)
{
	control_step(node);
	return node->burst->cq_poll(node->cq, wc, 1) == 1;
}

void
node_sleep(struct node *node)
{
	struct pollfd fds[] = {{node->cq->fd, POLLIN, 0}, {node->dev->fd, POLLIN, 0}};

	if (node->burst->cq_arm(node->cq))
		assert_true(poll(fds, node->has_event ? 1 : 2, PATIENCE_MS) > 0);
}

struct fab_event
node_await_event(struct node *node, enum fab_event_type type)
{
	struct pollfd fd = {node->dev->fd, POLLIN, 0};

	for (control_step(node); !node->has_event; control_step(node))
		assert_int_equal(poll(&fd, 1, PATIENCE_MS), 1);
	node->has_event = false;
	assert_int_equal(node->event.type, type);
	return node->event;
}

struct fab_wc
node_await(struct node *node, enum fab_wc_type type)
{
	struct fab_wc wc;

	for (;;) {
		if (!node_step(node, &wc))
			node_sleep(node);
		else if (wc.type == type)
			return wc;
		else
			assert_int_equal(wc.type, FAB_WC_SENT);
	}
}

static void
give_qp(struct conn *conn, struct node *node, struct fab_ep *ep)
{
	struct fab_qp_conf conf = {.sends = 16, .receives = RECEIVES};

	*conn = (struct conn){.node = node, .ep = ep};
	assert_int_equal(node->ops->qp_create(ep, node->cq, &conf, &conn->qp), 0);
	node->burst->qp_attach(conn->qp);
}

void
conn_request(struct conn *conn, struct node *node, uint32_t addr)
{
	struct fab_ep *ep;

	assert_int_equal(node->ops->resolve(node->dev, addr, &ep), 0);
	node_await_event(node, FAB_EV_RESOLVED);
	give_qp(conn, node, ep);
	assert_int_equal(node->ops->connect(ep, NULL, 0), 0);
}

void
conn_dial(struct conn *conn, struct node *node, uint32_t addr)
{
	conn_request(conn, node, addr);
	node_await_event(node, FAB_EV_ESTABLISHED);
}

void
conn_answer(struct conn *conn, struct node *node)
{
	give_qp(conn, node, node_await_event(node, FAB_EV_REQUEST).ep);
	assert_int_equal(node->ops->accept(conn->ep, NULL, 0), 0);
}

void
conn_accept(struct conn *conn, struct node *node)
{
	conn_answer(conn, node);
	node_await_event(node, FAB_EV_ESTABLISHED);
}

void
conn_close(struct conn *conn)
{
	struct node *node = conn->node;

	if (node->event.ep == conn->ep)
		node->has_event = false;
	node->ops->disconnect(conn->ep);
	node->burst->qp_detach(conn->qp);
	node->ops->qp_destroy(conn->qp);
	node->ops->ep_destroy(conn->ep);
	assert_true(node->burst->qp_reclaim(conn->qp));
	node->ops->qp_free(conn->qp);
}

void
conn_send(struct conn *conn, const void *message, uint32_t length)
{
	const struct fab_burst_ops *burst = conn->node->burst;
	struct fab_wc wc;
	void *room;

	while ((room = burst->send_begin(conn->qp, length)) == NULL) {
		node_sleep(conn->node);
		if (node_step(conn->node, &wc))
			assert_int_equal(wc.type, FAB_WC_SENT);
	}
	memcpy(room, message, length);
	burst->send_end(conn->qp, length);
	burst->flush(conn->qp);
}

void
conn_receive(struct conn *conn, void *message, uint32_t length)
{
	struct fab_wc wc = node_await(conn->node, FAB_WC_RECV);

	assert_int_equal(wc.length, length);
	memcpy(message, wc.buffer, length);
	conn->node->burst->recv_release(conn->qp, &wc.id, 1);
}

pid_t
child_start(void (*body)(void))
{
	fflush(NULL);

	pid_t child = fork();

	assert_true(child >= 0);
	if (child > 0)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A failed assertion must end this process, not move it on to the next test. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	closefrom(STDERR_FILENO + 1);
	body();
	_exit(0);
}

void
child_await_stop(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	assert_true(WIFSTOPPED(status));
}

void
child_kill(pid_t child)
{
	assert_int_equal(kill(child, SIGKILL), 0);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

void
child_join(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

unsigned int
count_fds(void)
{
	DIR *folder = opendir("/proc/self/fd");
	unsigned int count = 0;

	assert_non_null(folder);
	while (readdir(folder) != NULL)
		count++;
	closedir(folder);
	return count;
}

unsigned int
count_mappings(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned int count = 0;
	char line[512];

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps) != NULL)
		count += strstr(line, text) != NULL;
	fclose(maps);
	return count;
}
