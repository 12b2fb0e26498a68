#include "tools/conform/catalog.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "provider/text/text_file.h"

#define SUFFIX ".conform"
#define MAX_SCRIPT_LENGTH (1 << 20)

static bool has_suffix(const char *path)
{
	return !fnmatch("*" SUFFIX, path, 0);
}

static bool is_wanted(const struct catalog *catalog, const char *name)
{
	char pattern[MAX_LINE_LENGTH];

	snprintf(pattern, sizeof(pattern), "*%s*", catalog->filter ? catalog->filter : "");
	return !fnmatch(pattern, name, 0);
}

static void read_script(struct catalog *catalog, struct entry *entry)
{
	struct complaint complaint;
	struct mistake mistake;
	char *text;
	int error = text_file_read(entry->path, MAX_SCRIPT_LENGTH, &text, &complaint);

	if (!error && script_parse(&entry->script, text, strlen(text), &mistake))
		error = complain(&complaint, -EINVAL, "%s:%u: %s", entry->path, mistake.line,
				 mistake.text);
	free(text);
	if (error) {
		fprintf(stderr, "%s\n", complaint.text);
		catalog->mistakes++;
	}
}

static int add_file(struct catalog *catalog, const char *path, const char *tail)
{
	char *name = strndup(tail, strlen(tail) - (has_suffix(tail) ? strlen(SUFFIX) : 0));
	struct entry *entries, *entry;

	if (name && !is_wanted(catalog, name)) {
		free(name);
		return 0;
	}
	entries = reallocarray(catalog->entries, catalog->count + 1, sizeof(*entries));
	if (!entries) {
		free(name);
		return -ENOMEM;
	}
	catalog->entries = entries;
	entry = &entries[catalog->count++];
	*entry = (struct entry){ strdup(path), name };
	if (!entry->path || !name)
		return -ENOMEM;
	read_script(catalog, entry);
	return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int visit(struct catalog *catalog, const FTSENT *node, const char *root)
{
	const char *tail = node->fts_level ? node->fts_path + strlen(root) : node->fts_name;

	if (node->fts_info == FTS_DNR || node->fts_info == FTS_ERR || node->fts_info == FTS_NS)
		return -node->fts_errno;
	if (node->fts_info == FTS_D || node->fts_info == FTS_DP ||
	    (node->fts_level && (node->fts_info != FTS_F || !has_suffix(tail))))
		return 0;
	return add_file(catalog, node->fts_path, tail + strspn(tail, "/"));
}

int catalog_add(struct catalog *catalog, const char *path, struct complaint *complaint)
{
	FTS *tree = fts_open((char *[]){ (char *)path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, by_name);
	const FTSENT *node = NULL;
	int error = tree ? 0 : -errno;

	while (tree && !error && (node = fts_read(tree)))
		error = visit(catalog, node, path);
	if (error)
		complain(complaint, error, "cannot read %.300s: %s", node ? node->fts_path : path,
			 strerror(-error));
	if (tree)
		fts_close(tree);
	return error;
}

void catalog_free(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->count; i++) {
		free(catalog->entries[i].path);
		free(catalog->entries[i].name);
		script_free(&catalog->entries[i].script);
	}
	free(catalog->entries);
}
