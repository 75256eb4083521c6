/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * LNet addresses, and lists of them.
 *
 * A NID names one NI: an address on a network, written "192.0.2.1@o2ib1". A network has a type and
 * a number; "o2ib" means "o2ib0". In code, a network is a 32-bit word with the type in its upper
 * half. Peers and routes may be on other types than o2ib, so the parsers know those too.
 *
 * Every call here is safe on any thread, needs no EAL, and never blocks. Every @p error may be
 * NULL; otherwise a call that fails describes the cause in it. A failure leaves other outputs
 * alone.
 */
#ifndef O2_NID_H
#define O2_NID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "o2_error.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Network type (16 bits), network number (16) and IPv4 address (32), highest first. */
typedef uint64_t o2_nid_t;

#define O2_NID_ANY UINT64_MAX           /**< The wildcard. */
#define O2_NID_LO 0x0009000000000000ULL /**< 0@lo. */
#define O2_NET_TYPE_O2IB 5              /**< The type of RDMA networks. */
#define O2_PID 12345                    /**< The LNet process id of kernels, and of every port. */
#define O2_NID_TEXT_SIZE 40             /**< Holds any NID as text. */

#define O2_MAX_PROCESS 1023U /**< The highest process number. */

/**
 * The process number in a NID, or 0 if it has none.
 *
 * Client processes that share one o2ib address each have a number, from the option "process". It
 * lies in the NID's top 10 bits, which LNet's network types leave unused, and is written as in
 * "192.0.2.1@o2ib#3". Such a node dials and cannot be dialled, and only o2pmd nodes accept it.
 */
static inline uint32_t
o2_nid_process(o2_nid_t nid)
{
	return (nid >> 48 & 63) == O2_NET_TYPE_O2IB ? (uint32_t)(nid >> 54) : 0;
}

/** An o2ib NID with its process number set to @p process, which may be 0. */
static inline o2_nid_t
o2_nid_with_process(o2_nid_t nid, uint32_t process)
{
	return nid << 10 >> 10 | (o2_nid_t)process << 54;
}

/** The network word: type and number. It leaves out a process number. */
static inline uint32_t
o2_nid_net(o2_nid_t nid)
{
	return (uint32_t)(nid >> 32) - (o2_nid_process(nid) << 22);
}

/** The IPv4 address, in host byte order. */
static inline uint32_t
o2_nid_addr(o2_nid_t nid)
{
	return (uint32_t)nid;
}

/** Join a network word and an address. */
static inline o2_nid_t
o2_nid_make(uint32_t net, uint32_t addr)
{
	return (o2_nid_t)net << 32 | addr;
}

/**
 * Parse a NID such as "192.0.2.1@o2ib", "192.0.2.1@tcp2" or "0@lo".
 *
 * @param text The NID, with nothing before or after it.
 * @param[out] nid Receives its value.
 * @param[out] error The cause of a failure.
 * @return 0, or -EINVAL.
 */
int o2_nid_parse(const char *text, o2_nid_t *nid, struct o2_error *error);

/**
 * Parse a network such as "o2ib1" into a network word.
 *
 * @return 0, or -EINVAL.
 */
int o2_net_parse(const char *text, uint32_t *net, struct o2_error *error);

/**
 * Write a NID as LNet does. Any 64 bits can be written, even with a type that has no name.
 *
 * @return @p text.
 */
char *o2_nid_format(o2_nid_t nid, char text[O2_NID_TEXT_SIZE]);

/**
 * Write a network word as LNet does, such as "o2ib1".
 *
 * @return @p text.
 */
char *o2_net_format(uint32_t net, char text[O2_NID_TEXT_SIZE]);

/** An ordered list of NIDs, kept as ranges. It never changes once parsed. */
struct o2_nid_list;

/**
 * Parse NIDs and Lustre's ranges, separated by commas or white space:
 * "192.0.2.[1-8,16-32/2]@o2ib 198.51.100.*@o2ib". A mask, as in "192.0.2.0/24@o2ib", names
 * every address of the subnet. A network's number may be a range too: "o2ib[1-3]" or "o2ib*".
 * Host names need o2_nid_list_resolve().
 *
 * @param text The list. Text with no NID gives an empty list.
 * @param[out] list The caller frees it with o2_nid_list_free().
 * @param[out] error The cause of a failure.
 * @return 0, -EINVAL or -ENOMEM.
 */
int o2_nid_list_parse(const char *text, struct o2_nid_list **list, struct o2_error *error);

/** Free a list. NULL is allowed. */
void o2_nid_list_free(struct o2_nid_list *list);

/** How many NIDs the list names. */
uint64_t o2_nid_list_count(const struct o2_nid_list *list);

/** The NID at @p index, in the order written, or O2_NID_ANY past the end. */
o2_nid_t o2_nid_list_at(const struct o2_nid_list *list, uint64_t index);

/** Whether the list names @p nid. */
bool o2_nid_list_contains(const struct o2_nid_list *list, o2_nid_t nid);

#ifdef __cplusplus
}
#endif

#endif /* O2_NID_H */
