import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;

/**
 * Deploys a folder of models on an engine, and plays the outside world for instances of each.
 *
 * <p>Arguments: ENGINE JDBC_URL USER PASSWORD FOLDER INSTANCES. A file is called PROCESS.VERSION.bpmn. It prints
 * `id,process,fate` for each instance, where the fate is `ended`, `running` or `cancelled`.
 */
public final class Player {
  private static final int MOST_MOVES = 60;
  private static final long PATIENCE_NANOS = 15_000_000_000L;
  private static Engine engine;

  /** What the models' expressions call. */
  public static final class World {
    private final Random random = new Random(1);
    private final Set<String> failed = ConcurrentHashMap.newKeySet();

    public boolean chance(long percent) {
      return random.nextInt(100) < percent;
    }

    /** Half of all work takes no time, so that steps share a millisecond. */
    public void work() throws InterruptedException {
      Thread.sleep(Math.max(0, random.nextInt(6) - 2));
    }

    public void mayThrow(String code) {
      if (chance(40)) {
        throw engine.businessError(code);
      }
    }

    public void failOnce(String instance) {
      if (failed.add(instance)) {
        throw new IllegalStateException("the bank is not answering");
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    Map<Object, Object> beans = Map.of("world", new World());
    engine = arguments[0].equals("flowable")
        ? new Flowable(arguments[1], arguments[2], arguments[3], beans)
        : new Camunda(arguments[1], arguments[2], arguments[3], beans);
    var plays = new ArrayList<Callable<String>>();
    for (Path model : Files.list(Path.of(arguments[4])).sorted().toList()) {
      engine.deploy(model);
      String process = model.getFileName().toString().split("\\.")[0];
      for (int number = 0; number < Integer.parseInt(arguments[5]); number++) {
        plays.add(start(process, number));
      }
    }
    var players = Executors.newFixedThreadPool(6);
    for (var played : players.invokeAll(plays)) {
      System.out.println(played.get());
    }
    engine.close();
    System.exit(0);
  }

  /** Starts an instance, and returns the rest of its play. Of every six, one is left running and one is cancelled. */
  private static Callable<String> start(String process, int number) {
    Map<String, Object> variables = Map.of("items", (number + 2) % 4, "amount", 100 * number, "card", "secret");
    String instance = engine.start(process, process + "-" + number, variables);
    var random = new Random(process.hashCode() + number * 7919L);
    int moves = number % 6 < 4 ? MOST_MOVES : random.nextInt(3);
    return () -> {
      for (int move = 0; move < moves && move(instance, random); move++) {}
      settle(instance);
      boolean isCancelled = number % 6 == 5 && attempt(() -> engine.cancel(instance));
      String fate = isCancelled ? "cancelled" : engine.isRunning(instance) ? "running" : "ended";
      return String.join(",", instance, process, fate);
    };
  }

  /** Returns whether there was a move to make. Flowable can leave its model when a move races its async executor. */
  private static boolean move(String instance, Random random) throws InterruptedException {
    settle(instance);
    List<Engine.Move> moves = moves(instance);
    var usual = moves.stream().filter(move -> !move.isRare()).toList();
    var choice = usual.isEmpty() || random.nextInt(3) == 0 ? moves : usual;
    if (!choice.isEmpty()) {
      attempt(choice.get(random.nextInt(choice.size())).make());
    }
    return !choice.isEmpty();
  }

  private static List<Engine.Move> moves(String instance) {
    var moves = new ArrayList<Engine.Move>();
    attempt(() -> moves.addAll(engine.moves(instance)));
    engine.called(instance).forEach(called -> moves.addAll(moves(called)));
    return moves;
  }

  private static void settle(String instance) throws InterruptedException {
    long deadline = System.nanoTime() + PATIENCE_NANOS;
    do {
      for (String called : engine.called(instance)) {
        settle(called);
      }
      Thread.sleep(10);
          // Twice, as a job may be between two tables.
    } while ((engine.isBusy(instance) || engine.isBusy(instance)) && System.nanoTime() < deadline);
  }

  /** A move that loses a race is rolled back, and leaves no history. */
  private static boolean attempt(Runnable move) {
    try {
      move.run();
      return true;
    } catch (RuntimeException lost) {
      return false;
    }
  }
}
