/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a site's Lustre files say, kept until the user has said which NIs to run.
 *
 * Such a file describes a whole host: several networks, each with its tunables and routes. Which of
 * them count depends on the options nid, interface and multi_rail, which may be set after the file
 * is read. So the readers record the file's NIs and its conditional settings here, and
 * site_resolve() works out the options again whenever one of those three changes.
 */
#ifndef O2_CONFIG_SITE_H
#define O2_CONFIG_SITE_H

#include "conf.h"
#include "options.h"

#define SITE_MAX_NIS 1024
#define SITE_NAMES_SIZE 4096

/* An o2ib NI that a file lists. */
struct site_ni {
	o2_nid_t nid; /* 0 if the file gives none */
	uint32_t net;
	bool down; /* the file is an export that was made while this NI was down */
	char device[IF_NAMESIZE];
	size_t line;
};

/* When a setting counts. Of two settings of one option, the one with the later scope wins. */
enum site_scope {
	SITE_DEFAULT, /* always: the value that the option had before any file spoke of it */
	SITE_SIBLING, /* never stored: a SITE_NI setting, as the other NIs of its network see it */
	SITE_NET,     /* on the network whose word is the key */
	SITE_NI,      /* on the NI whose index in nis is the key */
	SITE_RAILS,   /* on a Multi-Rail node */
	SITE_FAULT,   /* a Multi-Rail node fails with this text, which explains a bad section */
	SITE_ROUTES,  /* always, less the routes that this node cannot use */
	SITE_SCOPES,
};

struct site_setting {
	const struct option_row *row;
	enum site_scope scope;
	uint32_t key;
	char *text;
	char *where; /* "FILE:LINE" */
};

struct site {
	/* The options as the user set them. Those in the configuration also reflect the files. */
	char *named_nids;
	char *named_interfaces;

	struct site_ni *nis;
	uint32_t ni_count;
	char nis_path[256];  /* the file that listed them */
	bool file_names_nid; /* it also sets the option nid, so its interfaces are not the node's */

	struct site_setting *settings;
	uint32_t setting_count;

	/* For the notice of what was dropped. Each is a list of the form ", a, b". */
	char paths[SITE_NAMES_SIZE];
	char ignored[SITE_NAMES_SIZE];
	char needs_rails[SITE_NAMES_SIZE];
	uint64_t load_number; /* tells one o2_conf_load() from the next; 0 before the first */
};

/* These return NULL without memory. */
struct site *site_create(void);
struct site *site_copy(const struct site *site);

/* NULL is allowed. */
void site_free(struct site *site);

/* Adds a copy of the setting. Its text is judged only once it counts. Returns 0 or -ENOMEM. */
int site_add_setting(struct o2_conf *conf, const struct site_setting *setting);

/* Drops the settings of an option, so that it keeps the value it has. */
void site_forget_option(struct site *site, const struct option_row *row);

/* Drops the NIs and their tunables, before another file's take their place. */
void site_forget_nis(struct site *site);

/* The routes that the latest file to have any gave, or NULL. */
const struct site_setting *site_routes(const struct site *site);

/* Returns 0, -ERANGE or -ENOMEM. */
int site_add_ni(struct site *site, const struct site_ni *ni);

/* Adds prefix and name to one of the site's lists of names, unless they are in it. */
void site_note(char list[SITE_NAMES_SIZE], const char *prefix, const char *name);

/* The index of the file's NI that says most about one of the node's, or -1 if none applies. */
int site_find_ni(const struct site *site, const struct conf_ni *ni);

/*
 * Chooses the node's NIs, checks the recorded settings of each, and applies the first NI's. A
 * failure leaves conf partly changed.
 */
int site_resolve(struct o2_conf *conf, struct o2_error *error);

/* Gives conf the NID and the tunables of one of its NIs. A failure leaves conf half done. */
int site_select_ni(struct o2_conf *conf, uint32_t index, struct o2_error *error);

/* Logs what was dropped from the files and what was guessed, once for each load. */
void site_log_notes(const struct o2_conf *conf);

#endif /* O2_CONFIG_SITE_H */
