/* In a build without librdkafka, the source and the sink exist only to say so. */
#include "cdc/kafka/kafka.h"
#include "sinks/kafka/kafka.h"

static void *refuse(const struct node *section, struct error *err)
{
	node_error(section, err, "this st-agent was built without Kafka");
	error_hint(err, "Install librdkafka-dev, and build it again.");
	return NULL;
}

static struct source *configure_source(
    const struct node *section, const struct settings *settings UNUSED, const char *label UNUSED, struct error *err)
{
	return refuse(section, err);
}

static struct sink_proto *configure_sink(
    const struct node *section, const struct settings *settings UNUSED, struct error *err)
{
	return refuse(section, err);
}

const struct source_ops kafka_source = { .name = "Kafka", .configure = configure_source };
const struct sink_ops kafka_sink = { .name = "Kafka", .configure = configure_sink };
