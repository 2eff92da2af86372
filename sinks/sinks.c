#include "sinks/sink.h"

#include "sinks/assert/assert.h"
#include "sinks/clickhouse/clickhouse.h"
#include "sinks/console.h"
#include "sinks/file/file_sinks.h"
#include "sinks/jdbc/jdbc.h"
#include "sinks/kafka/kafka.h"
#include "sinks/redis/redis.h"
#include "sinks/values/values.h"

const struct sink_ops *const sink_plugins[] = {
	&jdbc_sink_ops,
	&console_sink,
	&assert_sink,
	&values_sink,
	&local_file_sink,
	&csv_sink,
	&clickhouse_sink,
	&redis_sink,
	&kafka_sink,
	NULL,
};
