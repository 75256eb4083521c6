/* SPDX-License-Identifier: BSD-3-Clause */
/* For --portals: posting entries, and counting their events. */
#include "entries.h"

#include <string.h>

#include "common/process.h"
#include "common/ticks.h"
#include "model/protocol.h"

#define ENTRY_COUNT 8
/* An entry unlinks itself once the largest PUT would not fit, so after 64 KiB of small ones. */
#define ENTRY_BYTES (O2_MTU + (64U << 10))

static int
post_entry(struct entries *entries, void *buffer)
{
	const struct o2_entry entry = {
		.ignore_bits = UINT64_MAX,
		.buf = buffer,
		.mem = entries->mem,
		.user = buffer,
		.length = ENTRY_BYTES,
		.max_size = O2_MTU,
		.flags = O2_ENTRY_PUT,
		.portal = PORTAL_ENTRIES,
	};

	return o2_entry_post(entries->path->worker->lnet, &entry, NULL);
}

static void
count_put(struct streams *streams, const struct o2_portal_event *event)
{
	struct stream *stream = stream_find(streams, event->match_bits >> 32, event->nid);

	if (event->status != 0)
		streams->closed.tally.n[FAILED]++;
	else if (stream != NULL &&
	         stream_note(stream, (uint32_t)event->match_bits, event->length <= O2_INLINE_MAX))
		stream_deliver(stream, event->match_bits, RTE_PTR_ADD(event->user, event->offset),
		               event->length);
}

static unsigned int
step(struct activity *activity)
{
	struct entries *entries = container_of(activity, struct entries, activity);
	struct o2_portal_event events[O2_LNET_BURST];
	unsigned int count = o2_portal_events(entries->path->worker->lnet, events, RTE_DIM(events));

	for (unsigned int i = 0; i < count; i++) {
		if (events[i].type == O2_PORTAL_PUT)
			count_put(&entries->path->streams, &events[i]);
		if (events[i].last && post_entry(entries, events[i].user) < 0)
			entries->path->streams.closed.tally.n[FAILED]++;
	}
	return count;
}

static uint64_t
tick(struct activity *activity __rte_unused, uint64_t now __rte_unused)
{
	return NEVER;
}

int
entries_post(struct entries *entries, struct data_path *path, struct o2_error *error)
{
	if (entries->mem != NULL)
		return 0;

	int ret = o2_mem_alloc(path->worker->node->port, ENTRY_COUNT * ENTRY_BYTES, 0,
	                       &entries->mem, error);

	if (ret < 0)
		return ret;
	memset(o2_mem_addr(entries->mem), 0, ENTRY_COUNT * ENTRY_BYTES);
	entries->path = path;
	entries->activity = (struct activity){.step = step, .tick = tick};
	LIST_INSERT_HEAD(&path->worker->activities, &entries->activity, entry);
	for (unsigned int i = 0; i < ENTRY_COUNT && ret == 0; i++)
		ret = post_entry(entries, RTE_PTR_ADD(o2_mem_addr(entries->mem), i * ENTRY_BYTES));
	return ret < 0 ? explain(error, ret, "cannot post an entry: %s", strerror(-ret)) : 0;
}
