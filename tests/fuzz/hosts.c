/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzzes host lists, as text and as a file. What is accepted names hosts; a refusal has a reason.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "o2_hosts.h"

static void
check_outcome(int status, struct o2_hosts *hosts, const struct o2_error *error)
{
	if (status != 0) {
		REQUIRE(status < 0 && error->code == status && error->text[0] != '\0');
		return;
	}

	uint32_t count = o2_hosts_count(hosts);

	REQUIRE(count > 0 && count <= O2_MAX_HOSTS && o2_hosts_at(hosts, count) == NULL);
	for (uint32_t i = 0; i < count; i++)
		REQUIRE(o2_nid_net(o2_hosts_at(hosts, i)->nid) != 0 &&
		        strlen(o2_hosts_at(hosts, i)->name) > 0);
	o2_hosts_free(hosts);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size), path[32];
	int file = memfd_create("hosts", 0), status;
	struct o2_hosts *hosts = NULL;
	struct o2_error error = {0};

	status = o2_hosts_parse(text, 0, &hosts, &error);
	check_outcome(status, hosts, &error);
	REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	status = o2_hosts_load(path, 0, &hosts, &error);
	check_outcome(status, hosts, &error);
	close(file);
	free(text);
	return 0;
}
