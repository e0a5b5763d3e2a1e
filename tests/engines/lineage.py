"""Sends three runs with the official OpenLineage client. Usage: lineage.py URL SECOND...

Each event is at a second, and only those of the given seconds are sent.
"""

import sys
from uuid import UUID

from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.transport.http import HttpCompression, HttpConfig, HttpTransport

client = OpenLineageClient(transport=HttpTransport(HttpConfig(url=sys.argv[1], compression=HttpCompression.GZIP)))
for second, state, run, namespace, datasets in [
    (0, RunState.START, 1, "sales", {}),
    (1, RunState.START, 2, "finance", {"inputs": [InputDataset("pg://db", "stock")]}),
    (2, RunState.START, 1, "sales", {}),
    (3, RunState.RUNNING, 1, "sales", {"outputs": [OutputDataset("pg://db", "stock")]}),
    (4, RunState.START, 3, "people", {"outputs": [OutputDataset("pg://db", "staff")]}),
    (5, RunState.COMPLETE, 1, "sales", {}),
    (6, RunState.COMPLETE, 2, "finance", {}),
    (7, RunState.FAIL, 3, "people", {}),
]:
    if str(second) in sys.argv[2:]:
        identity = {"run": Run(str(UUID(int=run))), "job": Job(namespace, "load"), "producer": "urn:weir:test"}
        client.emit(RunEvent(eventType=state, eventTime=f"2026-01-05T09:00:0{second}Z", **identity, **datasets))
