/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of flags, and the parsers for those that only this program has. */
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include <o2_tx.h>

/* "4096", "4k", "4K", "4KiB". Returns what follows, or NULL. */
static const char *
scan_bytes(const char *text, double most, uint64_t *size)
{
	double number;
	const char *end = scan_number(text + strspn(text, " "), 1024, &number);

	if (end == NULL || number > most || number != floor(number))
		return NULL;
	*size = (uint64_t)number;
	if (strncasecmp(end, "iB", 2) == 0)
		return end + 2;
	return end + (tolower((unsigned char)*end) == 'b');
}

static const char *
scan_size(const char *text, uint32_t most, uint32_t *size)
{
	uint64_t bytes = 0;
	const char *end = scan_bytes(text, most, &bytes);

	*size = (uint32_t)bytes;
	return end;
}

static int
parse_working_set(const struct flag *flag __rte_unused, const char *text, void *value,
                  struct o2_error *error)
{
	uint64_t bytes;
	const char *end = scan_bytes(text, MAX_WORKING_SET, &bytes);

	if (end == NULL || *end != '\0')
		return explain(error, -EINVAL, "'%s' is not a size from 0 to 64g", text);
	*(uint64_t *)value = bytes;
	return 0;
}

static int
parse_sizes(const struct flag *flag __rte_unused, const char *text, void *value,
            struct o2_error *error)
{
	struct sizes sizes = {0};

	for (const char *next = text;; next++) {
		uint32_t size = 0, last;

		next = scan_size(next, MAX_BULK, &size);
		last = size;
		if (next != NULL && *next == '-')
			next = scan_size(next + 1, MAX_BULK, &last);
		if (next == NULL || last < size || (*next != ',' && *next != '\0'))
			return explain(error, -EINVAL,
			               "'%s' is not a list of sizes from 0 to 1m (1g for bulk "
			               "calls), such as 8,4k,1m",
			               text);
		for (; size <= last; size = RTE_MAX(2 * size, 1U)) {
			if (sizes.count == MAX_SIZES)
				return explain(error, -EINVAL, "more than %d sizes", MAX_SIZES);
			sizes.at[sizes.count++] = size;
		}
		if (*next == '\0')
			break;
	}
	*(struct sizes *)value = sizes;
	container_of(value, struct options, sizes)->mix.count = 0; /* The later of the two wins. */
	return 0;
}

static int
parse_mix(const struct flag *flag __rte_unused, const char *text, void *value,
          struct o2_error *error)
{
	struct mix mix = {0};

	for (const char *next = text; mix.count < MAX_MIX; next++) {
		double weight = 1;

		next = scan_size(next, O2_MTU, &mix.sizes[mix.count]);
		if (next != NULL && *next == ':')
			next = scan_number(next + 1, 0, &weight);
		if (next == NULL || weight < 1 || weight > MAX_WEIGHT || weight != floor(weight))
			break;
		mix.weights[mix.count++] = (uint32_t)weight;
		if (*next == '\0') {
			*(struct mix *)value = mix;
			return 0;
		}
		if (*next != ',')
			break;
	}
	return explain(error, -EINVAL,
	               "'%s' is not a list of up to %d sizes and whole weights, such as 8:90,1m:10",
	               text, MAX_MIX);
}

/* clang-format off */
#define HEADING(text) {.help = (text)}
#define FLAG(flag, value, parser, member, ...) \
	{.name = (flag), .argument = (value), .parse = (parser), \
	 .offset = offsetof(struct options, member), .help = __VA_ARGS__}
#define RUN(...) FLAG(__VA_ARGS__, .groups = PER_RUN)
#define RANGE(flag, value, parser, member, low, high, text) \
	RUN(flag, value, parser, member, text, .least = (low), .most = (high))

const struct flag option_flags[] = {
	HEADING("This node"),
	NODE_FLAGS,
	FLAG("ports", "N", parse_whole, ports,
	     "Serve as this many separate nodes, at the NID and the addresses that follow it.",
	     .least = 1, .most = 1024),
	FLAG("throttle", "RATE", parse_real, throttle,
	     "Never send more messages a second than this, whoever leads the run.",
	     .least = MIN_RATE, .most = MAX_RATE),

	HEADING("Traffic"),
	RUN("peer", "NID[,NID...]", parse_nids, peers,
	    "Send to these; ranges such as 192.0.2.[1-8]@o2ib work. Without it, serve until "
	    "--duration ends or a signal comes."),
	RUN("op", OP_NAMES, parse_choice, op,
	    "put by default; put-ack asks for ACKs. call has a request and a reply of --size; "
	    "call-read and call-write move --size of bulk from and to the peer. "
	    "Kernel nodes answer ping, churn and the lnet_selftest RPCs, lst-*. churn "
	    "times one connection after another; in dial-race both ends dial at once."),
	RUN("size", "SIZE[,SIZE...]", parse_sizes, sizes,
	    "Payload sizes up to 1m, with one result each: 8,4k,1m, or 8-1m for every doubling. "
	    "Bulk calls take up to 1g. 8 by default; 4k for bulk calls, lst-read and lst-write."),
	RUN("mix", "SIZE:WEIGHT,...", parse_mix, mix,
	    "Several sizes in one result, such as 8:90,4k:9,1m:1."),
	RANGE("count", "N", parse_whole, count, 1, 1e18,
	      "Messages per size from each sender, shared among its peers."),
	RANGE("duration", "SECONDS", parse_real, duration, 0, MAX_SECONDS,
	      "Time per size. With no --count, " RTE_STR(DEFAULT_SECONDS) " by default. 0: no limit."),
	RANGE("warmup", "SECONDS", parse_real, warmup, 0, MAX_SECONDS,
	      "Traffic before each size that the result leaves out."),
	RUN("latency", NULL, parse_switch, latency,
	    "One message in flight; report half the round trip, or the whole of a call or a "
	    "bulk RPC."),
	RUN("verify", NULL, parse_switch, verify,
	    "Check every byte. Without it, payloads above 4 KiB have only their ends checked. Lost, "
	    "repeated and reordered messages are always caught."),
	RANGE("rate", "RATE", parse_real, rate, 0, MAX_RATE,
	      "Offer this many messages a second from each sender, such as 50k, and time each from "
	      "when it was due. 0: as many as will go."),
	RUN("pattern", PATTERN_NAMES, parse_choice, pattern,
	    "Who sends to whom, among this node and its peers, which need only serve. pairs runs "
	    "disjoint pairs in each direction in turn. rails tests each pair of this node's NIDs and "
	    "its peers'. one-way by default; pairs in a cluster."),
	RANGE("burst", "N", parse_whole, burst, 1, MAX_BURST,
	      "Messages submitted together: 128, or as many as hold 32 KiB."),
	RANGE("window", "N", parse_whole, window, 0, MAX_WINDOW,
	      "Messages in flight to each peer. 0, the default, suits the size."),
	RUN("submit", SUBMIT_NAMES, parse_choice, submit,
	    "in-place, the default, builds small PUTs in the send buffer when they can go at once. "
	    "direct gives each a descriptor and a buffer, as --window does. ring passes descriptors "
	    "through the multi-producer ring."),
	RUN("working-set", "SIZE", parse_working_set, working_set,
	    "Rotate the buffers at both ends through this much memory, such as 1g, so that the data is "
	    "not in the caches. EAL must have that memory: see its -m."),
	RUN("portals", NULL, parse_switch, portals,
	    "The peer receives the PUTs in posted portal entries, and counts their events."),
	RUN("interleave", NULL, parse_switch, interleave,
	    "Send successive messages of a burst to successive peers, not a burst to each in turn."),
	RANGE("wait", "SECONDS", parse_real, wait, 0, MAX_SECONDS,
	      "How long a peer may take to appear: " RTE_STR(DEFAULT_WAIT) "; in a cluster, "
	      RTE_STR(DEFAULT_CLUSTER_WAIT) "."),

	HEADING("Clusters, under mpirun or srun"),
	FLAG("hosts", "LIST|FILE", parse_text, hosts,
	     "Each rank's NID or host name, in order, as Open MPI, MPICH or Slurm lists them. A name "
	     "is on the network of --nid or --config, or else on o2ib. Rank 0 leads and reports. With "
	     "--peer, all ranks send there."),
	FLAG("rank", "N", parse_whole, rank, "This process's rank, if no launcher sets it.",
	     .most = MAX_NODES - 1),

	HEADING("Results"),
	RANGE("min-rate", "RATE", parse_real, min_rate, 0, MAX_RATE,
	      "Fail if fewer messages a second are delivered."),
	RANGE("min-gbps", "GBITS", parse_real, min_gbps, 0, 1e6,
	      "Fail if fewer gigabits of payload a second are delivered."),
	RANGE("max-p99", "MICROSECONDS", parse_real, max_p99, 0, 1e12,
	      "Fail if the 99th percentile of latency is higher."),
	FLAG("compare", "FILE", parse_text, compare,
	     "Fail if a rate or a latency is worse than in this saved output of --json, and name it."),
	RANGE("tolerance", "PERCENT", parse_real, tolerance, 0, 1e6,
	      "How much worse --compare allows: " RTE_STR(DEFAULT_TOLERANCE) "."),
	RANGE("interval", "SECONDS", parse_real, interval, 0, MAX_SECONDS,
	      "Print a row this often during a run. By default " RTE_STR(DEFAULT_INTERVAL) " in a "
	      "sender's table, and otherwise 0, for none."),
	FLAG("load", "FILE", parse_text, load,
	     "Send nothing: show this saved output of --json, for --report, --compare and the gates."),
	FLAG("report", "FILE.html", parse_text, report, "Write the results as one page, with charts."),
	FLAG("pcap", "FILE", parse_port_option, node.conf,
	     "Record messages and handshakes, for tshark."),

	HEADING("Other"),
	FLAG("interactive", NULL, parse_switch, interactive, "Also -i. Take commands at a prompt.",
	     .letter = 'i'),
	FLAG("cmdline-file", "FILE", parse_text, commands,
	     "Take commands from a file; then exit, unless -i is given."),
	OUTPUT_FLAGS,
};
/* clang-format on */

const unsigned int option_flag_count = RTE_DIM(option_flags);

int
options_set(struct options *options, const char *name, const char *text, struct o2_error *error)
{
	for (const struct flag *flag = option_flags; flag < option_flags + option_flag_count;
	     flag++) {
		if (flag->groups != PER_RUN || strcmp(flag->name, name) != 0)
			continue;
		if (strcmp(name, "count") != 0 || strcmp(text, "0") != 0)
			return flag_apply(flag, text, options, error);
		options->count = UNLIMITED;
		return 0;
	}
	return explain(error, -ENOENT, "'%s' cannot be set here", name);
}
