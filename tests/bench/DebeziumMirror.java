import io.debezium.connector.jdbc.JdbcSinkConnectorTask;
import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;

/** Debezium's engine, handing each batch straight to its JDBC sink: no Kafka and no serialisation between them. */
public class DebeziumMirror {
    static long offset;

    static Properties load(String file) throws Exception {
        Properties settings = new Properties();
        settings.load(new FileReader(file));
        return settings;
    }

    public static void main(String[] arguments) throws Exception {
        Map<String, String> sinkSettings = new HashMap<>();
        load("sink.properties").forEach((key, value) -> sinkSettings.put((String) key, (String) value));
        JdbcSinkConnectorTask sink = new JdbcSinkConnectorTask();
        sink.start(sinkSettings);
        DebeziumEngine.create(Connect.class).using(load("source.properties")).notifying((events, committer) -> {
            List<SinkRecord> records = new ArrayList<>();
            for (ChangeEvent<SourceRecord, SourceRecord> event : events) {
                SourceRecord record = event.value();
                if (!record.topic().startsWith("__"))
                    records.add(new SinkRecord(record.topic(), 0, record.keySchema(), record.key(),
                            record.valueSchema(), record.value(), offset++));
            }
            sink.put(records);
            sink.preCommit(Map.of());
            if (!events.isEmpty())
                committer.markProcessed(events.get(events.size() - 1));
            committer.markBatchFinished();
        }).using((success, message, error) -> {
            System.err.println(message);
            if (error != null)
                error.printStackTrace();
            System.exit(1);
        }).build().run();
    }
}
