/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands, from a file and at a prompt, on DPDK's cmdline library. */
#include "prompt.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmdline.h>
#include <cmdline_parse_string.h>
#include <cmdline_socket.h>

#include "common/text.h"
#include "lines.h"
#include "options.h"
#include "show.h"

#define MAX_WORDS 3
#define MAX_DEPTH 8
#define CTRL_C 3
#define PROMPT "o2-testpmd> "

struct prompt {
	struct view view;
	struct options *options;
	struct cmdline *cmdline;
	bool quit;
	bool bad_usage;     /* A command in a file was wrong. */
	unsigned int depth; /* How many files are being read, one loaded by another. */
	bool started;       /* The runner thread has to be joined. */
	pthread_t runner;
	char unmatched[128]; /* The start of the line being parsed, until a command takes it. */
};

/* What the parser fills in. A command's last word may be REST, the remainder of the line. */
struct words {
	cmdline_fixed_string_t at[MAX_WORDS];
	cmdline_multi_string_t rest;
};

#define REST TOKEN_STRING_MULTI
#define OPTION_NAME "<option>" /* Stands for the names in the table of options. */

typedef int command_fn(struct prompt *prompt, const struct words *words, struct o2_error *error);

struct command {
	const char *words[MAX_WORDS]; /* Alternatives are joined by '#'. */
	const char *help;
	command_fn *run;
	void (*simple)(struct view *view); /* In place of run. */
};

/* A command as the parser wants it. */
struct binding {
	struct prompt *prompt;
	const struct command *command;
	cmdline_parse_token_string_t tokens[MAX_WORDS];
	struct cmdline_token_ops first_word_ops;
};

static void *
run_traffic(void *arg)
{
	struct prompt *prompt = arg;

	leader_run(prompt->view.leader);
	prompt->view.running = false;
	return NULL;
}

static void
await_run(struct prompt *prompt)
{
	if (prompt->started)
		pthread_join(prompt->runner, NULL);
	prompt->started = false;
}

static void
stop_run(struct view *view)
{
	struct prompt *prompt = container_of(view, struct prompt, view);

	prompt->view.leader->stop = true;
	await_run(prompt);
}

static int
start_run(struct prompt *prompt, const struct words *words __rte_unused, struct o2_error *error)
{
	if (prompt->view.running)
		return explain(error, -EBUSY, "a run is under way: stop it first");
	if (prompt->options->peers.count == 0)
		return explain(error, -EINVAL, "there is nobody to send to: set peer NID");
	if (plan_check(prompt->options, error) < 0)
		return -EINVAL;
	await_run(prompt);
	prompt->view.leader->stop = false;
	prompt->started = true;
	prompt->view.running = true;
	prompt->runner = spawn("o2-run", run_traffic, prompt);
	return 0;
}

/* The terminal is raw, so Ctrl-C arrives as a key. Other keys are dropped meanwhile. */
static bool
pause_was_broken(const struct prompt *prompt, int timeout_ms)
{
	struct pollfd keys = {.fd = STDIN_FILENO, .events = POLLIN};
	char key;

	if (poll(&keys, prompt->options->interactive && isatty(STDIN_FILENO), timeout_ms) == 1)
		return read(STDIN_FILENO, &key, 1) != 1 || key == CTRL_C;
	return interrupted();
}

static void
wait_for_run(struct view *view)
{
	struct prompt *prompt = container_of(view, struct prompt, view);

	while (prompt->view.running && !pause_was_broken(prompt, 10))
		continue;
	stop_run(&prompt->view);
}

static int
sleep_for(struct prompt *prompt, const struct words *words, struct o2_error *error)
{
	static const struct flag range = {.argument = "SECONDS", .most = MAX_SECONDS};
	double seconds;

	if (parse_real(&range, words->rest, &seconds, error) < 0)
		return -EINVAL;
	for (uint64_t end = ticks_after(seconds); ticks_now() < end;)
		if (pause_was_broken(prompt, 10))
			break;
	return 0;
}

static int
set_option(struct prompt *prompt, const struct words *words, struct o2_error *error)
{
	if (prompt->view.running)
		return explain(error, -EBUSY, "a run is under way: stop it first");
	return options_set(prompt->options, words->at[1], words->rest, error);
}

static int
change_connections(struct prompt *prompt, const struct words *words, struct o2_error *error)
{
	bool connect = strcmp(words->at[0], "connect") == 0;
	struct nids nids = {0};
	int ret = parse_nids(NULL, words->rest, &nids, error);

	for (uint32_t i = 0; ret == 0 && i < nids.count; i++) {
		ret = (connect ? o2_peer_connect : o2_peer_disconnect)(prompt->view.node->port,
		                                                       nids.at[i]);
		if (ret < 0)
			explain(error, ret, "%s: %s", text_nid(nids.at[i]).s, o2_strerror(ret));
	}
	free(nids.at);
	return ret;
}

static void print_hint(const char *line);

static void
run_line(struct prompt *prompt, const char *path, unsigned int number, const char *line)
{
	char command[STR_MULTI_TOKEN_SIZE];
	bool fits = (size_t)snprintf(command, sizeof(command), "%s\n", line) < sizeof(command);

	if (!fits || cmdline_parse(prompt->cmdline, command) < 0) {
		say("%s:%u: not a command: %.80s", path, number, line);
		print_hint(line);
		prompt->bad_usage = true;
	} else if (prompt->bad_usage) {
		say("%s:%u: stopped here", path, number);
	}
}

static int
run_file(struct prompt *prompt, const char *path, struct o2_error *error)
{
	if (prompt->depth == MAX_DEPTH)
		return explain(error, -ELOOP, "files load each other more than %d deep", MAX_DEPTH);

	char *text = lines_read(path, error), *rest = text, *line;

	if (text == NULL)
		return -EINVAL;
	prompt->depth++;
	for (unsigned int number = 1; (line = lines_next(&rest)) != NULL; number++) {
		if (prompt->quit || prompt->bad_usage || interrupted())
			break;
		if (line[0] != '\0')
			run_line(prompt, path, number, line);
	}
	prompt->depth--;
	free(text);
	return 0;
}

static int
load_file(struct prompt *prompt, const struct words *words, struct o2_error *error)
{
	return run_file(prompt, words->rest, error);
}

static void
quit(struct view *view)
{
	struct prompt *prompt = container_of(view, struct prompt, view);

	prompt->quit = true;
	cmdline_quit(prompt->cmdline);
}

static void show_help(struct view *view);

/* clang-format off */
static const struct command commands[] = {
	{{"start"}, "start: send, until the count or the duration is reached, or until stop",
	 start_run, NULL},
	{{"stop"}, "stop: end the run, and report", NULL, stop_run},
	{{"wait"}, "wait: wait for the run to end", NULL, wait_for_run},
	{{"set", OPTION_NAME, REST}, "set OPTION VALUE: as --OPTION; a flag takes on or off",
	 set_option, NULL},
	{{"show", "port", "stats"}, "show port stats: messages sent and served", NULL, show_stats},
	{{"show", "port", "xstats"}, "show port xstats: the port's counters", NULL, show_xstats},
	{{"show", "port", "info"}, "show port info: driver, device and link", NULL, show_port},
	{{"show", "peers"}, "show peers: their state, and why", NULL, show_peers},
	{{"show", "config"}, "show config: the port's options", NULL, show_config},
	{{"clear"}, "clear: count stats and xstats from zero", NULL, clear_stats},
	{{"clear", "port", "stats#xstats"}, "clear port stats|xstats: the same", NULL, clear_stats},
	{{"connect#disconnect", REST}, "connect|disconnect NID[,NID...]: dial now, or close",
	 change_connections, NULL},
	{{"sleep", REST}, "sleep SECONDS: pause, while traffic goes on", sleep_for, NULL},
	{{"load", REST}, "load FILE: run the commands in a file", load_file, NULL},
	{{"help"}, "help: list the commands. Tab completes, and ? explains", NULL, show_help},
	{{"quit#exit"}, "quit: stop, and leave", NULL, quit},
};
/* clang-format on */

static void
show_help(struct view *view)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		const char *help = commands[i].help, *colon = strchr(help, ':');

		fprintf(view->out, "  %-32.*s%s\n", (int)(colon - help), help, colon + 1);
	}
	fputs("Options for set:\n", view->out);
	for (const struct flag *row = option_flags; row < option_flags + option_flag_count; row++)
		if (row->groups == PER_RUN)
			fprintf(view->out, "  %-10s %s\n", row->name,
			        row->argument != NULL ? row->argument : "on|off");
}

/* Whether a word of that length is one of the alternatives, which are joined by '#'. */
static bool
is_one_of(const char *word, size_t length, const char *alternatives)
{
	for (size_t span; *alternatives != '\0';
	     alternatives += span + (alternatives[span] == '#')) {
		span = strcspn(alternatives, "#");
		if (span == length && strncmp(word, alternatives, length) == 0)
			return true;
	}
	return false;
}

/* After a line that is no command, show the forms of its first word, or else the first words. */
static void
print_hint(const char *line)
{
	size_t length = strcspn(line, " \t\r\n");
	bool known = false;

	for (const struct command *command = commands; command < commands + RTE_DIM(commands);
	     command++) {
		if (!is_one_of(line, length, command->words[0]))
			continue;
		fprintf(stderr, "%s %s\n", known ? "   or:" : "Usage:", command->help);
		known = true;
	}
	if (!known) {
		fputs("Commands start with one of:", stderr);
		for (size_t i = 0; i < RTE_DIM(commands); i++)
			if (i == 0 || strcmp(commands[i].words[0], commands[i - 1].words[0]) != 0)
				fprintf(stderr, " %.*s", (int)strcspn(commands[i].words[0], "#"),
				        commands[i].words[0]);
		fputs(". help explains them.\n", stderr);
	} else if (is_one_of(line, length, "set")) {
		fputs("OPTION is one of:", stderr);
		for (const struct flag *row = option_flags; row < option_flags + option_flag_count;
		     row++)
			if (row->groups == PER_RUN)
				fprintf(stderr, " %s", row->name);
		fputs(". Port options are fixed at start, by --set.\n", stderr);
	}
}

/* The library does not say which line it refused, but it shows each line to the first tokens. */
static int
parse_first_word(cmdline_parse_token_hdr_t *token, const char *line, void *result,
                 unsigned int size)
{
	struct prompt *prompt = container_of(token, struct binding, tokens[0].hdr)->prompt;

	snprintf(prompt->unmatched, sizeof(prompt->unmatched), "%s", line);
	return cmdline_token_string_ops.parse(token, line, result, size);
}

static void
dispatch(void *parsed, struct cmdline *cmdline __rte_unused, void *data)
{
	const struct binding *binding = data;
	struct prompt *prompt = binding->prompt;
	struct words *words = parsed;
	struct o2_error error;

	if (binding->command->simple != NULL) {
		binding->command->simple(&prompt->view);
	} else {
		for (size_t n = strlen(words->rest); n > 0 && strchr(" \t", words->rest[n - 1]);)
			words->rest[--n] = '\0';
		if (binding->command->run(prompt, words, &error) < 0) {
			say("%s", error.text);
			prompt->bad_usage = prompt->depth > 0;
		}
	}
	prompt->unmatched[0] = '\0';
	if (prompt->depth == 0)
		prompt->bad_usage = false; /* At the prompt, the user can try again. */
	fflush(prompt->view.out);
}

static cmdline_parse_inst_t *
bind_command(struct binding *binding, const char *option_names)
{
	cmdline_parse_inst_t *inst = allocate(1, sizeof(*inst) + (MAX_WORDS + 1) * sizeof(void *));
	const char *const *words = binding->command->words;

	binding->first_word_ops = cmdline_token_string_ops;
	binding->first_word_ops.parse = parse_first_word;
	inst->f = dispatch;
	inst->data = binding;
	inst->help_str = binding->command->help;
	for (unsigned int i = 0; i < MAX_WORDS && words[i] != NULL; i++) {
		cmdline_parse_token_string_t *token = &binding->tokens[i];

		token->hdr.ops = i == 0 ? &binding->first_word_ops : &cmdline_token_string_ops;
		token->hdr.offset = words[i][0] == '\0' ? offsetof(struct words, rest)
		                                        : i * sizeof(cmdline_fixed_string_t);
		token->string_data.str =
			strcmp(words[i], OPTION_NAME) == 0 ? option_names : words[i];
		inst->tokens[i] = &token->hdr;
	}
	return inst;
}

static void
list_option_names(char *names, size_t size)
{
	size_t length = 0;

	for (const struct flag *row = option_flags; row < option_flags + option_flag_count; row++)
		if (row->groups == PER_RUN && length < size)
			length += snprintf(names + length, size - length, "%s%s",
			                   length > 0 ? "#" : "", row->name);
}

/* Read keys here, because cmdline_interact() would not notice a signal. */
static void
interact(struct prompt *prompt, cmdline_parse_ctx_t *context)
{
	struct pollfd keys = {.fd = STDIN_FILENO, .events = POLLIN};
	char key;

	prompt->cmdline = cmdline_stdin_new(context, PROMPT);
	while (prompt->cmdline != NULL && !prompt->quit && !interrupted()) {
		if (poll(&keys, 1, 250) != 1)
			continue;
		if (read(STDIN_FILENO, &key, 1) != 1)
			break;
		if (key == CTRL_C && prompt->view.running) {
			fputc('\n', prompt->view.out);
			stop_run(&prompt->view);
		}
		prompt->unmatched[0] = '\0';
		if (cmdline_in(prompt->cmdline, &key, 1) < 0)
			break;
		if ((key == '\r' || key == '\n') && prompt->unmatched[0] != '\0') {
			fputc('\r', stderr); /* The hint overwrites the prompt that the library has
			                        printed. */
			print_hint(prompt->unmatched);
			fputs(PROMPT, stdout);
			fflush(stdout);
		}
	}
	cmdline_stdin_exit(prompt->cmdline);
}

/* Unless a prompt follows, this also waits for the run that the file started. */
static void
run_first_file(struct prompt *prompt, cmdline_parse_ctx_t *context)
{
	struct o2_error error;

	prompt->cmdline = cmdline_new(context, "", -1, -1);
	if (run_file(prompt, prompt->options->commands, &error) < 0) {
		say("--cmdline-file: %s", error.text);
		prompt->bad_usage = true;
	}
	if (!prompt->options->interactive && !prompt->quit && !prompt->bad_usage)
		wait_for_run(&prompt->view);
	cmdline_free(prompt->cmdline);
}

bool
prompt_run(struct leader *leader, struct options *options)
{
	struct prompt prompt = {
		.view.leader = leader,
		.options = options,
		.view.node = leader->agent.job.node,
		.view.out = options->node.json ? stderr : stdout,
		.view.shown_at = ticks_now(),
	};
	struct binding bindings[RTE_DIM(commands)];
	cmdline_parse_ctx_t context[RTE_DIM(commands) + 1] = {0};
	char option_names[512];

	list_option_names(option_names, sizeof(option_names));
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		bindings[i] = (struct binding){.prompt = &prompt, .command = &commands[i]};
		context[i] = bind_command(&bindings[i], option_names);
	}
	if (options->commands != NULL)
		run_first_file(&prompt, context);
	if (options->interactive && !prompt.quit && !prompt.bad_usage)
		interact(&prompt, context);
	stop_run(&prompt.view);
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		free(context[i]);
	json_decref(prompt.view.xstats_base);
	return !prompt.bad_usage;
}
