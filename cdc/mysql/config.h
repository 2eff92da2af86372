/* config: the source's options, in either job format. */
#pragma once

#include "cdc/choice.h"
#include "cdc/mysql/binlog.h"
#include "cdc/mysql/definition.h"
#include "cdc/source.h"

enum startup { START_INITIAL, START_EARLIEST, START_LATEST, START_SPECIFIC, START_TIMESTAMP, START_SNAPSHOT };
enum stopping { STOP_NEVER, STOP_LATEST, STOP_SPECIFIC };

/* Readers of the log that can run at once. Two with one server id would throw each other off. */
enum log_use { USE_STREAM, USE_COPY, USE_STREAM_SEARCH, USE_COPY_SEARCH, USE_LOCATE, LOG_USES };

struct mysql_config {
	struct arena arena;
	struct sql_address address;
	struct choice choice;
	enum startup startup;
	enum stopping stopping;
	struct place start, stop; /* of the specific modes */
	int64_t start_time_ms;
	uint32_t server_ids[LOG_USES];
	bool narrow_is_boolean, follows_ddl;

	/* Options that the above are made from. */
	const char *url, *host, *user, *password, *server_id, *start_file, *start_gtids, *stop_file,
	    *connect_timeout;
	int64_t port, start_offset, stop_offset, connect_timeout_ms;
	const struct node *debezium;
};

extern const struct option_spec mysql_cdc_options[], mysql_flink_options[];

/* `config` starts as zero, and needs mysql_config_free() either way. */
bool mysql_config_read(struct mysql_config *config, const struct node *section, const struct settings *settings,
    const char *label, struct error *err);
void mysql_config_free(struct mysql_config *config);

static inline struct log_access mysql_config_access(const struct mysql_config *config, enum log_use use)
{
	return (struct log_access){ &config->address, config->server_ids[use] };
}

static inline struct table_rules mysql_config_rules(const struct mysql_config *config, const struct server *server)
{
	return (struct table_rules){ server, &config->choice, config->narrow_is_boolean };
}
