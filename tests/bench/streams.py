"""The daemon's rate with rules and a model on, beside its rate with risk alone."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Cost, run, show, typical

STEPS = 10

# Cases of ten steps in sequence, about 100 running at once. One case in a hundred stalls before its last step, and
# another one skips a step. Hashes stand in for random numbers, so the log is the same on every run.
LOG = """
create macro draw(i) as ((hash(i) >> 11) + 0.5) / 2 ** 53;
copy (
    with step as (
        select c, k, -2e5 * ln(draw(c * 10 + k)) as lasts, case when k = 9 and c % 100 = 0 then 6e7 else 1e3 end as waits
        from range({cases}) t(c), range(10) t(k) where not (k = 4 and c % 100 = 1)),
    timed as (
        select *, 1767225600e6 + c * 2e4 + sum(lasts + waits) over (partition by c order by k) as ends from step)
    select 'order-' || c as "case", 'step' || k as activity,
           strftime(make_timestamp((ends - lasts)::bigint), '%Y-%m-%dT%H:%M:%S.%fZ') as start,
           strftime(make_timestamp(ends::bigint), '%Y-%m-%dT%H:%M:%S.%fZ') as "end"
    from timed order by {order}
) to '{path}' (format json)
"""

ORDERS = {"sorted": "ends", "grouped by case": "c, k", "shuffled": "hash(c, k)"}


def duck(sql: str) -> list[list]:
    """Runs in a process of its own, since a child's peak memory starts from its parent's."""
    script = "import duckdb, json, sys; print(json.dumps(duckdb.execute(sys.argv[1]).fetchall()))"
    quiet = "set enable_progress_bar = false;"
    return json.loads(subprocess.check_output([sys.executable, "-c", script, quiet + sql]))


def rule() -> str:
    steps = [f'steps.step{k} = {{ after = ["step{k - 1}"] }}' for k in range(1, STEPS - 1)]
    last = 'steps.step9 = { after = ["step8"], within = { step0 = "30s" }, final = true }'
    return "\n".join(['name = "order"', "steps.step0 = {}", *steps, last])


def net() -> str:
    transitions = [f"step{k} step{k}" for k in range(STEPS)]
    places = [f"p{k} {int(k == 0)}" for k in range(STEPS + 1)]
    arcs = [f"p{k} step{k}\nstep{k} p{k + 1}" for k in range(STEPS)]
    return "\n".join([".type pn", ".transitions", *transitions, ".places", *places, ".arcs", *arcs, ""])


def once(weir: Path, folder: Path, flags: list[object], expected: dict[str, int]) -> Cost:
    data = folder / "data"
    shutil.rmtree(data, ignore_errors=True)
    cost = run([weir, "run", "--once", "--log-level", "error", "--data-dir", data, *flags, folder / "log.jsonl"])
    cases_by_kind = (
        f"select kind, count(distinct \"case\") from '{data}/snapshots/latest/findings.parquet' group by all"
    )
    found = dict(duck(cases_by_kind))
    if found != expected:
        sys.exit(f"found {found}, not {expected}")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, required=True, help="a release build")
    parser.add_argument("--cases", type=int, default=200_000, help="a multiple of 100")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    planted = args.cases // 100
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "rule.toml").write_text(rule())
        (folder / "net.pn").write_text(net())
        rules, by_rules = ["--rules", folder / "rule.toml"], {"deadline": planted, "order": planted}
        runs = {
            "risk alone": ([], {}),
            "with rules": (rules, by_rules),
            "with rules and a model": ([*rules, "--net", folder / "net.pn"], by_rules | {"model": planted}),
        }
        for layout, order in ORDERS.items():
            duck(LOG.format(cases=args.cases, order=order, path=folder / "log.jsonl"))
            # The runs take turns, so that a change in the machine's speed touches all of them alike.
            rounds = [[once(args.weir, folder, *setup) for setup in runs.values()] for _ in range(args.rounds)]
            for column, name in enumerate(runs):
                shares = sorted(costs[0].seconds / costs[column].seconds for costs in rounds)
                share = (
                    f"{statistics.median(shares):.2f} of that rate, {shares[0]:.2f} to {shares[-1]:.2f} (target 0.6)"
                )
                show(f"{layout}: {name}", typical([costs[column] for costs in rounds]), share if column else "")


if __name__ == "__main__":
    main()
