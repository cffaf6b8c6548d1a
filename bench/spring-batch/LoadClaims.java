import com.zaxxer.hikari.HikariDataSource;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.text.NumberFormat;
import java.text.SimpleDateFormat;
import java.time.LocalDate;
import java.util.Locale;
import java.util.Set;
import javax.sql.DataSource;
import org.springframework.batch.core.BatchStatus;
import org.springframework.batch.core.configuration.annotation.EnableBatchProcessing;
import org.springframework.batch.core.configuration.annotation.EnableJdbcJobRepository;
import org.springframework.batch.core.configuration.support.MapJobRegistry;
import org.springframework.batch.core.job.Job;
import org.springframework.batch.core.job.JobExecution;
import org.springframework.batch.core.job.builder.JobBuilder;
import org.springframework.batch.core.job.parameters.JobParameters;
import org.springframework.batch.core.launch.JobOperator;
import org.springframework.batch.core.listener.SkipListener;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.step.Step;
import org.springframework.batch.core.step.builder.ChunkOrientedStepBuilder;
import org.springframework.batch.infrastructure.item.database.JdbcBatchItemWriter;
import org.springframework.batch.infrastructure.item.database.builder.JdbcBatchItemWriterBuilder;
import org.springframework.batch.infrastructure.item.file.FlatFileItemReader;
import org.springframework.batch.infrastructure.item.file.FlatFileParseException;
import org.springframework.batch.infrastructure.item.file.builder.FlatFileItemReaderBuilder;
import org.springframework.batch.infrastructure.item.file.transform.DefaultFieldSetFactory;
import org.springframework.batch.infrastructure.item.file.transform.DelimitedLineTokenizer;
import org.springframework.batch.infrastructure.item.validator.ValidationException;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.io.FileSystemResource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;

/**
 * A restartable job that validates a CSV file of claims and loads it into PostgreSQL, where its job repository is too.
 * It takes the properties url, file and chunk, and one argument: start, recover or restart.
 */
@Configuration(proxyBeanMethods = false)
@EnableBatchProcessing
@EnableJdbcJobRepository
public class LoadClaims {
    private static final Set<String> STATUSES = Set.of("PAID", "OPEN", "DENY", "VOID");
    /** The repository is new for each load. */
    private static final long FIRST_EXECUTION = 1;

    record Claim(long id, String member, String provider, String name, LocalDate served, LocalDate filed,
            String diagnosis, int units, BigDecimal billed, BigDecimal allowed, String status, String note) {

        static Claim of(String[] fields) {
            return new Claim(Long.parseLong(fields[0]), fields[1], fields[2], fields[3], date(fields[4]),
                    date(fields[5]), fields[6], Integer.parseInt(fields[7]), new BigDecimal(fields[8]),
                    new BigDecimal(fields[9]), fields[10], fields[11].isEmpty() ? null : fields[11]);
        }

        /** As strict about the day as LocalDate.parse, and several times as fast. */
        private static LocalDate date(String text) {
            return LocalDate.of(Integer.parseInt(text, 0, 4, 10), Integer.parseInt(text, 5, 7, 10),
                    Integer.parseInt(text, 8, text.length(), 10));
        }

        Claim checked() {
            require(units >= 1 && units <= 99, "units_in_range");
            require(billed.signum() >= 0 && allowed.signum() >= 0, "not_negative");
            require(!served.isAfter(filed), "served_first");
            require(STATUSES.contains(status), "known_status");
            return this;
        }

        private static void require(boolean holds, String rule) {
            if (!holds) {
                throw new ValidationException(rule);
            }
        }

        void bind(PreparedStatement insert) throws SQLException {
            insert.setLong(1, id);
            insert.setString(2, member);
            insert.setString(3, provider);
            insert.setString(4, name);
            insert.setObject(5, served);
            insert.setObject(6, filed);
            insert.setString(7, diagnosis);
            insert.setInt(8, units);
            insert.setBigDecimal(9, billed);
            insert.setBigDecimal(10, allowed);
            insert.setString(11, status);
            insert.setString(12, note);
        }
    }

    /** Keeps what was skipped, in the chunk's transaction. */
    record Rejects(JdbcTemplate database) implements SkipListener<Claim, Claim> {
        @Override
        public void onSkipInRead(Throwable cause) {
            keep(((FlatFileParseException) cause).getInput(), cause.getCause());
        }

        @Override
        public void onSkipInProcess(Claim claim, Throwable cause) {
            keep(claim.toString(), cause);
        }

        private void keep(String input, Throwable cause) {
            database.update("insert into rejects values (?, ?)", input, cause.getMessage());
        }
    }

    /** Leaves in the file jvm-times the milliseconds that starting took, and those of collecting garbage after it. */
    public static void main(String[] arguments) throws Exception {
        var context = new AnnotationConfigApplicationContext(LoadClaims.class);
        JobOperator operator = context.getBean(JobOperator.class);
        JobRepository repository = context.getBean(JobRepository.class);
        long collected = collecting();
        long startUp = ManagementFactory.getRuntimeMXBean().getUptime();
        boolean worked = switch (arguments[0]) {
            case "start" -> completed(operator.start(context.getBean(Job.class), new JobParameters()));
            case "recover" -> !operator.recover(repository.getJobExecution(FIRST_EXECUTION)).isRunning();
            case "restart" -> completed(operator.restart(repository.getJobExecution(FIRST_EXECUTION)));
            default -> throw new IllegalArgumentException(arguments[0]);
        };
        Files.writeString(Path.of("jvm-times"), startUp + " " + (collecting() - collected));
        System.exit(worked ? 0 : 1);
    }

    private static boolean completed(JobExecution execution) {
        execution.getAllFailureExceptions().forEach(Throwable::printStackTrace);
        return execution.getStatus() == BatchStatus.COMPLETED;
    }

    private static long collecting() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
                .mapToLong(GarbageCollectorMXBean::getCollectionTime).sum();
    }

    @Bean
    DataSource dataSource() {
        var database = new HikariDataSource();
        database.setJdbcUrl(System.getProperty("url"));
        database.setMaximumPoolSize(2);
        database.addDataSourceProperty("reWriteBatchedInserts", "true");
        return database;
    }

    @Bean
    JdbcTransactionManager transactionManager(DataSource database) {
        return new JdbcTransactionManager(database);
    }

    @Bean
    MapJobRegistry jobRegistry() {
        return new MapJobRegistry();
    }

    @Bean
    Job claims(JobRepository repository, JdbcTransactionManager transactions, DataSource database) {
        Step load = new ChunkOrientedStepBuilder<Claim, Claim>("load", repository, Integer.getInteger("chunk"))
                .transactionManager(transactions)
                .reader(reader())
                .processor(Claim::checked)
                .writer(writer(database))
                .faultTolerant()
                .skip(FlatFileParseException.class, ValidationException.class)
                .skipLimit(Long.MAX_VALUE)
                .skipListener(new Rejects(new JdbcTemplate(database)))
                .build();
        return new JobBuilder("claims", repository).start(load).build();
    }

    private static FlatFileItemReader<Claim> reader() {
        var tokenizer = new DelimitedLineTokenizer();
        // Otherwise it makes both formats anew for each line.
        tokenizer.setFieldSetFactory(
                new DefaultFieldSetFactory(new SimpleDateFormat("yyyy-MM-dd"), NumberFormat.getInstance(Locale.US)));
        return new FlatFileItemReaderBuilder<Claim>()
                .name("claims")
                .resource(new FileSystemResource(System.getProperty("file")))
                .linesToSkip(1)
                .lineMapper((line, number) -> Claim.of(tokenizer.tokenize(line).getValues()))
                .build();
    }

    private static JdbcBatchItemWriter<Claim> writer(DataSource database) {
        return new JdbcBatchItemWriterBuilder<Claim>()
                .dataSource(database)
                .sql("insert into claims values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
                .itemPreparedStatementSetter(Claim::bind)
                .assertUpdates(false)
                .build();
    }
}
