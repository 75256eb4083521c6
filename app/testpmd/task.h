/* SPDX-License-Identifier: BSD-3-Clause */
/* Who gets a descriptor when it completes. */
#ifndef TESTPMD_TASK_H
#define TESTPMD_TASK_H

#include <sys/queue.h>

#include <o2_tx.h>

enum tag {
	TAG_TRANSFER, /* Its user pointer is a flow of the transfer engine. */
	TAG_TASK,     /* Its user pointer is a struct task. */
};

/* A descriptor with a callback. Its owner embeds it. */
struct task {
	struct o2_tx *tx;
	void (*done)(struct task *task);
	STAILQ_ENTRY(task) link;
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
