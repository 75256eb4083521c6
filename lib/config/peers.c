/* SPDX-License-Identifier: BSD-3-Clause */
/* The option "peers": Multi-Rail peers whose NIDs are configured instead of discovered. */
#include "peers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/errors.h"
#include "o2_hosts.h"
#include "text.h"
#include "wire/nid_text.h"

#define SINGLE "/single"

int
peers_next(const char **text, struct peer_text *peer, struct o2_error *error)
{
	const char *start = *text;
	bool good;

	if (*start == '\0')
		return 0;
	peer->nid_count = 0;
	do
		good = peer->nid_count < PEERS_MAX_NIDS &&
		       nid_scan(text, &peer->nids[peer->nid_count++]);
	while (good && nid_scan_char(text, '+'));
	peer->multi_rail = strncmp(*text, SINGLE, strlen(SINGLE)) != 0;
	if (!peer->multi_rail)
		*text += strlen(SINGLE);
	if (!good || (**text != '\0' && !nid_scan_char(text, ',')))
		return error_set(error, -EINVAL, "\"%.64s\" is not a peer such as NID+NID", start);
	return 1;
}

/* Writes one peer's NIDs, and adds their number to *total. */
static int
expand_peer(char *text, FILE *out, uint64_t *total, struct o2_error *error)
{
	char *slash = strrchr(text, '/'), nid[O2_NID_TEXT_SIZE];
	bool single = slash != NULL && strcmp(slash, SINGLE) == 0;
	struct o2_nid_list *list;
	uint64_t count;
	int rc;

	if (single)
		*slash = '\0';
	for (char *plus = text; (plus = strchr(plus, '+')) != NULL;)
		*plus = ',';
	rc = o2_nid_list_resolve(text, &list, error);
	if (rc != 0)
		return rc;
	count = o2_nid_list_count(list);
	if (count == 0 || count > PEERS_MAX_NIDS)
		rc = error_set(error, -ERANGE, "\"%.64s\": a peer has 1 to %d NIDs", text,
		               PEERS_MAX_NIDS);
	else if (*total + count > PEERS_MAX_TOTAL_NIDS)
		rc = error_set(error, -ERANGE, "more than %d NIDs in all", PEERS_MAX_TOTAL_NIDS);
	fputs(*total > 0 ? "," : "", out);
	/* A range of a peer's NIDs often includes its primary again. */
	for (uint64_t i = 0; rc == 0 && i < count; i++)
		if (i == 0 || o2_nid_list_at(list, i) != o2_nid_list_at(list, 0))
			fprintf(out, "%s%s", i > 0 ? "+" : "",
			        o2_nid_format(o2_nid_list_at(list, i), nid));
	fputs(single ? SINGLE : "", out);
	*total += count;
	o2_nid_list_free(list);
	return rc;
}

int
peers_expand(const char *text, FILE *out, struct o2_error *error)
{
	char *copy = strdup(text), *rest = copy, *word;
	int rc = copy != NULL ? 0 : error_set(error, -ENOMEM, "out of memory");
	uint64_t total = 0;

	while (rc == 0 && (word = text_next_word(&rest, TEXT_LIST_SEPARATORS)) != NULL)
		rc = expand_peer(word, out, &total, error);
	free(copy);
	return rc;
}

static int
compare_nids(const void *left, const void *right)
{
	const o2_nid_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

int
peers_check(const char *text, struct o2_error *error)
{
	/* No NID is shorter than "0@lo". */
	o2_nid_t *nids = calloc(strlen(text) / 4 + 1, sizeof(*nids));
	char name[O2_NID_TEXT_SIZE];
	struct peer_text peer;
	size_t count = 0;
	int rc;

	if (nids == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	while ((rc = peers_next(&text, &peer, error)) > 0)
		for (uint32_t i = 0; i < peer.nid_count; i++)
			nids[count++] = peer.nids[i];
	qsort(nids, count, sizeof(*nids), compare_nids);
	for (size_t i = 1; rc == 0 && i < count; i++)
		if (nids[i - 1] == nids[i])
			rc = error_set(error, -EINVAL, "%s is given twice",
			               o2_nid_format(nids[i], name));
	free(nids);
	return rc;
}
