import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** What the player needs of a BPMN engine. */
interface Engine extends AutoCloseable {
  /** Something that the outside world can do to an instance. A rare one is an event that need never come. */
  record Move(boolean isRare, Runnable make) {}

  void deploy(Path model) throws Exception;

  /** Returns the instance's id. */
  String start(String process, String businessKey, Map<String, Object> variables);

  List<Move> moves(String instance);

  boolean isRunning(String instance);

  /** Whether the async executor has work left for the instance. */
  boolean isBusy(String instance);

  /** The running instances that this one has called. */
  List<String> called(String instance);

  void cancel(String instance);

  RuntimeException businessError(String code);
}
