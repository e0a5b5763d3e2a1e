import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.flowable.common.engine.impl.history.HistoryLevel;
import org.flowable.engine.ManagementService;
import org.flowable.engine.ProcessEngine;
import org.flowable.engine.RuntimeService;
import org.flowable.engine.delegate.BpmnError;
import org.flowable.engine.impl.cfg.StandaloneProcessEngineConfiguration;
import org.flowable.engine.runtime.ProcessInstance;

/** Flowable, with its async executor on. */
final class Flowable implements Engine {
  private final ProcessEngine engine;
  private final RuntimeService runtime;
  private final ManagementService management;

  Flowable(String url, String user, String password, Map<Object, Object> beans) {
    var settings = new StandaloneProcessEngineConfiguration();
    settings.setJdbcDriver("org.postgresql.Driver").setJdbcUrl(url).setJdbcUsername(user).setJdbcPassword(password);
    settings.setDatabaseSchemaUpdate("true").setHistoryLevel(HistoryLevel.AUDIT);
    settings.setBeans(beans);
    settings.setDisableIdmEngine(true).setDisableEventRegistry(true);
    settings.setCreateDiagramOnDeploy(false);
    settings.setAsyncExecutorActivate(true).setAsyncFailedJobWaitTime(3);
    settings.getAsyncExecutorConfiguration().setDefaultAsyncJobAcquireWaitTime(Duration.ofMillis(100));
    settings.getAsyncExecutorConfiguration().setDefaultTimerJobAcquireWaitTime(Duration.ofMillis(100));
    engine = settings.buildProcessEngine();
    runtime = engine.getRuntimeService();
    management = engine.getManagementService();
  }

  public void deploy(Path model) throws Exception {
    var deployment = engine.getRepositoryService().createDeployment();
    deployment.addBytes(model.getFileName().toString(), Files.readAllBytes(model)).deploy();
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
    for (var timer : management.createTimerJobQuery().processInstanceId(instance).timers().list()) {
      moves.add(new Move(true, () -> management.moveTimerToExecutableJob(timer.getId())));
    }
    for (var event : runtime.createEventSubscriptionQuery().processInstanceId(instance).list()) {
      if (event.getEventType().equals("message")) {
        moves.add(new Move(true, () -> runtime.messageEventReceived(event.getEventName(), event.getExecutionId())));
      } else if (event.getEventType().equals("signal")) {
        moves.add(new Move(true, () -> runtime.signalEventReceived(event.getEventName(), event.getExecutionId())));
      }
    }
    for (var execution : runtime.createExecutionQuery().processInstanceId(instance).list()) {
      String id = execution.getId();
      String element = String.valueOf(execution.getActivityId());
      if (element.startsWith("receive")) {
        moves.add(new Move(false, () -> runtime.trigger(id)));
      } else if (element.startsWith("external")) {
        moves.add(new Move(false, () -> work(instance)));
      } else if (element.startsWith("adhoc")) {
        for (var node : runtime.getEnabledActivitiesFromAdhocSubProcess(id)) {
          moves.add(new Move(true, () -> runtime.executeActivityInAdhocSubProcess(id, node.getId())));
        }
      }
    }
    return moves;
  }

  /** Each instance has a topic of its own. */
  private void work(String instance) {
    var wanted = management.createExternalWorkerJobAcquireBuilder().topic(instance, Duration.ofMinutes(1));
    for (var job : wanted.acquireAndLock(1, "worker")) {
      management.createExternalWorkerCompletionBuilder(job.getId(), "worker").complete();
    }
  }

  public boolean isRunning(String instance) {
    return runtime.createProcessInstanceQuery().processInstanceId(instance).count() > 0;
  }

  public boolean isBusy(String instance) {
    var retries = management.createTimerJobQuery().processInstanceId(instance).withException().messages();
    return management.createJobQuery().processInstanceId(instance).count() + retries.count() > 0;
  }

  public List<String> called(String instance) {
    var called = runtime.createProcessInstanceQuery().superProcessInstanceId(instance).list();
    return called.stream().map(ProcessInstance::getId).toList();
  }

  public void cancel(String instance) {
    runtime.deleteProcessInstance(instance, "the customer changed their mind");
  }

  public RuntimeException businessError(String code) {
    return new BpmnError(code);
  }

  public void close() {
    engine.close();
  }
}
