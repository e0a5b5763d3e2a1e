"""`weir risk` and `weir run --once` beside a DuckDB interval join, which is also the oracle for their results."""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from measure import Cost, median, run, show

MILLION = 1_000_000

# Cases of ten steps in sequence with Poisson arrivals, log-normal durations of mean 0.2 s, and 50 activities of
# falling popularity. Hashes stand in for random numbers, so the log is the same on every run.
LOG = """
create macro draw(i, stream) as ((hash(i * 8 + stream) >> 11) + 0.5) / 2 ** 53;
copy (
    with arrival as (
        select c, sum(-ln(draw(c, 0)) * 2e6 / {concurrency}) over (order by c) as arrives from range({cases}) t(c)),
    step as (
        select c, c * 10 + k as i, arrives,
               2e5 * exp(sqrt(-2 * ln(draw(i, 1))) * cos(2 * pi() * draw(i, 2)) - 0.5) as lasts,
               1 - 2e4 * ln(draw(i, 3)) as waits,
               floor((1 + draw(i, 4) * (51 ** 0.3 - 1)) ** (1 / 0.3))::int as kind
        from arrival, range(10) t(k)),
    timed as (select *, 1767225600e6 + arrives + sum(lasts + waits) over (partition by c order by i) as ends from step)
    select 'order-' || {case} as "case", 'activity-' || kind as activity,
           strftime(make_timestamp((ends - lasts)::bigint), '%Y-%m-%dT%H:%M:%S.%fZ') as start,
           strftime(make_timestamp(ends::bigint), '%Y-%m-%dT%H:%M:%S.%fZ') as "end",
           'service-' || kind % 7 as resource
    from timed order by ends
) to '{path}' (format json)
"""

READ = """
set timezone = 'UTC';
create table run as
select hash("case") as case_hash, activity, epoch_us(start::timestamptz) as t0, epoch_us("end"::timestamptz) as t1
from read_json('{path}')
"""

# The quickest form that we found: the join handles no text, and the flavours are told apart after grouping.
JOIN = """
create table name as select activity, row_number() over ()::int as kind from (select distinct activity from run);
create table padded as
select case_hash, kind, t0, t1, t0 - (t1 - t0) // 10 as p0, t1 + (t1 - t0) // 10 as p1
from run join name using (activity);
create table counts as
select u.kind as u, v.kind as v,
       count_if(u.t0 <= v.t0 and v.t1 <= u.t1 or v.t0 <= u.t0 and u.t1 <= v.t1) as nested,
       count_if(u.t0 <= v.t1 and v.t0 <= u.t1) as meeting,
       count_if(u.t0 <= v.t1 and v.t0 <= u.t1 or u.p0 < v.p1 and v.p0 < u.p1) as near
from padded u join padded v on u.p0 <= v.p1 and v.p0 <= u.p1 where u.case_hash <> v.case_hash group by all;
copy (select a.activity, b.activity as other, nested as complete, meeting - nested as partial, near - meeting as almost
      from counts join name a on a.kind = u join name b on b.kind = v where near > 0) to '{result}'
"""


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    return db


def in_duckdb(sql: str) -> Cost:
    """Timed without Python's start-up, in a process of its own so that this one stays small."""
    script = "import risk, sys; print(risk.cost_of(sys.argv[1]))"
    output = subprocess.check_output([sys.executable, "-c", script, sql], cwd=Path(__file__).parent)
    return Cost(*map(float, output.split()))


def cost_of(sql: str) -> str:
    db, began = connect(), time.perf_counter()
    db.execute(sql)
    return f"{time.perf_counter() - began} {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}"


def make_log(folder: Path, executions: int, concurrency: int, one_case: bool = False) -> Path:
    path = folder / f"{executions}-at-{concurrency}{'-one-case' if one_case else ''}.jsonl"
    if not path.exists():
        in_duckdb(LOG.format(path=path, cases=executions // 10, concurrency=concurrency, case=0 if one_case else "c"))
    return path


def check_same(ours: Path, theirs: Path) -> None:
    rows = "select activity, other, complete::bigint, partial::bigint, almost::bigint from read_parquet(?) order by all"
    found, expected = (connect().execute(rows, [str(path)]).fetchall() for path in (ours, theirs))
    if not expected or found != expected:
        sys.exit(f"{ours} differs from DuckDB's matrix")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--logs", type=Path, help="keep the generated logs (1.8 GB) in this folder between runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        measure(args.weir, (args.logs or work).absolute(), work)


def measure(weir: Path, logs: Path, work: Path) -> None:
    expected, result, data = work / "duckdb.parquet", work / "weir.parquet", work / "data"

    def risk(log: Path, times: int = 7) -> Cost:
        return median(times, lambda: run([weir, "risk", log, "-o", result, "--log-level", "error"]))

    def once(log: Path) -> Cost:
        shutil.rmtree(data, ignore_errors=True)
        return run([weir, "run", log, "--once", "--data-dir", data, "--log-level", "error"])

    usual, long = make_log(logs, MILLION, 100), make_log(logs, 10 * MILLION, 100)
    crowded = {"": make_log(logs, MILLION, 10_000), ", all in one case": make_log(logs, MILLION, 10_000, one_case=True)}

    read = median(3, lambda: in_duckdb(READ.format(path=usual)))
    join = in_duckdb(f"{READ.format(path=usual)};{JOIN.format(result=expected)}")
    show(f"DuckDB {duckdb.__version__}, reading the file", read)
    show("DuckDB, reading and joining", join)

    base = risk(usual)
    ratios = f"{join.seconds / base.seconds:.1f}x the join's speed, {base.seconds / read.seconds:.2f}x the read's time"
    show("weir risk, concurrency 100", base, ratios)
    result.rename(work / "risk.parquet")
    for name, log in crowded.items():
        cost = risk(log)
        show(f"weir risk, concurrency 10,000{name}", cost, f"{cost.seconds / base.seconds:.2f}x the time at 100")
    cost = risk(long, 3)
    show("weir risk, ten million", cost, f"{cost.seconds / base.seconds:.1f}x the time of one million")

    daemon = median(5, lambda: once(usual))
    show("weir run --once", daemon, f"{join.seconds / daemon.seconds:.1f}x the join's speed")
    shutil.copy(data / "snapshots/latest/risk.parquet", work / "once.parquet")
    cost = median(3, lambda: once(long))
    show("weir run --once, ten million", cost, f"{cost.seconds / daemon.seconds:.1f}x the time of one million")

    for ours in ("risk.parquet", "once.parquet"):
        check_same(work / ours, expected)
    print("Both of weir's matrices equal DuckDB's.")


if __name__ == "__main__":
    main()
