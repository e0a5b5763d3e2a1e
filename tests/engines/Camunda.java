import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import org.camunda.bpm.engine.ManagementService;
import org.camunda.bpm.engine.ProcessEngine;
import org.camunda.bpm.engine.RuntimeService;
import org.camunda.bpm.engine.delegate.BpmnError;
import org.camunda.bpm.engine.impl.cfg.StandaloneProcessEngineConfiguration;
import org.camunda.bpm.engine.impl.jobexecutor.DefaultJobExecutor;
import org.camunda.bpm.engine.runtime.ProcessInstance;

/** Camunda 7, with its job executor on. */
final class Camunda implements Engine {
  private final ProcessEngine engine;
  private final RuntimeService runtime;
  private final ManagementService management;

  Camunda(String url, String user, String password, Map<Object, Object> beans) {
    var executor = new DefaultJobExecutor();
    executor.setWaitTimeInMillis(50);
    executor.setMaxWait(100);
    var settings = new StandaloneProcessEngineConfiguration();
    settings.setJdbcDriver("org.postgresql.Driver").setJdbcUrl(url).setJdbcUsername(user).setJdbcPassword(password);
    settings.setDatabaseSchemaUpdate("true").setHistory("full");
    settings.setBeans(beans);
    settings.setEnforceHistoryTimeToLive(false);
    settings.setJobExecutor(executor).setJobExecutorActivate(true);
    engine = settings.buildProcessEngine();
    runtime = engine.getRuntimeService();
    management = engine.getManagementService();
  }

  public void deploy(Path model) throws Exception {
    var deployment = engine.getRepositoryService().createDeployment();
    deployment.addString(model.getFileName().toString(), Files.readString(model)).deploy();
  }

  public String start(String process, String businessKey, Map<String, Object> variables) {
    return runtime.startProcessInstanceByKey(process, businessKey, variables).getId();
  }

  public List<Move> moves(String instance) {
    var moves = new ArrayList<Move>();
    var tasks = engine.getTaskService();
    for (var task : tasks.createTaskQuery().processInstanceId(instance).list()) {
      moves.add(new Move(false, () -> tasks.complete(task.getId())));
    }
    for (var timer : management.createJobQuery().processInstanceId(instance).timers().list()) {
      moves.add(new Move(true, () -> management.setJobDuedate(timer.getId(), new Date())));
    }
    for (var event : runtime.createEventSubscriptionQuery().processInstanceId(instance).list()) {
      if (event.getEventType().equals("message")) {
        moves.add(new Move(true, () -> runtime.messageEventReceived(event.getEventName(), event.getExecutionId())));
      } else if (event.getEventType().equals("signal")) {
        moves.add(new Move(true, () -> runtime.signalEventReceived(event.getEventName(), event.getExecutionId())));
      }
    }
    var external = engine.getExternalTaskService();
    for (var task : external.createExternalTaskQuery().processInstanceId(instance).list()) {
      moves.add(new Move(false, () -> {
        external.lock(task.getId(), "worker", 60_000);
        external.complete(task.getId(), "worker");
      }));
    }
    for (var execution : runtime.createExecutionQuery().processInstanceId(instance).activityId("receive").list()) {
      moves.add(new Move(false, () -> runtime.signal(execution.getId())));
    }
    return moves;
  }

  public boolean isRunning(String instance) {
    return runtime.createProcessInstanceQuery().processInstanceId(instance).count() > 0;
  }

  public boolean isBusy(String instance) {
    return management.createJobQuery().processInstanceId(instance).executable().count() > 0;
  }

  public List<String> called(String instance) {
    var called = runtime.createProcessInstanceQuery().superProcessInstanceId(instance).list();
    return called.stream().map(ProcessInstance::getId).toList();
  }

  public void cancel(String instance) {
    // With no reason, which Camunda allows.
    runtime.deleteProcessInstance(instance, null);
  }

  public RuntimeException businessError(String code) {
    return new BpmnError(code);
  }

  public void close() {
    engine.close();
  }
}
