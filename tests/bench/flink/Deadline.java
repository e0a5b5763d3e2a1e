import java.io.Serializable;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.functions.TimedOutPartialMatchHandler;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.annotation.JsonProperty;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectReader;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/**
 * Flink CEP on a sorted log: prints each case that is not registered and delivered within five minutes of being
 * received, then the job's own running time. Arguments: the log, and the parallelism.
 */
public class Deadline {
  static final OutputTag<String> LATE = new OutputTag<>("late") {};

  public static class Line {
    @JsonProperty("case")
    public String key;

    public String activity;
    public String time;
  }

  /** A plain object, so that Flink uses its fast serialiser. */
  public static class Event implements Serializable {
    public String key;
    public String activity;
    public long millis;
  }

  public static class Parse implements MapFunction<String, Event> {
    static final ObjectReader READER = new ObjectMapper().readerFor(Line.class);

    @Override
    public Event map(String text) throws Exception {
      Line line = READER.readValue(text);
      Event event = new Event();
      event.key = line.key;
      event.activity = line.activity;
      event.millis = Instant.parse(line.time).toEpochMilli();
      return event;
    }
  }

  public static class Report extends PatternProcessFunction<Event, String>
      implements TimedOutPartialMatchHandler<Event> {
    @Override
    public void processMatch(Map<String, List<Event>> match, Context context, Collector<String> out) {}

    @Override
    public void processTimedOutMatch(Map<String, List<Event>> match, Context context) {
      context.output(LATE, match.get("received").get(0).key);
    }
  }

  static SimpleCondition<Event> is(String activity) {
    return SimpleCondition.of(event -> event.activity.equals(activity));
  }

  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(Integer.parseInt(args[1]));
    env.getConfig().enableObjectReuse();
    FileSource<String> log = FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(args[0])).build();
    DataStream<Event> events =
        env.fromSource(log, WatermarkStrategy.noWatermarks(), "log")
            .setParallelism(1)
            .map(new Parse())
            .setParallelism(1)
            .assignTimestampsAndWatermarks(
                WatermarkStrategy.<Event>forMonotonousTimestamps().withTimestampAssigner((event, x) -> event.millis));
    // Flink's window leaves out its end, and exactly five minutes is on time.
    Pattern<Event, Event> pattern =
        Pattern.<Event>begin("received").where(is("received"))
            .followedBy("registered").where(is("registered"))
            .followedBy("delivered").where(is("delivered"))
            .within(Duration.ofMinutes(5).plusMillis(1));
    CEP.pattern(events.keyBy(event -> event.key), pattern)
        .process(new Report())
        .getSideOutput(LATE)
        .print()
        .setParallelism(1);
    System.out.println(env.execute().getNetRuntime());
  }
}
