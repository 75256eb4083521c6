/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The block store's calls. As in Lustre, the server moves the data, when it has a buffer for it.
 *
 * The call request is the block's number, and the bulk buffer is the block. The call reply is the
 * number of bytes that moved. Both numbers are 64 bits, little-endian. Either operation can safely
 * run twice, so a client calls again after its server has restarted.
 */
#ifndef BLOCKSTORE_PROTOCOL_H
#define BLOCKSTORE_PROTOCOL_H

#define BLOCK_SERVICE 1
#define BLOCK_SIZE 65536U /* the store's last block may be shorter */

enum block_op {
	BLOCK_READ,
	BLOCK_WRITE,
};

#endif /* BLOCKSTORE_PROTOCOL_H */
