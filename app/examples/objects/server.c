/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps objects in memory. Service 1 stores one, service 2 fetches it, and op is its number. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>

#include <o2_rpc.h>

static struct o2_bulk objects[UINT16_MAX + 1];

/* The library calls this when a transfer has ended. arg is the buffer of a new object. */
static void
moved(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status, void *arg)
{
	struct o2_bulk *object = &objects[request->op];

	if (arg != NULL && status == 0 && object->buf != NULL)
		status = -EEXIST;
	if (arg != NULL && status == 0)
		*object = (struct o2_bulk){.buf = arg, .length = request->bulk_length};
	else
		free(arg);
	o2_rpc_reply(rq, request, status, &object->length, sizeof(object->length));
}

static void
store(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg __attribute__((unused)))
{
	struct o2_bulk fresh = {.buf = malloc(request->bulk_length ?: 1),
	                        .length = request->bulk_length};

	if (fresh.buf == NULL || o2_rpc_bulk_read(rq, request, 0, &fresh, moved, fresh.buf) < 0)
		moved(rq, request, -ENOMEM, fresh.buf);
}

static void
fetch(struct o2_rpc_queue *rq, struct o2_rpc_request *request, void *arg __attribute__((unused)))
{
	if (objects[request->op].buf == NULL)
		o2_rpc_reply(rq, request, -ENOENT, NULL, 0);
	else if (o2_rpc_bulk_write(rq, request, 0, &objects[request->op], moved, NULL) < 0)
		o2_rpc_reply(rq, request, -ENOMEM, NULL, 0);
}

int
main(int argc, char **argv)
{
	struct o2_error error = {.text = "usage: objects-server NID"};
	struct o2_rpc *rpc;

	if (argc != 2 || o2_rpc_open(argv[1], NULL, NULL, &rpc, &error) < 0 ||
	    o2_rpc_serve(rpc, 1, &(struct o2_rpc_service){.handler = store}, &error) < 0 ||
	    o2_rpc_serve(rpc, 2, &(struct o2_rpc_service){.handler = fetch}, &error) < 0 ||
	    o2_rpc_run(rpc, &error) < 0)
		errx(1, "%s", error.text);
	return 0;
}
