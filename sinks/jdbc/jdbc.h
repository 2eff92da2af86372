/* jdbc: the sink for PostgreSQL, MySQL, MariaDB and SQLite. This header is for the files of this folder. */
#pragma once

#include "lib/mysql_prepared.h"
#include "lib/task.h"
#include "sinks/jdbc/backlog.h"
#include "sinks/jdbc/postgres_binary.h"
#include "sinks/save_mode.h"
#include "sinks/sink.h"

extern const struct sink_ops jdbc_sink_ops;

enum { MODE_UNSET = -1 };
enum letter_case { CASE_ORIGINAL, CASE_UPPER, CASE_LOWER };

struct jdbc_config {
	const char *url, *user, *password;
	const struct node *properties;
	const char *query, *custom_sql;
	const char *database, *schema, *table, *prefix, *suffix;
	struct names primary_keys;
	int schema_mode, data_mode, letter_case;
	bool enable_upsert, insert_only, create_index, drop_tables;
};

/* A database of PostgreSQL, a server of MySQL or a file of SQLite. It lasts as long as the prototype. */
struct place {
	const struct dialect *dialect;
	struct sql_address address;
	const char *url_database;
	const char *first_space;    /* of the first instance */
	int term;                   /* of `epochs` */
	struct map epochs;          /* for each owner, the int64_t that this process last claimed */
	struct map prepared;        /* the shared targets that have had their save modes in this run */
	struct jdbc_dest *reshaper; /* from its reshape to its commit; two sources may be making one target */
	struct condition reshaped;
	bool careful;       /* a failure had no one culprit, so tables no longer share a round trip */
	bool lacks_scratch; /* a backlog could not be written, and none is tried again */
};

struct jdbc_proto {
	struct sink_proto base;
	struct arena arena;
	const struct node *section;
	const struct settings *settings;
	struct map places;
	struct jdbc_sink *sinks; /* every instance that is alive, oldest first */
	uint64_t generation;     /* goes up when the instances that a cascade may reach change */
};

/* How a value is written. */
enum form { FORM_TEXT, FORM_INTEGER, FORM_DECIMAL, FORM_FLOAT, FORM_DOUBLE, FORM_BYTES, FORM_BITS, FORM_ENUM };

enum column_care {
	CARE_ZERO_DATE = 1,  /* becomes NULL */
	CARE_PG_ARRAY = 2,   /* becomes JSON */
	CARE_JSON_ARRAY = 4, /* becomes PostgreSQL's literal */
	CARE_NO_NUL = 8,
	CARE_FINITE = 16,
	CARE_COMMON_ERA = 32,    /* years 0 to 9999 only */
	CARE_FRACTION = 64,      /* at most `fraction` digits after the point */
	CARE_REAL_DATE = 128,    /* not the 31st of February, which a lax MySQL takes */
	CARE_NO_ZERO_DATE = 256, /* in a primary key, where it cannot become NULL */
	CARE_JSON_DECIMALS = 512,
	CARE_CONVERTS = CARE_ZERO_DATE | CARE_PG_ARRAY | CARE_JSON_ARRAY,
};

struct jdbc_column {
	const struct column *source;
	const char *name, *quoted; /* on the target */
	const char *type;          /* with its collation */
	enum form form;
	unsigned care;
	int fraction;
	size_t key_bytes; /* the most that it takes in an index: 0 if unbounded, SIZE_MAX if it cannot be in one */
	bool native, not_null;
	bool warned;
	binary_encoder *binary; /* PostgreSQL: for the column of `encoders_for`, if there is one */
};

/* What the job knows of a target; the first word of an instance's `note`. */
enum tenure {
	TENURE_NONE,
	TENURE_MADE,    /* the table and its rows are the job's */
	TENURE_ADOPTED, /* the rows are the job's, and the table's definition is its user's */
	TENURE_SHARED,  /* it may hold other rows too */
};

/* What is to become of a target, when a table is created or copied. */
struct admission {
	enum tenure tenure;
	bool exists;
	bool replaces_table, clears_rows, runs_custom_sql;
};

struct jdbc_sink {
	struct sink base;
	struct jdbc_sink *prev, *next;
	struct arena arena;
	struct jdbc_proto *proto;
	struct place *place;
	struct jdbc_config config;
	const char *space, *name; /* `space` is PostgreSQL's schema or MySQL's database, and NULL on SQLite */
	const char *full;         /* both, quoted */
	struct jdbc_column *columns;
	struct key key; /* the target's primary key; empty for a bag */
	struct user_query *query;

	/* From layout_prepare(), as they depend on the server and on `inexact`. */
	enum engine engine;
	bool keyed; /* a table that we make has `key` as its primary key */
	struct table_index *indexes;
	size_t index_count;
	char tag[13]; /* sets the names of this table's indexes apart from those of the table it replaces */

	/* From layout_for_writing(), for the table that is written now. */
	const char *into;         /* NULL until then */
	const char *encoders_for; /* PostgreSQL: the `into` whose types are known */
	struct plan_rules rules;
	struct key written;
	const char *written_names; /* quoted, with commas */
	bool indexed;              /* on rules.find */
	bool ordered;              /* collapsing would show */
	bool needs_checks;

	/* From load_begin to RESHAPE_LOADED. */
	const char *shadow, *shadow_full;
	unsigned load_flags;
	bool loading;    /* before load_end */
	bool resumed;    /* from an earlier process */
	bool saw_unsure; /* so the shadow may hold a key twice */
	enum tenure tenure_before;
	const struct jdbc_dest *fresh_in; /* whose transaction made the shadow, if it is still `fresh_serial` */
	uint64_t fresh_serial;

	bool retired; /* a newer version has taken over */
	VEC(struct child) children;
	uint64_t children_generation;
};

/* A foreign key that refers to an instance's table. */
struct child {
	struct jdbc_sink *sink;
	const struct foreign_key *key;
};

struct binding {
	struct value value;
	enum form form;
};

/* Statements that travel together. */
struct parcel {
	struct buf text;
	struct jdbc_sink *sink; /* whose they are */
	bool mixed;             /* or else several tables' */
	struct buf data;        /* for MySQL's LOAD DATA */
	void *prepared;         /* or, with no text, its prepared statement and the values for that */
	VEC(struct mysql_parameter) parameters;
	VEC(size_t) ends; /* for SQLite: of each statement, and the values of their parameters */
	VEC(struct binding) bindings;
	struct arena arena; /* values that were converted */
};

struct jdbc_dest {
	struct destination base;
	struct jdbc_proto *proto;
	struct place *place;
	const struct dialect *dialect;
	char *owner;
	struct sql *sql; /* NULL while the database or the file does not exist */
	bool in_transaction;
	uint64_t serial;   /* of the transaction */
	struct map spaces; /* those known to exist */
	uint64_t granted;  /* the hash of the last space that passed check_grants() */

	struct parcel parcels[2], *filling, *flying;
	struct task *sender; /* of `flying` */
	bool send_failed;
	struct error send_error;
	bool distant; /* a round trip takes milliseconds */
	size_t statement_start;
	size_t parcel_bytes; /* a parcel leaves at this size */
	struct buf scratch;
	struct backlog backlog;

	bool wants_claim;
	int64_t epoch; /* 0 until it has claimed */
	char *marks_table;

	struct map linked; /* tables with triggers or foreign keys, and the spaces that were searched for them */
	int64_t linked_at;
	VEC(char *) after_commit;

	struct jdbc_sink *copying; /* PostgreSQL: whose COPY has yet to give its results */
	enum { COPY_CLOSED, COPY_TEXT, COPY_BINARY } copy_form;
	size_t max_packet; /* MySQL, as are the rest */
	struct mysql_prepared prepared;
	bool load_data, lacks_prepared, folds_names;
	bool lax; /* the open statement holds a value that only a lax sql_mode takes */
};

struct found_column {
	const char *name;
	int fraction; /* the digits that it keeps after the point, or -1 */
	bool generated, array;
};

/* A target as the server's catalog shows it. */
struct found {
	bool exists;
	struct found_column *columns;
	size_t column_count;
	bool key_is_unique, other_unique;
	bool depended_on; /* something would be lost with the table, or follow it to another name */
};

struct rename {
	struct jdbc_sink *sink;
	const char *from_space, *from, *to_space, *to;
};

/* How the columns of two versions pair off. */
struct alteration {
	struct jdbc_sink *old, *new;
	int *from;     /* for each new column: its old index, or a `column_origin` */
	bool *dropped; /* for each old column */
	bool ours;     /* else only columns change */
	bool by_name;  /* a copy is about to replace the rows */
	bool key_changes;
};
enum column_origin { COLUMN_ADDED = -1, COLUMN_UNTOUCHED = -2 };

struct dialect {
	enum engine engine;
	const char *begin;
	bool ddl_commits;
	bool borrows;     /* a parcel points into the changes */
	bool keys_last;   /* a load is faster with the primary key built afterwards */
	size_t most_rows; /* in one INSERT */
	size_t most_keys; /* in one WHERE */
	size_t stretch;   /* as in `plan_rules`, for an engine whose every page of rows is costly to fetch */

	int deferral_saves_ns; /* on scattered changes to tables larger than the cache, with the default settings */

	/* Names. */
	size_t name_bytes, name_characters;
	bool (*can_spell)(const char *name, bool column);
	bool folds_columns;

	/* The session. Without `create`, connect() leaves `sql` NULL where there is nothing to connect to. */
	bool (*connect)(struct jdbc_dest *dest, bool create, struct error *err);
	bool (*send)(struct jdbc_dest *dest, struct parcel *parcel, struct error *err);
	bool (*make_space)(struct jdbc_dest *dest, const char *space, struct error *err);
	/* Ends the sessions that were enlisted for these marks, which may linger with locks. Both may be NULL. */
	bool (*evict)(struct jdbc_dest *dest, struct error *err);
	bool (*enlist)(struct jdbc_dest *dest, struct error *err);
	/* Fails, with the cure, unless the user may make and fill tables there. May be NULL. */
	bool (*check_grants)(struct jdbc_dest *dest, const char *space, struct error *err);
	const char *marks_search;  /* lists the spaces that have the table of marks */
	const char *marks_columns; /* and all that follows them in CREATE TABLE */

	/* Definitions. */
	void (*map_columns)(struct jdbc_sink *sink);
	bool (*fits_index)(const struct jdbc_sink *sink, const struct key *key, bool primary);
	void (*add_column)(struct buf *out, const struct jdbc_sink *sink, size_t column, const char *preset);
	/* What follows the columns' closing bracket. */
	void (*add_table_tail)(struct buf *out, const struct jdbc_sink *sink, const char *table);
	void (*add_indexes)(struct buf *out, const struct jdbc_sink *sink, const char *table,
	    const struct table_index *indexes, size_t count);
	void (*add_primary_key)(struct buf *out, const struct jdbc_sink *sink);
	/* Makes what the columns' types need. May be NULL. */
	bool (*make_types)(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err);
	/* Rows of: 'c', a column's name, `fraction`, g or a; 'u', a unique index's name, one of its columns; 'd'.
	 */
	void (*add_inspection)(struct buf *out, const struct jdbc_sink *sink);
	/* Gives a row if the target exists, at a fraction of the cost of an inspection. May be NULL. */
	void (*add_presence_test)(struct buf *out, const struct jdbc_sink *sink);
	void (*add_linked_search)(struct buf *out, const char *space);
	bool (*drop_index)(
	    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct table_index *index, struct error *err);
	bool (*alter)(struct jdbc_dest *dest, const struct alteration *change, struct error *err);
	/* In order, and all at once for readers. */
	bool (*rename)(struct jdbc_dest *dest, const struct rename *renames, size_t count, struct error *err);
	bool (*level)(
	    struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column, int64_t next, struct error *err);
	/* Turns the foreign keys of a table off or on, while all its rows are replaced. May be NULL. */
	bool (*check_foreign_keys)(struct jdbc_dest *dest, struct jdbc_sink *sink, bool on, struct error *err);

	/* Rows. The values are VALUE_SET. */
	void (*add_literal)(struct buf *out, enum form form, struct slice value);
	void (*add_value)(struct jdbc_dest *dest, const struct jdbc_column *column, struct value value);
	/* An expression that gives the column's value as a literal. */
	void (*add_quoting)(struct buf *out, const struct jdbc_column *column);
	const char *insert_words; /* between an INSERT's columns and its rows */
	/* Does what the engine has a better way for, and leaves the rest to dml_apply(). */
	bool (*apply)(
	    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
	/* For CHANGE_PACKED rows. May be NULL. */
	bool (*write_packed)(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *changes,
	    size_t count, struct error *err);
	/* Ends what is open on the connection, before anything else is sent. May be NULL. */
	bool (*settle)(struct jdbc_dest *dest, struct error *err);
};

extern const struct dialect postgres_dialect, mysql_dialect, sqlite_dialect;

static inline struct jdbc_sink *jdbc_sink_of(struct sink *sink)
{
	return sink ? container_of(sink, struct jdbc_sink, base) : NULL;
}

static inline struct jdbc_dest *jdbc_dest_of(struct destination *dest)
{
	return container_of(dest, struct jdbc_dest, base);
}

/* options.c */
extern const struct option_spec jdbc_options[];
struct sink_proto *jdbc_configure(const struct node *section, const struct settings *settings, struct error *err);
struct sink *jdbc_instantiate(
    struct sink_proto *proto, const struct table *table, const struct node *rendered, struct error *err);
void jdbc_destroy_sink(struct sink *base);
void jdbc_destroy_proto(struct sink_proto *base);

/* names.c */
bool names_choose(struct jdbc_sink *sink, const char **database, struct error *err);
/* `name`, or if the engine cannot hold it, what it can of it and a hash of the whole. */
const char *name_spelled(const struct dialect *dialect, const char *name, struct arena *arena);
const char *name_qualified(const struct dialect *dialect, const char *space, const char *name, struct arena *arena);
/* st_agent_PURPOSE_HASH, the same whenever this table goes to this target. */
const char *name_of_helper(struct jdbc_sink *sink, const char *purpose);
/* For engines where an index's name must be the only one in its schema. Quoted. */
void add_index_name(struct buf *out, const struct jdbc_sink *sink, const char *name);
/* The quoted columns with commas, each after `prefix`. */
void add_names(struct buf *out, const struct jdbc_sink *sink, const struct key *key, const char *prefix);

/* layout.c */
bool layout_choose_key(struct jdbc_sink *sink, struct error *err);
void layout_prepare(const struct jdbc_dest *dest, struct jdbc_sink *sink);
/* Fits the instance to a table that it did not make, or says what that table lacks. */
bool layout_heed_target(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err);
/* For a copy into a target that stays: refuse the digits that its columns would round away. */
bool layout_heed_precision(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err);
bool layout_for_writing(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err);
bool key_covers(const struct key *outer, const struct key *inner);

/* catalog.c */
enum tenure tenure_of(const struct jdbc_sink *sink);
static inline bool writes_own_table(const struct jdbc_sink *sink)
{
	return sink->shadow != NULL || tenure_of(sink) == TENURE_MADE;
}
void tenure_set(struct jdbc_sink *sink, enum tenure tenure);
/* Takes the tag from the note of `owner`, if it has one, and else makes one up. `owner` may be NULL. */
void tag_choose(struct jdbc_sink *sink, const struct jdbc_sink *owner);
/* While a copy is under way the note ends with its shadow's tag, for a later run that resumes it. */
void tag_remember(struct jdbc_sink *sink);
void tag_recall(struct jdbc_sink *sink, const char *note);
bool catalog_inspect(
    struct jdbc_dest *dest, struct jdbc_sink *sink, struct found *found, struct arena *arena, struct error *err);
const struct found_column *found_column(const struct jdbc_sink *sink, const struct found *found, const char *name);
bool catalog_is_linked(struct jdbc_dest *dest, struct jdbc_sink *sink, bool *linked, struct error *err);
/* Applies the save modes and the rule that no row of another's is destroyed. Changes nothing. */
bool catalog_admit(struct jdbc_dest *dest, struct jdbc_sink *sink, enum tenure tenure, bool adds,
    struct admission *admission, struct error *err);

/* wire.c. Where `sink` is not NULL, the server's refusal becomes an ERROR_TABLE against it. */
struct destination *jdbc_open(struct sink_proto *base, const char *place, const char *owner, struct error *err);
void jdbc_close(struct destination *base);
bool wire_connect(struct jdbc_dest *dest, bool create, struct error *err);
/* Makes the database and the table of marks if they are missing, which cannot wait until inside a transaction. */
bool wire_ready(struct jdbc_dest *dest, struct error *err);
bool wire_make_space(struct jdbc_dest *dest, const char *space, struct error *err);
/* Returns false. */
bool wire_blame(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err);
void wire_begin(struct jdbc_dest *dest);
/* Sends all that is queued, and waits for it. */
bool wire_flush(struct jdbc_dest *dest, struct error *err);
/* Lets what is queued run, or wait for company, past the end of a write(). */
bool wire_pause(struct jdbc_dest *dest, struct error *err);
/* Sends what is queued without waiting for it. */
bool wire_launch(struct jdbc_dest *dest, struct error *err);
bool wire_commit(struct jdbc_dest *dest, struct error *err);
/* These run at once: the first inside the transaction, and the second too unless DDL commits. */
bool wire_run(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err, const char *format, ...)
    PRINTF(4, 5);
bool wire_define(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err, const char *format, ...)
    PRINTF(4, 5);
/* Both take the text out of `statements`, and free it. */
bool wire_define_all(struct jdbc_dest *dest, struct jdbc_sink *sink, struct buf *statements, struct error *err);
bool wire_query(struct jdbc_dest *dest, struct jdbc_sink *sink, struct buf *statements, struct sql_rows *rows,
    struct arena *arena, struct error *err);
/* Queues one statement of the transaction: write it to the result, then end it. */
struct buf *statement_begin(struct jdbc_dest *dest, struct jdbc_sink *sink);
bool statement_end(struct jdbc_dest *dest, struct error *err);
/* The dialect's send(), where text is all there is to a parcel. */
bool parcel_send_text(struct jdbc_dest *dest, struct parcel *parcel, struct error *err);

/* marks.c */
bool jdbc_load_marks(struct destination *base, bool claims, struct map *marks, struct error *err);
bool jdbc_find_fellow_mark(struct destination *base, const char *key, bool *found, struct error *err);
bool jdbc_commit(struct destination *base, const struct mark *marks, size_t count, struct error *err);
bool jdbc_forget(struct destination *base, struct error *err);
bool marks_claim_first(struct jdbc_dest *dest, struct error *err);
/* For a destination that writes marks under the claim that the stream's first has made. */
bool marks_share_claim(struct jdbc_dest *dest, struct error *err);
/* If `err` is the failure of the compare-and-set, says so in it. */
bool marks_were_taken(const struct jdbc_dest *dest, struct error *err);

/* values.c */
/* Sets what does not depend on the target's engine. */
void column_prepare(struct jdbc_column *column, enum engine from, enum engine to);
/* name(digits), for a target that keeps at most six digits of a second. Sets CARE_FRACTION if more may come. */
const char *column_clock_type(struct jdbc_sink *sink, struct jdbc_column *column, const char *name);
struct value value_convert(
    struct jdbc_column *column, const struct jdbc_sink *sink, struct value value, struct arena *arena);
/* Fails, naming the key and the column, if the target cannot hold a value of these rows. */
bool rows_check(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct value *const *rows, size_t count,
    struct error *err);
/* The same for what the older rows get in a column that is being added. */
bool fill_check(struct jdbc_dest *dest, struct jdbc_sink *sink, size_t index, struct error *err);
/* The literal for a value, or NULL if it is none or the target cannot hold it. In the sink's arena. */
const char *value_literal(struct jdbc_sink *sink, size_t index, struct value value);
/* With backslashes, as COPY and LOAD DATA take it. */
void add_escaped_field(struct buf *out, struct slice text);

static inline struct value value_for_target(
    struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column, struct value value)
{
	if (!(sink->columns[column].care & CARE_CONVERTS) || value.state != VALUE_SET)
		return value;
	return value_convert(&sink->columns[column], sink, value, &dest->filling->arena);
}

/* dml.c: statements that all the engines take. */
void dml_add_value(struct jdbc_dest *dest, struct jdbc_sink *sink, size_t column, struct value value);
/* a = 1 AND b IS NULL */
void dml_add_match(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *key, const struct value *row);
/* (1, NULL) */
void dml_add_tuple(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct key *key, const struct value *row);
/* What turns an INSERT into an upsert. */
void dml_add_upsert(struct buf *out, const struct jdbc_sink *sink);
bool dml_insert(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table, const struct plan_step *step,
    struct error *err);
/* Is the column an integer in all the rows, so that equal rows can be looked for by its values alone? */
bool dml_can_filter_by(const struct jdbc_sink *sink, size_t column, const struct plan_step *step);
/* Any step but STEP_DELETE_BAG. */
bool dml_apply(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct plan_step *step, struct error *err);
/* One insert, update or delete, as the source made it. */
bool dml_apply_change(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *change, struct error *err);

/* query.c */
struct user_query *user_query_compile(struct jdbc_sink *sink, struct error *err);
bool user_query_run(struct jdbc_dest *dest, struct jdbc_sink *sink, const struct change *change, struct error *err);

/* scan.c */
struct stream *jdbc_scan(struct destination *base, struct sink *instance, struct error *err);
struct value jdbc_as_held(struct sink *instance, size_t index, struct value value, struct arena *arena);

/* write.c */
bool jdbc_write(struct destination *base, const struct change *changes, size_t count, struct error *err);

bool jdbc_find_row_key(struct destination *base, struct sink *instance, struct error *err);
/* Runs all that was put off. */
bool write_backlog(struct jdbc_dest *dest, struct error *err);

/* cascade.c */
/* Brings `parent->children` up to date. */
void cascade_find_children(struct jdbc_sink *parent);
/* The parent's instance, if a cascade by `key` is checked against its rows, which must then be up to date. */
struct jdbc_sink *cascade_witness(const struct jdbc_sink *child, const struct foreign_key *key);
/* The changes are all one foreign key's, and either one update or any number of deletes and SET NULLs alike. */
bool cascade_apply(struct jdbc_dest *dest, const struct change *const *changes, size_t count, struct error *err);

/* ddl.c */
/* The column's default as SQL, or NULL. */
const char *ddl_preset(struct jdbc_sink *sink, size_t index);
/* Without its secondary indexes. */
void ddl_add_create(struct buf *out, struct jdbc_sink *sink, const char *table, bool with_key);
/* CREATE INDEX, for an engine that names the table in it. `method` goes before the columns. */
void ddl_add_index(struct buf *out, const struct jdbc_sink *sink, const char *table,
    const struct table_index *index, const char *method);
/* With `again`, a table of that name is dropped first. */
bool ddl_create(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table, bool with_key, bool again,
    struct error *err);
/* An index that cannot be made as the source has it is made plain or left out, with a warning. */
bool ddl_create_indexes(struct jdbc_dest *dest, struct jdbc_sink *sink, const char *table,
    const struct table_index *indexes, size_t count, struct error *err);
/* Passes each table option that `is_known` to `out`, as name = value, and logs the others as unused. */
void ddl_add_options(struct buf *out, const struct jdbc_sink *sink, bool (*is_known)(const char *name));
void ddl_report_unused(const struct jdbc_sink *sink, const char *what);

/* alter.c */
/* The target of `new`, which has the shape of `old`, takes that of `new`. Columns pair off by id or by name. */
bool alter_table(
    struct jdbc_dest *dest, struct jdbc_sink *old, struct jdbc_sink *new, bool by_name, struct error *err);
/* A standard statement for each column. With `drops_later`, a column that is to go only gives up its name. */
void alter_add_drops_and_renames(struct buf *out, const struct alteration *change, bool drops_later);

bool alter_retypes(const struct alteration *change, size_t column);
/* Does its type, its nullability or its default change? */
bool alter_redefines(const struct alteration *change, size_t column);

/* reshape.c */
/* Ends the destination's turn at reshaping, if it has it. */
void reshape_release(struct jdbc_dest *dest, bool committed);
bool jdbc_reshape(struct destination *base, const struct reshape *steps, size_t count, struct error *err);
bool jdbc_level(struct destination *base, struct sink *instance, const struct table *now, struct error *err);
bool jdbc_plan(struct destination *base, struct sink *instance, struct buf *statements, struct error *err);

/* load.c */
bool jdbc_load_begin(struct destination *base, struct sink *instance, unsigned flags, struct error *err);
bool jdbc_load_resume(
    struct destination *dest, struct sink *sink, const char *note, enum load_stage stage, struct error *err);
bool jdbc_load_end(struct destination *base, struct sink *instance, struct error *err);
/* Deletes the rows that a copy replaces. */
bool load_clear(struct jdbc_dest *dest, struct jdbc_sink *sink, struct error *err);
/* Moves the rows of the shadow into a target that stays, inside the transaction, and drops the shadow. */
bool load_pour(
    struct jdbc_dest *dest, struct jdbc_sink *sink, const struct admission *admission, struct error *err);
