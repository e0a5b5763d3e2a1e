"""The shipped driver on a SpiffWorkflow that has been broken on purpose: broken_engine.py FAULT."""

import sys
from pathlib import Path

from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn.serializer import BpmnWorkflowSerializer
from SpiffWorkflow.bpmn.specs.defaults import ParallelGateway, UserTask
from SpiffWorkflow.task import Task


def early_join():
    ParallelGateway._check_threshold_unstructured = lambda self, task: True


def run_twice():
    complete = UserTask._on_complete

    def complete_and_repeat_the_next(self, task):
        for spec in self.outputs:
            if isinstance(spec, UserTask):
                task._add_child(spec, TaskState.FUTURE).triggered = True
        complete(self, task)

    UserTask._on_complete = complete_and_repeat_the_next


def leak():
    last_written, set_data, inherit = {}, Task.set_data, Task._inherit_data

    def remember(task, **data):
        last_written.update({name: (task.workflow.top_workflow.task_tree.id, value) for name, value in data.items()})
        set_data(task, **data)

    def inherit_from_others_too(task):
        inherit(task)
        own = task.workflow.top_workflow.task_tree.id
        task.data.update({name: value for name, (writer, value) in last_written.items() if writer != own})

    Task.set_data, Task._inherit_data = remember, inherit_from_others_too


def amnesia():
    restore = BpmnWorkflowSerializer.deserialize_json

    def restore_without_data(self, text):
        workflow = restore(self, text)
        for task in workflow.get_tasks():
            task.data = {}
        return workflow

    BpmnWorkflowSerializer.deserialize_json = restore_without_data


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    sys.path.append(str(Path(__file__).parents[2] / "config/scenarios"))
    import spiff_driver

    spiff_driver.main()
