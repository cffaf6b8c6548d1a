import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.rabbitmq.client.Channel;
import com.zaxxer.hikari.HikariDataSource;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import org.apache.camel.Exchange;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jackson.JacksonDataFormat;
import org.apache.camel.component.springrabbit.SpringRabbitMQConstants;
import org.apache.camel.component.sql.SqlEndpoint;
import org.apache.camel.main.Main;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;

/**
 * JSON messages from a RabbitMQ queue into PostgreSQL, in order, and acknowledged after their commit. With a batch of 1
 * it is the route as Camel gives it. With more, our own code gathers the rows and acknowledges them.
 */
public final class QueueToTable extends RouteBuilder {
    private static final int BATCH = Integer.getInteger("batch", 1000);

    private final String queue;
    private final String insert;

    private QueueToTable(String queue, String insert) {
        this.queue = queue;
        this.insert = insert;
    }

    public static void main(String[] arguments) throws Exception {
        HikariDataSource database = new HikariDataSource();
        database.setJdbcUrl(arguments[2]);
        database.setMaximumPoolSize(1);
        database.addDataSourceProperty("reWriteBatchedInserts", "true");
        database.addDataSourceProperty("stringtype", "unspecified");
        database.getConnection().close();

        Main main = new Main();
        main.bind("rabbit", new CachingConnectionFactory(URI.create(arguments[0])));
        main.bind("database", database);
        main.configure().withJmxEnabled(false).withStreamCachingEnabled(false).withShutdownTimeout(1);
        main.configure().addRoutesBuilder(new QueueToTable(arguments[1], arguments[3]));
        main.start();
        System.out.println("ready");
        Thread.currentThread().join();
    }

    @Override
    public void configure() {
        // A later acknowledgement would cover a batch that failed.
        onException(Exception.class).process(exchange -> {
            exchange.getProperty(Exchange.EXCEPTION_CAUGHT, Exception.class).printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        ObjectMapper json = new ObjectMapper().enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS);
        String sql = "sql:insert?dataSource=#database&batch=" + (BATCH > 1);
        SqlEndpoint table = getContext().getEndpoint(sql, SqlEndpoint.class);
        table.setQuery(insert.replace(":#", ":?"));

        String source = "spring-rabbitmq:default?autoDeclare=false&queues=" + queue;
        if (BATCH == 1) {
            from(source).unmarshal(new JacksonDataFormat(json, Map.class)).to(table);
            return;
        }
        from(source + "&acknowledgeMode=MANUAL&prefetchCount=" + 4 * BATCH)
                .unmarshal(new JacksonDataFormat(json, Map.class))
                .aggregate(constant(true), QueueToTable::gather)
                .completionSize(BATCH)
                .completionInterval(100)
                .executorService(Executors.newSingleThreadExecutor())
                .to(table)
                .process(QueueToTable::acknowledge);
    }

    @SuppressWarnings("unchecked")
    private static Exchange gather(Exchange batch, Exchange next) {
        List<Object> rows = batch == null ? new ArrayList<>(BATCH) : batch.getIn().getBody(List.class);
        Exchange gathered = batch == null ? next : batch;
        rows.add(next.getIn().getBody());
        gathered.getIn().setBody(rows);
        gathered.setProperty("lastTag", next.getIn().getHeader(SpringRabbitMQConstants.DELIVERY_TAG));
        return gathered;
    }

    private static void acknowledge(Exchange batch) throws Exception {
        Channel channel = batch.getProperty(SpringRabbitMQConstants.CHANNEL, Channel.class);
        channel.basicAck(batch.getProperty("lastTag", Long.class), true);
    }
}
