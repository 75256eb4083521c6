/* SPDX-License-Identifier: BSD-3-Clause */
/* NIDs and network names, to and from text. */
#include "nid_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "common/errors.h"

struct net_type {
	const char *name;
	uint16_t code;
	bool over_ip;
};

/* Other types than o2ib appear in routes, and in the pings of multi-rail nodes. */
static const struct net_type net_types[] = {
	{"o2ib", O2_NET_TYPE_O2IB, true},
	{"tcp", 2, true},
	{"lo", 9, false},
	{"gni", 13, false},
	{"gip", 14, true},
	{"ptlf", 15, false},
	{"kfi", 16, false},
};

static const struct net_type *
type_of(uint32_t net)
{
	for (size_t i = 0; i < RTE_DIM(net_types); i++)
		if (net_types[i].code == net >> 16)
			return &net_types[i];
	return NULL;
}

struct nid_shape
nid_shape_of(uint32_t net)
{
	const struct net_type *type = type_of(net);

	if (type != NULL && type->over_ip)
		return (struct nid_shape){.fields = 4, .field_max = UINT8_MAX};
	return (struct nid_shape){.fields = 1, .field_max = UINT32_MAX};
}

bool
nid_scan_number(const char **text, uint32_t max, uint32_t *number)
{
	const char *next = *text;
	uint64_t sum = 0;

	if (!isdigit((unsigned char)*next))
		return false;
	for (; isdigit((unsigned char)*next); next++) {
		sum = sum * 10 + (*next - '0');
		if (sum > max)
			return false;
	}
	*number = (uint32_t)sum;
	*text = next;
	return true;
}

bool
nid_scan_net(const char **text, uint32_t *net)
{
	for (size_t i = 0; i < RTE_DIM(net_types); i++) {
		size_t length = strlen(net_types[i].name);
		const char *next;
		uint32_t number = 0;

		if (strncmp(*text, net_types[i].name, length) != 0)
			continue;
		next = *text + length;
		if (isdigit((unsigned char)*next) && !nid_scan_number(&next, UINT16_MAX, &number))
			return false;
		*net = (uint32_t)net_types[i].code << 16 | number;
		*text = next;
		return true;
	}
	return false;
}

bool
nid_scan(const char **text, o2_nid_t *nid)
{
	const char *at = strchr(*text, '@');
	const char *next = *text;
	const char *end;
	struct nid_shape shape;
	uint32_t net, addr = 0, process;

	if (at == NULL)
		return false;
	end = at + 1;
	if (!nid_scan_net(&end, &net))
		return false;
	shape = nid_shape_of(net);
	for (unsigned int i = 0; i < shape.fields; i++) {
		uint32_t field;

		if ((i > 0 && !nid_scan_char(&next, '.')) ||
		    !nid_scan_number(&next, shape.field_max, &field))
			return false;
		addr = addr << 8 | field;
	}
	if (next != at)
		return false;
	*nid = o2_nid_make(net, addr);
	if (net >> 16 == O2_NET_TYPE_O2IB && nid_scan_char(&end, '#')) {
		if (!nid_scan_number(&end, O2_MAX_PROCESS, &process) || process == 0)
			return false;
		*nid = o2_nid_with_process(*nid, process);
	}
	*text = end;
	return true;
}

int
o2_net_parse(const char *text, uint32_t *net, struct o2_error *error)
{
	const char *next = text;
	uint32_t parsed;

	if (!nid_scan_net(&next, &parsed) || *next != '\0')
		return error_set(
			error, -EINVAL,
			"\"%.64s\" is not a network such as o2ib or o2ib1 (up to o2ib65535)", text);
	*net = parsed;
	return 0;
}

static const char *
nid_fault(const char *text)
{
	const char *at = strchr(text, '@');
	uint32_t net;

	if (at == NULL)
		return "it lacks \"@\" and a network";
	if (strchr(at, '#') != NULL)
		return "a process number is 1 to 1023, and follows an o2ib NID";
	if (o2_net_parse(at + 1, &net, NULL) != 0)
		return "the network is unknown";
	if (nid_shape_of(net).fields == 1)
		return "an address on that network is one number";
	return "the address must be IPv4, four numbers from 0 to 255";
}

int
o2_nid_parse(const char *text, o2_nid_t *nid, struct o2_error *error)
{
	const char *next = text;
	o2_nid_t parsed;

	if (!nid_scan(&next, &parsed) || *next != '\0')
		return error_set(error, -EINVAL,
		                 "\"%.64s\" is not a NID such as 192.0.2.1@o2ib: %s", text,
		                 nid_fault(text));
	*nid = parsed;
	return 0;
}

char *
o2_nid_format(o2_nid_t nid, char text[O2_NID_TEXT_SIZE])
{
	uint32_t net = o2_nid_net(nid), addr = o2_nid_addr(nid);
	const struct net_type *type = type_of(net);

	/* "%.0u" prints nothing for network number 0. */
	if (nid == O2_NID_ANY)
		snprintf(text, O2_NID_TEXT_SIZE, "<?>");
	else if (type == NULL)
		snprintf(text, O2_NID_TEXT_SIZE, "%x@<%u:%u>", addr, net >> 16, net & 0xffff);
	else if (!type->over_ip)
		snprintf(text, O2_NID_TEXT_SIZE, "%u@%s%.0u", addr, type->name, net & 0xffff);
	else
		snprintf(text, O2_NID_TEXT_SIZE, "%u.%u.%u.%u@%s%.0u%s%.0u", addr >> 24,
		         addr >> 16 & 0xff, addr >> 8 & 0xff, addr & 0xff, type->name, net & 0xffff,
		         o2_nid_process(nid) != 0 ? "#" : "", o2_nid_process(nid));
	return text;
}

char *
o2_net_format(uint32_t net, char text[O2_NID_TEXT_SIZE])
{
	const struct net_type *type = type_of(net);

	if (type == NULL)
		snprintf(text, O2_NID_TEXT_SIZE, "<%u:%u>", net >> 16, net & 0xffff);
	else
		snprintf(text, O2_NID_TEXT_SIZE, "%s%.0u", type->name, net & 0xffff);
	return text;
}
