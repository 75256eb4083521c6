/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stands in for the system's resolver, so that no test asks a name server. Link with
 * --wrap=getaddrinfo and --wrap=freeaddrinfo. For N from 1 to 254, cnN is 192.0.2.N and cnN-ib is
 * 198.51.100.N; a name must have two digits or more. "twice" has two addresses.
 */
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **answers);
void __wrap_freeaddrinfo(struct addrinfo *answers);

struct answers {
	struct addrinfo infos[2];
	struct sockaddr_in addresses[2];
};

static uint32_t
address_of(const char *name)
{
	char *end;
	unsigned long number;

	if (strncmp(name, "cn", 2) != 0 || strspn(name + 2, "0123456789") < 2)
		return 0;
	number = strtoul(name + 2, &end, 10);
	if (number < 1 || number > 254)
		return 0;
	return *end == '\0'              ? 0xc0000200 + number
	       : strcmp(end, "-ib") == 0 ? 0xc6336400 + number
	                                 : 0;
}

int
__wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                   struct addrinfo **answers)
{
	int twice = strcmp(name, "twice") == 0;
	uint32_t addr = address_of(twice ? "cn01" : name);
	struct answers *both;

	(void)service;
	(void)hints;
	if (addr == 0)
		return EAI_NONAME;
	both = calloc(1, sizeof(*both));
	if (both == NULL)
		return EAI_MEMORY;
	/* /etc/hosts may list one address on two lines, so every answer has two entries. */
	for (int i = 0; i < 2; i++) {
		both->addresses[i].sin_addr.s_addr = htonl(addr + i * twice);
		both->infos[i].ai_addr = (struct sockaddr *)&both->addresses[i];
	}
	both->infos[0].ai_next = &both->infos[1];
	*answers = both->infos;
	return 0;
}

void
__wrap_freeaddrinfo(struct addrinfo *answers)
{
	free(answers);
}
