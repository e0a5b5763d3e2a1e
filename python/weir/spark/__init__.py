"""weir's commands on Spark DataFrames.

Flags are keyword arguments, and `task_size` is the most events for one task. A call runs its stages at once, so it warns
and fails as the command does.
"""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from .._call import Path
from .._native import Error, Job
from .._words import flag_words, paths
from ._stages import (
    TASK_SIZE,
    Sizing,
    collect,
    count,
    learn_latest,
    learn_sample,
    of_kind,
    reports,
    routed,
    run,
    shuffle,
)

__all__ = ["conform", "risk", "suspects", "verify"]

# The settings are checked on so many first rows, cut down to about so many bytes.
_HEAD_ROWS = 30_000
_HEAD_BYTES = 2 << 20


def risk(frame: DataFrame, *, task_size: int = TASK_SIZE, **flags: object) -> DataFrame:
    """Every non-zero cell of the hidden-concurrency matrix."""
    with _Stages("risk", [], frame, task_size, flags) as stages:
        job = stages.job
        executions = stages.executions()
        counts = collect(count(executions, job).limit(job.most_counts() + 1))
        if job.needs("latest"):
            learn_latest(executions, job)
        return stages.frame_of(job.matrix(counts))


def suspects(frame: DataFrame, *, task_size: int = TASK_SIZE, **flags: object) -> DataFrame:
    """The pairs of activities that collide on a key, proven races first."""
    with _Stages("suspects", [], frame, task_size, flags) as stages:
        job = stages.job
        executions = stages.executions()
        if job.needs("sample"):
            parts = stages.kept(routed(executions, job, "pool"))
            stages.learn(parts, "pool")
            if job.needs("strikes"):
                stages.learn(parts, "strikes")
        else:
            stages.learn(routed(executions, job, "suspects"), "suspects")
        return stages.frame_of(job.suspects())


def verify(rules: Path, frame: DataFrame, *, task_size: int = TASK_SIZE, **flags: object) -> DataFrame:
    """The findings of a file or folder of rules, which only the driver needs."""
    with _Stages("verify", [rules], frame, task_size, flags) as stages:
        ordered = stages.learn(routed(of_kind(stages.decoded(), "rows"), stages.job, "order"), "order")
        _, tasks = stages.job.route("order")
        return stages.result(shuffle(of_kind(ordered, "events"), tasks), "verify")


def conform(model: Path, frame: DataFrame, *, task_size: int = TASK_SIZE, **flags: object) -> DataFrame:
    """The verdict on each case, by a Petri net, a BPMN file or a folder of them, which only the driver needs."""
    with _Stages("conform", [model], frame, task_size, flags) as stages:
        return stages.result(routed(of_kind(stages.decoded(), "rows"), stages.job, "conform"), "conform")


class _Stages(ExitStack):
    """The stages of one command. What they keep on the executors' disks is let go of at the end."""

    def __init__(
        self, command: str, files: Sequence[Path], frame: DataFrame, task_size: int, flags: Mapping[str, object]
    ) -> None:
        super().__init__()
        file_words = paths(files)
        if not isinstance(frame, DataFrame):
            raise TypeError(f"weir.spark takes a DataFrame of Spark; for a table in memory, call weir.{command}")
        if frame.isStreaming:
            raise Error("this takes a DataFrame that is not streaming; weir-spark.py follows Kafka")
        self.frame = frame
        words = [command, *flag_words(flags), "--", *file_words, "frame"]
        self.job = Job(words, Sizing.of(frame.sparkSession, task_size))

    def kept(self, parcels: DataFrame) -> DataFrame:
        self.callback(parcels.unpersist)
        return parcels.persist(StorageLevel.DISK_ONLY)

    def learn(self, parcels: DataFrame, stage: str) -> DataFrame:
        """Runs a stage, tells the job of its reports, and gives its output."""
        output = self.kept(run(parcels, self.job.step(stage)))
        self.job.learn(reports(output))
        return output

    def decoded(self) -> DataFrame:
        head = self.frame.limit(_HEAD_ROWS).toArrow()
        head = head.slice(0, 1 + head.num_rows * _HEAD_BYTES // max(head.nbytes, _HEAD_BYTES))
        batch = pa.record_batch([column.combine_chunks() for column in head.columns], schema=head.schema)
        # A preset that remembers earlier records must get them all, in order.
        rows = self.frame.coalesce(1) if self.job.needs("one-reader") else self.frame
        output = self.kept(run(rows, self.job.decode(batch)))
        self.job.learn(reports(output))
        return output

    def executions(self) -> DataFrame:
        parcels = self.decoded()
        if self.job.needs("pair"):
            parcels = parcels.union(self.learn(routed(of_kind(parcels, "rows"), self.job, "pair"), "pair"))
        self.job.check()
        executions = of_kind(parcels, "added", "removed")
        learn_sample(executions, self.job)
        return executions

    def frame_of(self, rows: pa.RecordBatch) -> DataFrame:
        return self.frame.sparkSession.createDataFrame(pa.Table.from_batches([rows]))

    def result(self, parcels: DataFrame, stage: str) -> DataFrame:
        """The rows that the last stage makes. They stay on the executors for as long as the frame lives."""
        output = run(parcels, self.job.step(stage)).persist(StorageLevel.DISK_ONLY)
        with ExitStack() as on_failure:
            on_failure.callback(output.unpersist)
            self.job.learn(reports(output))
            self.job.check()
            on_failure.pop_all()
        # Spark has no unsigned numbers.
        fields = [
            field.with_type(pa.int64()) if field.type == pa.uint64() else field for field in self.job.empty().schema
        ]
        schema = from_arrow_schema(pa.schema(fields))
        arrow_schema = to_arrow_schema(schema, timezone="UTC")

        def unpack(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for data in (data for batch in batches for data in batch["data"]):
                yield from pa.ipc.open_stream(data.as_buffer()).read_all().cast(arrow_schema).to_batches()

        result = of_kind(output, "table").mapInArrow(unpack, schema)
        weakref.finalize(result, _release, output).atexit = False
        return result


def _release(parcels: DataFrame) -> None:
    if parcels.sparkSession.sparkContext._jsc is not None:
        parcels.unpersist()
