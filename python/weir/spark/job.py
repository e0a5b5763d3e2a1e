"""Follows the Kafka sources of a weir configuration file, and writes snapshots as the daemon does."""

import argparse
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.streaming.query import StreamingQuery
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout

from .._native import Error, Publisher, advance
from . import _kafka
from ._stages import (
    PARCEL,
    TASK_SIZE,
    Sizing,
    collect,
    count,
    learn_latest,
    learn_sample,
    of_kind,
    own_errors,
    reports,
    run,
)

_LOG = logging.getLogger("weir")
# The most messages that one micro-batch takes, for each shard.
_MESSAGES_PER_SHARD = 250_000
# The seconds after which Kafka's silence is an outage.
_PATIENCE = 15
_OUTAGE = "Kafka does not answer, so nothing is read or checked"


class StreamingJob:
    """Two queries that keep state, and the loop on the driver that turns their output into snapshots."""

    def __init__(
        self, spark: SparkSession, config: str, checkpoint: str | None, shards: int, kafka: Mapping[str, str]
    ) -> None:
        self.spark = spark
        self.shards = shards
        self.publisher = Publisher(config, shards, Sizing.of(spark, TASK_SIZE))
        self.settings = json.loads(self.publisher.describe())
        self.folder = (checkpoint or f"file://{self.settings['data_dir']}/spark").rstrip("/")
        self.sources = {name: _kafka.options(name, source, kafka) for name, source in self.settings["sources"].items()}
        self.lag: dict[str, dict[str, int]] = {}
        self.has_verified = False
        self.has_tables = False
        spark.conf.set("spark.sql.shuffle.partitions", shards)
        # One parcel is a whole batch of events.
        spark.conf.set("spark.sql.parquet.columnarReaderBatchSize", 8)
        spark.conf.set("spark.sql.streaming.noDataProgressEventInterval", "1s")
        spark.conf.set("spark.sql.redaction.options.regex", "(?i)url|jaas|password|secret")
        spark.createDataFrame([], PARCEL).write.mode("append").parquet(f"{self.folder}/ticks")

    def follow(self) -> None:
        """Runs until a query fails. Once it has read from Kafka, it waits out an outage, as the daemon does."""
        while True:
            try:
                self._follow()
            except StreamingQueryException as failure:
                # Before its first micro-batch it knows too little to replace the last snapshot.
                if not self.lag:
                    raise
                if "kafka.common.errors.TimeoutException" not in str(failure):
                    self.publisher.publish(self.lag, "it has stopped on an error, which is in Spark's log")
                    raise
                _LOG.warning(_OUTAGE)
                self.publisher.publish(self.lag, _OUTAGE)
                self.spark.streams.resetTerminated()

    def _follow(self) -> None:
        every = self.settings["every"]
        pair = self._pair(processingTime=f"{every} seconds")
        seen, seen_at = None, time.monotonic()
        while True:
            began = time.monotonic()
            if progress := pair.lastProgress:
                topics = [source for source in progress["sources"] if "Kafka" in source["description"]]
                self.lag = {name: _kafka.lag(topic) for name, topic in zip(self.sources, topics, strict=True)}
                if self.settings["verifies"] and not self.has_verified:
                    self._verify(processingTime="1 second")
                if progress["timestamp"] != seen:
                    seen, seen_at = progress["timestamp"], began
                    if not any(topic["numInputRows"] for topic in topics):
                        self._tick("idle", datetime.fromisoformat(seen).timestamp())
                is_asking = pair.status["message"].startswith("Getting offsets from Kafka")
                self._publish(
                    all(topic["endOffset"] == topic["latestOffset"] or not topic["numInputRows"] for topic in topics),
                    _OUTAGE if is_asking and began - seen_at > every + _PATIENCE else None,
                )
            self.spark.streams.awaitAnyTermination(max(1, round(every - (time.monotonic() - began))) if progress else 1)

    def once(self) -> None:
        """Reads the topics to their present ends, verifies up to the last event, and writes a snapshot."""
        self._pair(availableNow=True).awaitTermination()
        if self.settings["verifies"]:
            self._tick("end", time.time())
            self._pair(availableNow=True).awaitTermination()
            self._verify(availableNow=True).awaitTermination()
        self._publish(has_caught_up=True)

    def _pair(self, **trigger: Any) -> StreamingQuery:
        def fetched(name: str) -> DataFrame:
            reader = self.spark.readStream.format("kafka").option(
                "maxOffsetsPerTrigger", self.shards * _MESSAGES_PER_SHARD
            )
            return run(reader.options(**self.sources[name]).load(), self.publisher.step("fetch", name))

        ticks = self.spark.readStream.schema(PARCEL).option("cleanSource", "delete").parquet(f"{self.folder}/ticks")
        parcels = reduce(DataFrame.union, map(fetched, self.sources), ticks)
        return self._start("pair", parcels, GroupStateTimeout.NoTimeout, trigger)

    def _verify(self, **trigger: Any) -> StreamingQuery:
        paired = self.spark.readStream.schema(PARCEL).parquet(f"{self.folder}/pair/output")
        # Spark drops the rows whose time is behind its watermark. Events have none, so it keeps them all.
        clock = F.when(F.col("kind") == "watermark", F.timestamp_micros("order"))
        parcels = (
            of_kind(paired, "events", "begin", "watermark")
            .withColumn("clock", clock)
            .withWatermark("clock", "0 seconds")
        )
        self.has_verified = True
        return self._start("verify", parcels, GroupStateTimeout.EventTimeTimeout, trigger)

    def _start(self, stage: str, parcels: DataFrame, timeout: str, trigger: Mapping[str, Any]) -> StreamingQuery:
        shard = _shard(self.publisher.step(stage), has_timer=timeout == GroupStateTimeout.EventTimeTimeout)
        output = parcels.groupBy("task").applyInPandasWithState(shard, PARCEL, "state binary", "append", timeout)
        writer = output.writeStream.queryName(f"weir-{stage}").partitionBy("kind", "batch").trigger(**trigger)
        return writer.start(
            f"{self.folder}/{stage}/output", "parquet", checkpointLocation=f"{self.folder}/{stage}/state"
        )

    def _tick(self, kind: str, seconds: float) -> None:
        """Tells every shard of `pair` that there is nothing to read. One file, so that all hear it at once."""
        columns = (F.col("id"), F.lit(kind), F.lit(int(seconds * 1e6)).cast("long"), F.lit(0).cast("long"), F.lit(b""))
        ticks = (
            self.spark.range(0, self.shards, numPartitions=1)
            .select(*columns)
            .toDF("task", "kind", "order", "batch", "data")
        )
        ticks.write.mode("append").parquet(f"{self.folder}/ticks")

    def _output(self, stage: str) -> DataFrame:
        """What a query has committed so far."""
        return self.spark.read.schema(PARCEL).parquet(f"{self.folder}/{stage}/output")

    def _publish(self, has_caught_up: bool, problem: str | None = None) -> None:
        publisher = self.publisher
        batch = F.col("batch")
        paired_through, verified_through, counted_through = publisher.through()
        paired = self._output("pair")
        publisher.learn_paired(reports(paired.where(batch > paired_through)), has_caught_up)

        def executions(batches: list[int]) -> DataFrame:
            chosen = of_kind(paired, "added", "removed").where(batch.isin(batches))
            return chosen.withColumn("batch", (batch > counted_through).cast("long"))

        job, batches = publisher.changes()
        learn_sample(executions(batches), job)
        publisher.learn_counts(collect(count(executions(batches), job)) if batches else [])
        job, batches = publisher.latest()
        if batches:
            learn_sample(executions(batches), job)
            learn_latest(executions(batches), job)
        publisher.learn_latest(job)

        if self.has_verified:
            verified = reports(self._output("verify").where(batch > verified_through))
            publisher.learn_verified(verified)
            if publisher.through()[1] > (verified_through if self.has_tables else 0):
                states = self.spark.read.format("statestore").load(f"{self.folder}/verify/state")
                publisher.learn_tables(reports(run(states.select("value.groupState.state"), publisher.step("tables"))))
                self.has_tables = True
        _LOG.info("wrote the snapshot %s", publisher.publish(self.lag, problem))


def _shard(work: bytes, has_timer: bool) -> Callable[[Any, Iterator[Any], GroupState], Iterator[Any]]:
    def turn(key: tuple[int], frames: Iterator[Any], state: GroupState) -> Iterator[Any]:
        batches = [pa.RecordBatch.from_pandas(frame, preserve_index=False) for frame in frames if len(frame)]
        saved = bytes(state.get[0]) if state.exists else None
        watermark = state.getCurrentWatermarkMs() if has_timer else 0
        saved, output = advance(
            work, int(key[0]), saved, batches, state.getCurrentProcessingTimeMs(), watermark or None
        )
        state.update((saved,))
        if has_timer:
            # It fires when the watermark moves, and the shard then sees which deadlines that has passed.
            state.setTimeoutTimestamp(max(watermark, 1))
        yield from (batch.to_pandas() for batch in output)

    return turn


def main() -> int:
    parser = argparse.ArgumentParser(prog="weir-spark.py", description=__doc__)
    parser.add_argument("config", help="weir's configuration file")
    parser.add_argument(
        "--checkpoint", metavar="URL", help="a folder that all executors reach; data_dir/spark by default"
    )
    parser.add_argument(
        "--shards", type=int, default=16, metavar="N", help="how many tasks keep the state; 16 by default"
    )
    parser.add_argument(
        "--kafka", action="append", default=[], metavar="NAME=VALUE", help="a property of Java's Kafka client"
    )
    parser.add_argument("--once", action="store_true", help="catch up, write a snapshot and exit")
    args = parser.parse_args()
    if args.shards < 1 or not all("=" in given for given in args.kafka):
        parser.error("--shards is at least 1, and --kafka takes NAME=VALUE")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    _LOG.setLevel(logging.INFO)
    spark = SparkSession.builder.appName("weir").config("spark.driver.maxResultSize", "0").getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    try:
        with own_errors():
            job = StreamingJob(
                spark, args.config, args.checkpoint, args.shards, dict(given.split("=", 1) for given in args.kafka)
            )
            if args.once:
                job.once()
            else:
                job.follow()
    except Error as error:
        _LOG.error("%s", error)
        return 2
    except StreamingQueryException as failure:
        if "UnknownTopicOrPartitionException" not in str(failure):
            raise
        topics = [topic for source in job.settings["sources"].values() for topic in source["topics"]]
        _LOG.error("Kafka lacks one of these topics: %s", ", ".join(topics))
        return 2
    finally:
        spark.stop()
    return 0


if __name__ == "__main__":
    sys.exit(main())
