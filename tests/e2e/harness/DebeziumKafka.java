import io.debezium.connector.jdbc.JdbcSinkConnectorTask;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.io.FileReader;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;

/** What a Connect worker does for Debezium: "produce SERVERS" runs its source, "consume SERVERS TOPIC" its sink. */
public class DebeziumKafka {
    static void produce(Properties settings, String servers) {
        var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", servers, "compression.type", "lz4",
                "batch.size", 1000000, "linger.ms", 2), new ByteArraySerializer(), new ByteArraySerializer());
        DebeziumEngine.create(JsonByteArray.class).using(settings).notifying((events, committer) -> {
            for (ChangeEvent<byte[], byte[]> event : events)
                producer.send(new ProducerRecord<>(event.destination(), event.key(), event.value()));
            producer.flush();
            if (!events.isEmpty())
                committer.markProcessed(events.get(events.size() - 1));
            committer.markBatchFinished();
        }).using((success, message, error) -> {
            if (error != null)
                error.printStackTrace();
            System.exit(1);
        }).build().run();
    }

    static void consume(Properties settings, String servers, String topic) {
        Map<String, String> sinkSettings = new HashMap<>();
        settings.forEach((key, value) -> sinkSettings.put((String) key, (String) value));
        var sink = new JdbcSinkConnectorTask();
        sink.start(sinkSettings);
        var converter = new JsonConverter();
        converter.configure(Map.of(), false);
        var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", servers,
                "auto.offset.reset", "earliest"), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        var partition = new TopicPartition(topic, 0);
        consumer.assign(List.of(partition));
        for (long end = consumer.endOffsets(List.of(partition)).get(partition); consumer.position(partition) < end;) {
            List<SinkRecord> records = new ArrayList<>();
            for (var message : consumer.poll(Duration.ofSeconds(1))) {
                var key = converter.toConnectData(topic, message.key());
                var value = converter.toConnectData(topic, message.value());
                records.add(new SinkRecord(topic, 0, key.schema(), key.value(), value.schema(), value.value(),
                        message.offset()));
            }
            sink.put(records);
        }
        sink.put(List.of()); // It reports a failure at the next call.
    }

    public static void main(String[] arguments) throws Exception {
        Properties settings = new Properties();
        settings.load(new FileReader("debezium.properties"));
        if (arguments[0].equals("produce"))
            produce(settings, arguments[1]);
        else
            consume(settings, arguments[1], arguments[2]);
        System.exit(0);
    }
}
