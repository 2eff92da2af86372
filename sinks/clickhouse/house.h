/*
 * house: the parts of the Clickhouse sink.
 *
 * ClickHouse has no transactions, so rows are written first and marks after them, and a crash repeats a commit.
 * The last state of a key is safe to write twice. What is not (a bag's rows, a row that takes values from another
 * key, an update that cascades) is preceded by a mark of doubt, which the commit clears; a table found in doubt is
 * copied again.
 */
#pragma once

#include "sinks/clickhouse/cell.h"
#include "sinks/clickhouse/client.h"
#include "sinks/save_mode.h"
#include "sinks/sink.h"

/* A sink's `note`. A table that we made may be rebuilt; one that we were given is only altered. */
#define NOTE_MADE "made"
#define NOTE_GIVEN "given"

struct house_config {
	struct house_login login;
	const char *database, *table, *zone, *custom_sql, *template;
	struct names key;
	bool lightweight;
	int schema_mode, data_mode; /* `data_mode` is -1 if the job does not write it */
};

struct house_proto {
	struct sink_proto base;
	struct arena arena;
	struct house_config config;
	const struct settings *settings;
	const struct node *section;
	bool names_table;
	VEC(struct house_table *) tables; /* every instance, for cascades */
};

/* What the server says of the table that is written. */
struct layout {
	const char *name;          /* quoted, with its database */
	const char *final;         /* " FINAL" if the engine has it, else "" */
	bool replaces;             /* a new row hides the old one of its key */
	struct cell_type *types;   /* for each of our columns */
	const char **column_names; /* quoted */
	const char *columns, *key; /* those joined by commas */
};

struct house_table {
	struct sink base;
	struct house_proto *proto;
	struct arena arena;
	struct house_config config;
	const char *shadow; /* the table that a copy or a rebuild fills */
	struct key key;     /* empty for a bag */
	enum { LIVE, LOADING, CATCHING_UP } phase;
	bool adds, swaps; /* how the shadow will become the target: after its rows, or by taking its name */
	const struct layout *layout; /* NULL until it is needed */
};

struct house {
	struct destination base;
	struct house_proto *proto;
	struct house_client client;
	char *database, *owner;
	bool greeted, modern, has_marks, marks_exist;
	struct zone *zone;  /* the server's */
	char epoch[17];     /* of our claim */
	struct map doubted; /* marks of doubt that an earlier attempt left */
	struct map settled; /* those that the next commit clears */
	struct map pending; /* a target to its `struct pending` */
	struct arena arena; /* of all that is pending */
	size_t pending_bytes;
	struct arena scratch; /* until the end of a call */
	struct buf row;
};

/* marks.c */
bool house_load_marks(struct destination *dest, bool claim, struct map *marks, struct error *err);
bool house_check_claim(struct house *h, struct error *err);
bool house_store_marks(struct house *h, const struct mark *marks, size_t count, struct error *err);
bool house_forget(struct destination *dest, struct error *err);
/* Before a write that is not safe to repeat. */
bool house_doubt(struct house *h, const struct house_table *t, struct error *err);
bool house_is_doubted(struct house *h, const struct house_table *t);
void house_trust(struct house *h, const struct house_table *t);
/* Has the table copied again. Returns false. */
bool house_lose(struct house *h, struct house_table *t, const char *reason, struct error *err);

/* layout.c */
bool house_greet(struct house *h, struct error *err);
/* `database`.`name`, in the scratch arena. */
const char *house_name(struct house *h, const char *name);
bool house_exists(struct house *h, const char *name, bool *exists, struct error *err);
bool house_layout(struct house *h, struct house_table *t, struct error *err);
/* Sets whether the table has a row that meets `condition`. */
bool house_has_rows(struct house *h, const char *table, const char *condition, bool *found, struct error *err);
/* Appends the cell, or fails with an ERROR_TABLE. */
bool house_encode(struct house *h, const struct house_table *t, size_t column, struct value value, struct buf *out,
    struct error *err);
/* Appends a condition: these columns hold the encoded `cells`. */
void house_add_match(
    struct house *h, const struct layout *layout, struct key columns, struct slice cells, struct buf *out);
/* One mutation, if any row meets `condition`, and the wait for its end. */
bool house_delete(struct house *h, const struct house_table *t, const char *condition, struct error *err);

/* write.c */
bool house_write(struct destination *dest, const struct change *changes, size_t count, struct error *err);
bool house_flush(struct house *h, struct error *err);
void house_drop_pending(struct house *h);

/* cascade.c */
bool house_cascade(struct house *h, struct house_table *t, const struct change *change, struct error *err);

/* create.c */
const char *house_column_type(struct house *h, const struct house_table *t, size_t column);
const char *house_create_statement(struct house *h, const struct house_table *t, const char *name);
bool house_create(struct house *h, struct house_table *t, struct error *err);
bool house_load_begin(struct destination *dest, struct sink *sink, unsigned flags, struct error *err);
bool house_loaded(struct house *h, struct house_table *t, struct error *err);
bool house_swap(struct house *h, const struct house_table *t, struct error *err);
bool house_plan(struct destination *dest, struct sink *sink, struct buf *statements, struct error *err);

/* scan.c */
struct stream *house_scan(struct destination *dest, struct sink *sink, struct error *err);
struct value house_as_held(struct sink *sink, size_t column, struct value value, struct arena *arena);

/* alter.c */
bool house_reshape(struct destination *dest, const struct reshape *steps, size_t count, struct error *err);

static inline struct house *house_of(const struct destination *dest)
{
	return container_of(dest, struct house, base);
}

static inline struct house_table *house_table_of(struct sink *sink)
{
	return container_of(sink, struct house_table, base);
}

/* Moves the text to the scratch arena. */
static inline const char *house_keep(struct house *h, struct buf *text)
{
	const char *kept = arena_strdup(&h->scratch, buf_string(text));
	buf_free(text);
	return kept;
}
