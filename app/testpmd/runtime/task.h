/* SPDX-License-Identifier: BSD-3-Clause */
/* Who gets a descriptor back when it completes. */
#ifndef TESTPMD_TASK_H
#define TESTPMD_TASK_H

#include <sys/queue.h>

#include <o2_tx.h>

/* A descriptor's tag says what its user pointer is. */
enum tag {
	TAG_SENDER, /* A struct sender. */
	TAG_TASK,   /* A struct task. */
};

/* The owner of many descriptors, which takes their completions in bursts. */
struct sender {
	/* Take the leading completions that are this sender's, at least one. Returns how many. */
	unsigned int (*done)(struct sender *sender, struct o2_tx *const *txs, unsigned int count);
};

/* One descriptor with a callback. Its owner embeds it. */
struct task {
	struct o2_tx *tx;
	void (*done)(struct task *task);
	struct o2_queue
		*queue; /* The port queue to send on, or NULL to let the node choose a path. */
	STAILQ_ENTRY(task) entry;
};

/* Give the task a descriptor. Returns 0 or -ENOBUFS. */
static inline int
task_init(struct task *task, struct o2_port *port, void (*done)(struct task *task))
{
	int ret = o2_tx_alloc(port, &task->tx, 1);

	if (ret < 0)
		return ret;
	task->tx->tag = TAG_TASK;
	task->tx->user = task;
	task->done = done;
	return 0;
}

#endif /* TESTPMD_TASK_H */
