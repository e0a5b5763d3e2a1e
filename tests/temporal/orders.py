"""Runs orders on a Temporal server.

`orders.py ADDRESS open N` starts N orders and returns once each has been charged and waits for approval.
`orders.py ADDRESS close N` approves them and returns once they have been shipped.
`orders.py ADDRESS reset N` resets each to just after its charge.
`orders.py ADDRESS histories N` prints the history of each of their runs.
`orders.py ADDRESS pings N` runs N workflows that end at once.
"""

import asyncio
import json
import sys
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

QUEUE = "shop"
TIMEOUT = timedelta(minutes=1)


class Till:
    """Lets no charge end until all have begun, so that every two overlap."""

    def __init__(self, orders: int) -> None:
        self.all_begun = asyncio.Barrier(orders)

    @activity.defn
    async def charge(self) -> str:
        await self.all_begun.wait()
        return "a receipt that weir has no use for"


@activity.defn
async def ship() -> None:
    raise RuntimeError("the van is full")


@workflow.defn
class Order:
    def __init__(self) -> None:
        self.charged = False
        self.approved = False

    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity("charge", start_to_close_timeout=TIMEOUT)
        self.charged = True
        await workflow.wait_condition(lambda: self.approved)
        try:
            await workflow.execute_activity(
                ship, start_to_close_timeout=TIMEOUT, retry_policy=RetryPolicy(maximum_attempts=1)
            )
        except ActivityError:
            return

    @workflow.signal
    def approve(self) -> None:
        self.approved = True

    @workflow.query
    def is_charged(self) -> bool:
        return self.charged


@workflow.defn
class Ping:
    @workflow.run
    async def run(self) -> None:
        return


def order_id(number: int) -> str:
    return f"orders/{number} ü?"


async def open_order(client: Client, number: int) -> None:
    order = await client.start_workflow(Order.run, id=order_id(number), task_queue=QUEUE)
    while not await order.query(Order.is_charged):
        await asyncio.sleep(0.1)


async def close_order(client: Client, number: int) -> None:
    order = client.get_workflow_handle(order_id(number))
    await order.signal(Order.approve)
    await order.result()


async def reset_order(client: Client, number: int) -> None:
    history = await client.get_workflow_handle(order_id(number)).fetch_history()
    tasks = [event.event_id for event in history.events if event.HasField("workflow_task_completed_event_attributes")]
    request = ResetWorkflowExecutionRequest(
        namespace="default",
        workflow_execution=WorkflowExecution(workflow_id=order_id(number)),
        workflow_task_finish_event_id=tasks[-1],
        request_id=str(number),
    )
    await client.workflow_service.reset_workflow_execution(request)


async def print_histories(client: Client, number: int) -> None:
    async for history in client.list_workflows(f"WorkflowId = '{order_id(number)}'").map_histories():
        print(json.dumps(history.to_json_dict()))


async def ping(client: Client, number: int) -> None:
    await client.execute_workflow(Ping.run, id=f"ping {number} ü?", task_queue=QUEUE)


async def main(address: str, action: str, count: int) -> None:
    client = await Client.connect(address)
    act = {"open": open_order, "close": close_order, "reset": reset_order, "histories": print_histories, "pings": ping}[
        action
    ]
    async with Worker(
        client,
        task_queue=QUEUE,
        workflows=[Order, Ping],
        activities=[Till(count).charge, ship],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=0,
    ):
        await asyncio.gather(*(act(client, number) for number in range(count)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
