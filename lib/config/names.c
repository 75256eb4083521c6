/* SPDX-License-Identifier: BSD-3-Clause */
/* Host names, alone or in Slurm's ranges such as cn[01-04], where an address could stand. */
#include "names.h"

#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "common/errors.h"
#include "common/log.h"
#include "o2_hosts.h"
#include "text.h"
#include "wire/nid_text.h"

#define NAME_SIZE 256
/* The line of /etc/hosts with which Debian names a host that has no fixed address. */
#define DEBIAN_OWN_ADDRESS 0x7f000101U

/* A pattern being spelt out. */
struct speller {
	const char *pattern;
	names_fn *visit; /* NULL in the first pass, which checks and counts */
	void *arg;
	struct o2_error *error;
	uint32_t count;
	char name[NAME_SIZE];
};

bool
names_is_name(const char *text)
{
	for (; *text != '\0' && *text != '@'; text++)
		if (isalpha((unsigned char)*text))
			return true;
	return false;
}

static int
not_a_name(const struct speller *speller)
{
	return error_set(speller->error, -EINVAL,
	                 "\"%.64s\" is not a host name, or a range of them such as cn[01-04,07]",
	                 speller->pattern);
}

static int
finish_name(struct speller *speller, size_t length)
{
	speller->name[length] = '\0';
	if (speller->visit != NULL)
		return speller->visit(speller->name, speller->arg, speller->error);
	if (++speller->count > O2_MAX_HOSTS)
		return error_set(speller->error, -ERANGE, "\"%.64s\" names more than %d hosts",
		                 speller->pattern, O2_MAX_HOSTS);
	return 0;
}

/*
 * Adds each spelling of rest to the first length characters of the name. Each pair of brackets
 * is one level of recursion, and adds a character, so NAME_SIZE bounds the depth.
 */
static int
spell(struct speller *speller, const char *rest, size_t length) /* NOLINT(misc-no-recursion) */
{
	const char *end;
	int rc = 0;

	for (; isalnum((unsigned char)*rest) || (*rest != '\0' && strchr(".-_", *rest) != NULL);) {
		if (length + 1 >= NAME_SIZE)
			return not_a_name(speller);
		speller->name[length++] = *rest++;
	}
	if (*rest == '\0')
		return finish_name(speller, length);
	if (!nid_scan_char(&rest, '[') || (end = strchr(rest, ']')) == NULL)
		return not_a_name(speller);
	do {
		const char *digits = rest;
		uint32_t first, last;

		if (!nid_scan_number(&rest, INT32_MAX, &first))
			return not_a_name(speller);

		int width = (int)(rest - digits); /* "01" asks for two digits */

		last = first;
		if (nid_scan_char(&rest, '-') &&
		    (!nid_scan_number(&rest, INT32_MAX, &last) || last < first))
			return not_a_name(speller);
		for (uint32_t number = first; rc == 0 && number <= last; number++) {
			size_t longer =
				length + snprintf(speller->name + length, NAME_SIZE - length,
			                          "%0*u", width, number);

			rc = longer < NAME_SIZE ? spell(speller, end + 1, longer)
			                        : not_a_name(speller);
		}
	} while (rc == 0 && nid_scan_char(&rest, ','));
	return rc != 0 || rest == end ? rc : not_a_name(speller);
}

int
names_each(const char *pattern, names_fn *visit, void *arg, struct o2_error *error)
{
	struct speller speller = {.pattern = pattern, .arg = arg, .error = error};
	int rc = spell(&speller, pattern, 0);

	speller.visit = visit;
	return rc != 0 ? rc : spell(&speller, pattern, 0);
}

static uint32_t
address_of(const struct addrinfo *answer)
{
	const struct sockaddr_in *address = (const void *)answer->ai_addr;

	return ntohl(address->sin_addr.s_addr);
}

int
names_address(const char *name, uint32_t *addr, struct o2_error *error)
{
	const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
	struct addrinfo *answers;
	int rc = getaddrinfo(name, NULL, &hints, &answers);

	if (rc != 0)
		return error_set(error, -EINVAL, "cannot find an IPv4 address for the host %s: %s",
		                 name, gai_strerror(rc));
	*addr = address_of(answers);
	for (const struct addrinfo *other = answers; other != NULL; other = other->ai_next)
		if (address_of(other) != *addr)
			rc = error_set(
				error, -EINVAL,
				"the host %s has several IPv4 addresses; give the address, or a "
				"name, of its RDMA interface alone",
				name);
	freeaddrinfo(answers);
	if (rc == 0 && *addr == DEBIAN_OWN_ADDRESS)
		O2_LOG(config, WARNING,
		       "%s resolves to 127.0.1.1, which no other host can reach; see /etc/hosts",
		       name);
	return rc;
}

struct nid_writer {
	FILE *out;
	const char *net;
	bool started;
};

static int
write_nid(const char *name, void *arg, struct o2_error *error)
{
	struct nid_writer *writer = arg;
	uint32_t addr;
	int rc = names_address(name, &addr, error);

	if (rc == 0)
		fprintf(writer->out, "%s%u.%u.%u.%u@%s", writer->started ? "," : "", addr >> 24,
		        addr >> 16 & 0xff, addr >> 8 & 0xff, addr & 0xff, writer->net);
	writer->started = true;
	return rc;
}

/* Whether word is NAME@NET, on a network whose addresses are IPv4. */
static bool
is_named_nid(const char *word)
{
	const char *at = strchr(word, '@');
	uint32_t net;

	return at != NULL && names_is_name(word) && o2_net_parse(at + 1, &net, NULL) == 0 &&
	       nid_shape_of(net).fields > 1;
}

int
names_expand(const char *text, FILE *out, struct o2_error *error)
{
	char *copy = strdup(text), *rest = copy, *word;
	struct nid_writer writer = {.out = out};
	int rc = copy != NULL ? 0 : error_set(error, -ENOMEM, "out of memory");

	while (rc == 0 && (word = text_next_word(&rest, TEXT_LIST_SEPARATORS)) != NULL) {
		if (is_named_nid(word)) {
			const char *pattern = strsep(&word, "@");

			writer.net = word;
			rc = names_each(pattern, write_nid, &writer, error);
		} else {
			/* The parser of NID lists judges everything else. */
			fprintf(out, "%s%s", writer.started ? "," : "", word);
			writer.started = true;
		}
	}
	free(copy);
	return rc;
}

int
o2_nid_list_resolve(const char *text, struct o2_nid_list **list, struct o2_error *error)
{
	char *addresses;
	int rc = text_expand(names_expand, text, &addresses, error);

	if (rc != 0)
		return rc;
	rc = o2_nid_list_parse(addresses, list, error);
	free(addresses);
	return rc;
}
