"""`weir risk` and `weir run --once` beside a DuckDB interval join, which is also the oracle for their results."""

import argparse
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
from measure import Cost, median, run, show, typical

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

# The same executions as start and end rows, and as Parquet with typed times.
AS_STARTS_AND_ENDS = """
copy (
    with log as (from read_json('{log}', columns = {{
        "case": 'text', activity: 'text', start: 'text', "end": 'text', resource: 'text'}}))
    select "case", activity, 'start' as lifecycle, start as time, resource from log
    union all select "case", activity, 'complete', "end", resource from log
    order by time
) to '{path}' (format json)
"""

AS_PARQUET = """
set timezone = 'UTC';
copy (select * replace (start::timestamptz as start, "end"::timestamptz as "end") from read_json('{log}')) to '{path}'
"""

READ_STARTS_AND_ENDS = """
set timezone = 'UTC';
create table event as
select hash("case") as case_hash, activity, lifecycle = 'start' as is_start, epoch_us(time::timestamptz) as t
from read_json('{path}')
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


def convert(sql: str, log: Path, suffix: str) -> Path:
    path = log.with_name(log.stem + suffix)
    if not path.exists():
        in_duckdb(sql.format(log=log, path=path))
    return path


def check_same(ours: Path, theirs: Path) -> None:
    rows = "select activity, other, complete::bigint, partial::bigint, almost::bigint from read_parquet(?) order by all"
    found, expected = (connect().execute(rows, [str(path)]).fetchall() for path in (ours, theirs))
    if not expected or found != expected:
        sys.exit(f"{ours} differs from DuckDB's matrix")


def compare(rounds: int, runs: dict[str, Callable[[], Cost]], targets: dict[str, tuple[str, float]]) -> dict[str, Cost]:
    """The runs take turns, so that a change in the machine's speed touches all of them alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, attempt in runs.items():
            costs[name].append(attempt())
    for name in runs:
        comparison = ""
        if name in targets:
            peer, target = targets[name]
            ratios = sorted(
                ours.seconds / theirs.seconds for ours, theirs in zip(costs[name], costs[peer], strict=True)
            )
            spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
            comparison = f"{statistics.median(ratios):.2f}x the time of {peer}; {spread} (target {target})"
        show(name, typical(costs[name]), comparison)
    return {name: typical(costs[name]) for name in runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--logs", type=Path, help="keep the generated logs (2.1 GB) in this folder between runs")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--targets-only", action="store_true", help="leave out the longer and more crowded logs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        measure(args.weir, (args.logs or work).absolute(), work, args.rounds, args.targets_only)


def measure(weir: Path, logs: Path, work: Path, rounds: int, targets_only: bool) -> None:
    expected = work / "duckdb.parquet"
    data = work / "data"

    def result(log: Path) -> Path:
        return work / f"risk-of-{log.name}.parquet"

    def risk(log: Path) -> Cost:
        return run([weir, "risk", log, "-o", result(log), "--log-level", "error"])

    def once(log: Path) -> Cost:
        shutil.rmtree(data, ignore_errors=True)
        return run([weir, "run", log, "--once", "--data-dir", data, "--log-level", "error"])

    usual = make_log(logs, MILLION, 100)
    starts_and_ends = convert(AS_STARTS_AND_ENDS, usual, "-starts-and-ends.jsonl")
    parquet = convert(AS_PARQUET, usual, ".parquet")
    join = in_duckdb(f"{READ.format(path=usual)};{JOIN.format(result=expected)}")
    show(f"DuckDB {duckdb.__version__}, reading and joining", join)

    runs: dict[str, Callable[[], Cost]] = {
        "DuckDB reading whole rows": lambda: in_duckdb(READ.format(path=usual)),
        "weir risk": lambda: risk(usual),
        "weir risk on Parquet": lambda: risk(parquet),
        "weir run --once": lambda: once(usual),
        "DuckDB reading starts and ends": lambda: in_duckdb(READ_STARTS_AND_ENDS.format(path=starts_and_ends)),
        "weir risk on starts and ends": lambda: risk(starts_and_ends),
    }
    targets = {
        "weir risk": ("DuckDB reading whole rows", 1.0),
        "weir risk on Parquet": ("weir risk", 0.6),
        "weir run --once": ("DuckDB reading whole rows", 1.5),
        "weir risk on starts and ends": ("DuckDB reading starts and ends", 1.5),
    }
    costs = compare(rounds, runs, targets)
    for ours in (result(usual), result(parquet), result(starts_and_ends), data / "snapshots/latest/risk.parquet"):
        check_same(ours, expected)
    base = costs["weir risk"]
    daemon = costs["weir run --once"]
    speeds = f"{join.seconds / base.seconds:.1f}x its speed, and run --once {join.seconds / daemon.seconds:.1f}x"
    print(f"All four of weir's matrices equal that of DuckDB's join. weir risk has {speeds}.")
    if targets_only:
        return

    for name, one_case in (("", False), (", all in one case", True)):
        crowded = make_log(logs, MILLION, 10_000, one_case)
        cost = median(7, partial(risk, crowded))
        show(f"weir risk, concurrency 10,000{name}", cost, f"{cost.seconds / base.seconds:.2f}x the time at 100")
    long = make_log(logs, 10 * MILLION, 100)
    cost = median(3, lambda: risk(long))
    show("weir risk, ten million", cost, f"{cost.seconds / base.seconds:.1f}x the time of one million")
    cost = median(3, lambda: once(long))
    show("weir run --once, ten million", cost, f"{cost.seconds / daemon.seconds:.1f}x the time of one million")


if __name__ == "__main__":
    main()
