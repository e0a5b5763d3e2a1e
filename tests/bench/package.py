"""The Python package beside the command, and on Spark beside an interval join in Spark SQL.

It needs a release build of each: `pip install './python[spark]'`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import weir
import weir.spark
from measure import Cost, run, show, typical
from pyspark.sql import DataFrame, SparkSession
from risk import AS_PARQUET, AS_STARTS_AND_ENDS, MILLION, check_same, compare, convert, make_log

# Each execution goes into every half second that it reaches, and a pair counts in the first that both do.
JOIN = """
with run as (
    select xxhash64(`case`) as case_hash, activity, unix_micros(start) as t0, unix_micros(`end`) as t1 from log),
padded as (select *, t0 - (t1 - t0) div 10 as p0, t1 + (t1 - t0) div 10 as p1 from run),
bucketed as (select *, explode(sequence(p0 div 500000, p1 div 500000)) as bucket from padded),
counts as (
    select u.activity, v.activity as other,
           count_if(u.t0 <= v.t0 and v.t1 <= u.t1 or v.t0 <= u.t0 and u.t1 <= v.t1) as nested,
           count_if(u.t0 <= v.t1 and v.t0 <= u.t1) as meeting,
           count_if(u.t0 <= v.t1 and v.t0 <= u.t1 or u.p0 < v.p1 and v.p0 < u.p1) as near
    from bucketed u join bucketed v on u.bucket = v.bucket
    where u.p0 <= v.p1 and v.p0 <= u.p1 and greatest(u.p0, v.p0) div 500000 = u.bucket and u.case_hash <> v.case_hash
    group by all)
select activity, other, nested as complete, meeting - nested as partial, near - meeting as almost
from counts where near > 0
"""


def timed(work: Callable[[], pa.Table], result: Path) -> Cost:
    """Its memory is that of the largest Python worker of Spark. An executor's heap is fixed, at 1 GiB."""
    peaks = [0.0]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            listing = subprocess.check_output(["ps", "-o", "rss=,args=", "--sid", str(os.getsid(0))], text=True)
            peaks.extend(int(line.split()[0]) / 1024 for line in listing.splitlines() if "pyspark.daemon" in line)

    threading.Thread(target=watch).start()
    began = time.perf_counter()
    try:
        table = work()
        seconds = time.perf_counter() - began
    finally:
        done.set()
    pq.write_table(table, result)
    return Cost(seconds, max(peaks))


def in_memory(binary: Path, log: Path, work: Path, rounds: int) -> None:
    table = pq.read_table(log)
    runs: dict[str, Callable[[], Cost]] = {
        "weir risk on Parquet": lambda: run([binary, "risk", log, "-o", work / "command.parquet"]),
        "weir.risk on a table": lambda: timed(lambda: weir.risk(table), work / "python.parquet"),
    }
    compare(rounds, runs, {"weir.risk on a table": ("weir risk on Parquet", 1.0)})
    check_same(work / "python.parquet", work / "command.parquet")


def on_spark(binary: Path, logs: Path, work: Path) -> None:
    os.environ.update(SPARK_SCALA_VERSION="2.13", SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.showConsoleProgress", False)
    spark = builder.config("spark.ui.enabled", False).config("spark.sql.shuffle.partitions", 8).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    result, expected = work / "spark.parquet", work / "expected.parquet"

    def parquet(millions: int) -> Path:
        return convert(AS_PARQUET, make_log(logs, millions * MILLION, 100), ".parquet")

    def risk(frame: DataFrame, log: Path) -> Cost:
        cost = typical([timed(lambda: weir.spark.risk(frame).toArrow(), result) for _ in range(3)])
        run([binary, "risk", log, "-o", expected])
        check_same(result, expected)
        return cost

    small, large = (spark.read.parquet(str(parquet(millions))) for millions in (1, 10))
    small.createOrReplaceTempView("log")
    # The executors warm up on the job that is then measured. It runs on both sides of the join, as speed drifts.
    risk(small, parquet(1))
    before = risk(small, parquet(1))
    join = timed(lambda: spark.sql(JOIN).toArrow(), result)
    check_same(result, expected)
    one = typical([before, risk(small, parquet(1))])
    show("the join in Spark SQL", join)
    show("weir.spark.risk, a million", one, f"{join.seconds / one.seconds:.1f}x the join's speed (target 8)")
    ten = risk(large, parquet(10))
    show("ten million", ten, f"{ten.seconds / one.seconds:.1f}x the time of one million (target 12)")
    halves = convert(AS_STARTS_AND_ENDS, make_log(logs, MILLION, 100), "-starts-and-ends.jsonl")
    frame = spark.read.schema("case string, activity string, lifecycle string, time string").json(str(halves))
    show("a million as starts and ends in JSON", risk(frame, parquet(1)))
    spark.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--logs", type=Path, help="keep the generated logs (2 GB) in this folder between runs")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--no-spark", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        logs = (args.logs or work).absolute()
        in_memory(args.weir, convert(AS_PARQUET, make_log(logs, MILLION, 100), ".parquet"), work, args.rounds)
        if not args.no_spark:
            on_spark(args.weir, logs, work)


if __name__ == "__main__":
    main()
