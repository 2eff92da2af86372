/* config: what a job says about a PostgreSQL source. */
#pragma once

#include "cdc/choice.h"
#include "cdc/settings.h"
#include "lib/postgres.h"

enum pg_startup { STARTUP_COPY, STARTUP_COPY_ONLY, STARTUP_LATEST, STARTUP_SLOT };

struct pg_config {
	struct arena arena;
	struct sql_address address;
	struct choice choice;
	struct names schemas;
	const char *slot, *publication;
	bool may_publish; /* we may create the publication if it is missing */
	enum pg_startup startup;
	bool schema_changes;
};

extern const struct option_spec pg_options[], pg_flink_options[];

/* Call pg_config_free() either way. */
bool pg_config_read(struct pg_config *config, const struct node *section, const struct settings *settings,
    const char *label, struct error *err);
void pg_config_free(struct pg_config *config);
bool pg_config_matches(const struct pg_config *config, const char *schema, const char *name);

/* A session in which names mean the system's objects, and no row is hidden. */
struct sql *pg_connect(const struct sql_address *address, enum postgres_mode mode, struct error *err);
