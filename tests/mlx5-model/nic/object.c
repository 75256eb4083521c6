/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of the card's objects, with their use counts and asynchronous events. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* Low QP numbers and key 0x100 have special meanings. */
#define FIRST_ID 0x40

static struct object **table;
static uint32_t capacity;
static uint32_t next_id = FIRST_ID;
/* A card may reuse a QP's number at once, which is the hardest case for a driver. */
static uint32_t freed_qp_id;

static void
grow_table(void)
{
	uint32_t larger = 2 * next_id;
	struct object **copy = must_alloc(larger * sizeof(*copy));

	if (table != NULL)
		memcpy(copy, table, capacity * sizeof(*copy));
	free(table);
	table = copy;
	capacity = larger;
}

void *
object_create(struct context *context, enum object_kind kind, struct object *pd, size_t size)
{
	uint32_t id = next_id;
	struct object *object;

	if (next_id == MAX_OBJECTS)
		return NULL;
	if (next_id >= capacity)
		grow_table();
	if (kind == OBJECT_QP && freed_qp_id != 0) {
		id = freed_qp_id;
		freed_qp_id = 0;
	} else {
		next_id++;
	}
	object = must_alloc(size);
	*object = (struct object){.kind = kind, .id = id, .context = context, .pd = pd};
	if (pd != NULL)
		pd->users++;
	table[object->id] = object;
	return object;
}

void *
object_find(const struct context *context, enum object_kind kind, uint32_t id)
{
	struct object *object = id < capacity ? table[id] : NULL;

	if (object == NULL || object->kind != kind)
		return NULL;
	return context == NULL || object->context == context ? object : NULL;
}

void *
object_next(const struct context *context, enum object_kind kind, uint32_t *id)
{
	void *object = NULL;

	while (object == NULL && ++*id < next_id)
		object = object_find(context, kind, *id);
	return object;
}

void
object_raise(struct object *object, enum ibv_event_type event)
{
	const struct ib_uverbs_async_event_desc desc = {object->user_handle, event, 0};

	object->async_events++;
	event_pipe_post(object->context->async_events, &desc, sizeof(desc));
}

int
object_destroy(struct object *object)
{
	int events_read = object->async_events;

	if (object->users > 0)
		return -EBUSY;
	if (events_read > 0)
		events_read -= event_pipe_recall(object->context->async_events, object->user_handle,
		                                 sizeof(struct ib_uverbs_async_event_desc));
	if (object->kind == OBJECT_QP) {
		qp_release((struct qp *)object);
		freed_qp_id = object->id;
	} else if (object->kind == OBJECT_CQ) {
		cq_release((struct cq *)object);
	} else if (object->kind == OBJECT_MKEY) {
		mkey_release(object);
	}
	if (object->pd != NULL)
		object->pd->users--;
	table[object->id] = NULL;
	free(object);
	return events_read;
}
