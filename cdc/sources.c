#include "cdc/source.h"

#include "cdc/fake/fake.h"
#include "cdc/jdbc/source.h"
#include "cdc/kafka/kafka.h"
#include "cdc/mysql/source.h"
#include "cdc/postgres/postgres.h"
#include "cdc/values/values.h"

const struct source_ops *const source_plugins[] = {
	&mysql_cdc_source,
	&fake_source,
	&postgres_source,
	&jdbc_source_ops,
	&values_source,
	&kafka_source,
	NULL,
};

void listing_free(struct listing *listing)
{
	VEC_FOREACH (listed, listing) {
		table_unref(listed->table);
		free(listed->problem);
	}
	VEC_FREE(listing);
}
