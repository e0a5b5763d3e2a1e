"""A weir scenario driver for SpiffWorkflow 3. docs/scenarios.md describes the protocol.

User and manual tasks wait for weir to complete them. Everything else is run by the engine, and only reported.
"""

import json
import queue
import sys
import threading
from typing import Any

from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnEvent, BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser
from SpiffWorkflow.bpmn.serializer import BpmnWorkflowSerializer
from SpiffWorkflow.bpmn.specs.event_definitions import ErrorEventDefinition, SignalEventDefinition
from SpiffWorkflow.bpmn.specs.mixins.events.intermediate_event import IntermediateCatchEvent
from SpiffWorkflow.bpmn.specs.mixins.multiinstance_task import LoopTask
from SpiffWorkflow.exceptions import SpiffWorkflowException
from SpiffWorkflow.task import Task

Message = dict[str, Any]
TIMER_SECONDS = 0.05
ENDINGS = {TaskState.COMPLETED: "ok", TaskState.ERROR: "failed", TaskState.CANCELLED: "cancelled"}
SERIALIZER = BpmnWorkflowSerializer()
PROTOCOL = sys.stdout


def say(kind: str, **fields: object) -> None:
    PROTOCOL.write(json.dumps({"type": kind, **fields}, default=str) + "\n")


class Instance:
    """One workflow, and what has been reported of it."""

    def __init__(self, name: str, workflow: BpmnWorkflow) -> None:
        self.name = name
        self.workflow = workflow
        self.stored: str | None = None
        self.reported: set[str] = set()
        self.active: dict[str, Task] = {}
        self.is_finished = False

    def obey(self, command: Message) -> None:
        """Carries out a command, then lets the engine run until it waits."""
        try:
            getattr(self, command["type"])(command)
            if self.stored is None and not self.is_finished:
                self.workflow.do_engine_steps(self.observe, self.observe)
                self.observe()
                if self.workflow.is_completed():
                    self.finish("ok" if self.workflow.success else "cancelled")
        except SpiffWorkflowException as error:
            self.observe()
            self.finish("failed", error=str(error))

    def start(self, command: Message) -> None:
        self.workflow.get_next_task(state=TaskState.READY).set_data(**command["data"])

    def complete(self, command: Message) -> None:
        # The engine may have cancelled the task while the command was on its way.
        if task := self.active.get(command["task"]):
            task.set_data(**command["outputs"])
            task.run()

    def fail(self, command: Message) -> None:
        if task := self.active.pop(command["task"], None):
            say("ended", instance=self.name, task=command["task"], status="failed")
            self.workflow.catch(BpmnEvent(ErrorEventDefinition(command["error"], command["error"])))
            self.workflow.do_engine_steps(self.observe, self.observe)
            if not task.has_state(TaskState.FINISHED_MASK):
                self.workflow.cancel()
                self.observe()
                self.finish("failed", error=f"nothing catches the error {command['error']}")

    def signal(self, command: Message) -> None:
        self.workflow.catch(BpmnEvent(SignalEventDefinition(command["name"])))

    def suspend(self, _: Message) -> None:
        self.stored = SERIALIZER.serialize_json(self.workflow)

    def resume(self, _: Message) -> None:
        """Goes on from the stored text alone."""
        self.workflow, self.stored = SERIALIZER.deserialize_json(self.stored), None

    def tick(self, _: Message) -> None:
        self.workflow.refresh_timers()

    def observe(self, _: Task | None = None) -> None:
        """Reports what has ended since the last look, and then what has started."""
        tasks = {str(task.id): task for task in self.workflow.get_tasks()}
        for key, last_seen in list(self.active.items()):
            task = self.active[key] = tasks.get(key, last_seen)
            if status := ENDINGS.get(task.state if key in tasks else TaskState.CANCELLED):
                del self.active[key]
                say("ended", instance=self.name, task=key, status=status, outputs=task.data)
        for key, task in tasks.items():
            if key not in self.reported and is_under_way(task):
                self.reported.add(key)
                self.active[key] = task
                spec = task.task_spec
                say("started", instance=self.name, task=key, activity=spec.bpmn_id, inputs=task.data, waits=spec.manual)

    def finish(self, status: str, error: str | None = None) -> None:
        self.is_finished = True
        say("finished", instance=self.name, status=status, data=self.workflow.data, error=error)


def is_under_way(task: Task) -> bool:
    spec = task.task_spec
    # The engine's own helper tasks have no id, and a loop is reported through its rounds.
    if spec.bpmn_id is None or isinstance(spec, LoopTask):
        return False
    waiting = TaskState.WAITING if isinstance(spec, IntermediateCatchEvent) else 0
    return bool(task.has_state(TaskState.READY | TaskState.STARTED | waiting))


class Driver:
    def __init__(self) -> None:
        self.parser = BpmnParser()
        self.instances: dict[str, Instance] = {}

    def obey(self, command: Message) -> None:
        if command["type"] == "load":
            self.parser.add_bpmn_files(command["models"])
            say("ready")
        elif command["type"] == "ping":
            say("pong")
        else:
            name = command["instance"]
            if command["type"] == "start":
                process = command["process"] or self.parser.get_process_ids()[0]
                workflow = BpmnWorkflow(self.parser.get_spec(process), self.parser.get_subprocess_specs(process))
                self.instances[name] = Instance(name, workflow)
            if not self.instances[name].is_finished:
                self.instances[name].obey(command)

    def fire_timers(self) -> None:
        for name, instance in self.instances.items():
            if instance.stored is None and instance.workflow.waiting_events():
                self.obey({"type": "tick", "instance": name})


def main() -> None:
    # A script task's print() must not land in the protocol.
    sys.stdout = sys.stderr
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        for line in sys.stdin:
            lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    driver = Driver()
    while True:
        try:
            if not (line := lines.get(timeout=TIMER_SECONDS)):
                return
            driver.obey(json.loads(line))
        except queue.Empty:
            driver.fire_timers()
        PROTOCOL.flush()


if __name__ == "__main__":
    main()
