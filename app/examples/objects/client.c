/* SPDX-License-Identifier: BSD-3-Clause */
/* Stores standard input as an object of up to 1 GiB, or fetches one to standard output. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <o2_rpc.h>

int
main(int argc, char **argv)
{
	static char data[1 << 30];
	struct o2_error error = {.text = "usage: objects-client NID SERVER store|fetch 0..65535"};
	bool stores = argc == 5 && strcmp(argv[3], "store") == 0;
	char *end = NULL;
	uint64_t number = argc == 5 ? strtoull(argv[4], &end, 10) : UINT64_MAX, length = 0;
	struct o2_call call = {.op = number, .reply = &length, .reply_size = sizeof(length)};
	struct o2_rpc *rpc;

	if (number > UINT16_MAX || end == argv[4] || *end != '\0' ||
	    (!stores && strcmp(argv[3], "fetch") != 0) ||
	    o2_nid_parse(argv[2], &call.nid, &error) < 0 ||
	    o2_rpc_open(argv[1], NULL, NULL, &rpc, &error) < 0)
		errx(1, "%s", error.text);
	call.service = stores ? 1 : 2;
	call.flags = stores ? O2_CALL_SOURCE : O2_CALL_SINK;
	call.bulk.buf = data;
	call.bulk.length = stores ? fread(data, 1, sizeof(data), stdin) : sizeof(data);
	if (stores && (getchar() != EOF || ferror(stdin)))
		errx(1, "the input is unreadable, or longer than 1 GiB");
	if (o2_rpc_call_wait(o2_rpc_queue(rpc, 0), &call) < 0)
		errx(1, "%s",
		     call.outcome == O2_CALL_REPLIED ? strerror(-call.status)
		                                     : o2_strerror(call.status));
	if (!stores && (length > sizeof(data) || fwrite(data, 1, length, stdout) != length))
		errx(1, "cannot write the object");
	o2_rpc_close(rpc);
	if (fclose(stdout) != 0)
		err(1, "cannot write the object");
	return 0;
}
