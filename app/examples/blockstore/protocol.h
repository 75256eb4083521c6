/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The block store's RPCs. As in Lustre, the server moves the data, when it has a buffer for it:
 *
 *   write:  client --PUT request-->  server        read:  client --PUT request-->    server
 *                  <--GET block----                              <--PUT reply+block--
 *                  <--PUT reply----
 *
 * A request has no payload: its portal is the operation, and its header data the block's number.
 * All of an RPC's messages have the same match bits, which the client chooses afresh for each try.
 * A reply's header data is 0 or an errno value. Both operations can safely be repeated.
 */
#ifndef BLOCKSTORE_PROTOCOL_H
#define BLOCKSTORE_PROTOCOL_H

#define BLOCK_SIZE 65536U /* the store's last block may be shorter */
#define RPC_TIMEOUT_MS 2000

enum portal {
	PORTAL_READ = 10,
	PORTAL_WRITE = 11,
	PORTAL_CLIENT = 12, /* the client's buffer for one RPC */
};

#endif /* BLOCKSTORE_PROTOCOL_H */
