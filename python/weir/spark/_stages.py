"""Spark's side of a stage: running a step on parcels, shuffling them, and collecting reports."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from .._native import Error, Job, Task

# The most events for one task, unless the caller says otherwise.
TASK_SIZE = 2_000_000
PARCEL = "task long, kind string, order long, batch long, data binary"
_FIGURES = ("executions", "nested", "meeting", "near")
_COUNTS = f"scope string, activity string, other string, {' long, '.join(_FIGURES)} long, window long, sign long"


class Sizing(NamedTuple):
    """How much a task gets."""

    task_size: int
    cores: int

    @classmethod
    def of(cls, spark: SparkSession, task_size: int) -> "Sizing":
        if task_size < 1:
            raise Error("task_size must be at least 1")
        return cls(task_size, max(1, spark.sparkContext.defaultParallelism))


def run(frame: DataFrame, work: bytes, schema: str = PARCEL) -> DataFrame:
    """Has each partition do the `work`."""
    names = frame.columns

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        os.environ.setdefault("RAYON_NUM_THREADS", str(context.cpus()))
        return Task(work, context.partitionId(), (batch.rename_columns(names) for batch in batches))

    # Spark looks columns up by name here, which fails if one has a dot or comes twice.
    return frame.toDF(*(f"c{place}" for place in range(len(names)))).mapInArrow(task, schema)


def of_kind(parcels: DataFrame, *kinds: str) -> DataFrame:
    return parcels.where(F.col("kind").isin(*kinds))


def shuffle(parcels: DataFrame, tasks: int) -> DataFrame:
    """Each task's parcels as a partition. A task that has none runs all the same."""
    return parcels.repartitionById(tasks, F.col("task").cast("int")).sortWithinPartitions("order")


def routed(parcels: DataFrame, job: Job, stage: str) -> DataFrame:
    """The input of a stage."""
    work, tasks = job.route(stage)
    return shuffle(run(parcels, work), tasks)


def collect(frame: DataFrame) -> list[pa.RecordBatch]:
    with own_errors():
        batches: list[pa.RecordBatch] = frame.toArrow().to_batches()
        return batches


def reports(parcels: DataFrame) -> list[pa.RecordBatch]:
    return collect(of_kind(parcels, "report"))


def learn_sample(executions: DataFrame, job: Job) -> None:
    """Lets the job plan its tasks, if it has more than one."""
    if job.needs("sample"):
        job.learn(reports(run(executions, job.step("sample"))))


def learn_latest(executions: DataFrame, job: Job) -> None:
    job.learn(reports(run(routed(executions, job, "latest"), job.step("latest"))))


def count(executions: DataFrame, job: Job) -> DataFrame:
    """The partial counts of every slice of time, summed by name."""
    partial = run(routed(executions, job, "count"), job.step("count"), _COUNTS)
    sums = [F.sum(F.col(figure) * F.col("sign")).alias(figure) for figure in _FIGURES]
    summed = partial.groupBy("window", "scope", "activity", "other").agg(*sums)
    return summed.where(" or ".join(f"{figure} != 0" for figure in _FIGURES))


@contextmanager
def own_errors() -> Iterator[None]:
    """Takes weir's own message out of the failure of a task."""
    try:
        yield
    except PySparkException as failure:
        if found := re.search(r"^\s*weir\.Error: (.*?)(?:\n\s*\n|\n\s+at |\Z)", str(failure), re.MULTILINE | re.DOTALL):
            raise Error(found[1].strip()) from None
        raise
