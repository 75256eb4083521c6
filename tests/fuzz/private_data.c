/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes the connection manager's private data: a live port gets it in a reject, accept and dial.
 */
#include "fuzz.h"
#include "rig.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct o2ib_reject reject;
	struct rig rig;

	if (size > FAB_PRIVATE_MAX)
		return 0;
	/* The port reads a copy with room to spare, which would hide an overrun. */
	o2ib_decode_reject(data, size, &reject);

	rig_open(&rig, 0);
	for (int accepts = 0; accepts <= 1; accepts++) {
		raw_set_answer(&rig.peer, accepts, data, size);
		rig_send(&rig, O2_PUT, 0, 8);
		rig_run(&rig, SECOND);
	}
	raw_dial(&rig.peer, RAW_CONNS - 1, data, size);
	rig_run(&rig, SECOND);
	rig_close(&rig);
	return 0;
}
