#include "transform/sql.h"

#include "transform/projection.h"

struct sql_step {
	struct step step;
	struct arena arena;
	const char *query;
	int engine;
	struct projection projection;
	struct cascade_chains chains;
};

static const struct option_spec options[] = {
	{ "query", .type = OPTION_STRING, .offset = offsetof(struct sql_step, query), .required = true },
	{ "engine", .type = OPTION_ENUM, .offset = offsetof(struct sql_step, engine),
	    .choices = (const char *const[]){ "ZETA", "INTERNAL", NULL } },
	{ 0 },
};

static void destroy(struct step *step)
{
	struct sql_step *sql = container_of(step, struct sql_step, step);
	cascade_chains_free(&sql->chains);
	arena_free(&sql->arena);
	free(sql);
}

static struct step *configure(const struct node *section, const struct settings *settings, struct error *err)
{
	struct sql_step *sql = NEW(struct sql_step);
	const struct node *at = option_find(section, "query");
	sql->projection =
	    (struct projection){ ZETA, settings, zone_find(settings->zone, err), .items_at = at, .filter_at = at };
	if (sql->projection.zone != NULL && options_read(options, section, sql, &sql->arena, err)) {
		if (syntax_parse_query(sql->query, &sql->projection.select, &sql->arena, err))
			return &sql->step;
		error_prefix(err, "invalid query");
		node_blame(at, err);
	}
	destroy(&sql->step);
	return NULL;
}

static struct binding *bind(struct step *step, const struct table *in, struct error *err)
{
	struct sql_step *sql = container_of(step, struct sql_step, step);
	return projection_bind(&sql->projection, in, &sql->chains, err);
}

const struct step_ops sql_step = {
	.name = "Sql", .options = options, .configure = configure, .bind = bind, .destroy = destroy
};
