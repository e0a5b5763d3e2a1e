"""`weir suspects` beside `weir risk`, on logs with six attributes and one planted race, which it must name."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import Cost, run
from risk import MILLION, compare
from streams import duck

# A hundred executions a second, in cases of two. One in a hundred fails, and the popularity of products and accounts
# falls off by a power law. In one case of 2,000 `a0` runs twice at once on its product, and the second one fails.
LOG = """
create macro draw(i, stream) as ((hash(i * 8 + stream) >> 11) + 0.5) / 2 ** 53;
copy (
    with step as (
        select i, i // 2 as c, 1767225600e6 + (c + draw(c, 0)) * 2e4 + i % 2 * 6e5 as starts,
               2e5 * exp(0.5 * sqrt(-2 * ln(draw(i, 1))) * cos(2 * pi() * draw(i, 2))) as lasts,
               case when i % 4000 = 0 then 0 else floor(draw(i, 3) * {activities})::int end as kind,
               case when draw(c, 4) < {hot} then 0 else floor(5000 ** draw(c, 5))::int end as sku
        from range({executions}) t(i)),
    raced as (
        select *, 'c' || c as name, draw(i, 6) < 0.01 as fails from step
        union all select * replace (starts + 1e3 as starts), 'twin' || c, true from step where i % 4000 = 0)
    select name as "case", 'a' || kind as activity, starts::bigint as start, (starts + lasts)::bigint as "end",
           case when fails then 'failed' else 'ok' end as status,
           's' || sku as sku, 'u' || floor(50000 ** draw(hash(name) % 1000000007, 7))::int as account,
           'r' || c % 3 as region, 'h' || i % 8 as host, hex(hash(name, i)) as request, hash(i) % 9999 / 100 as amount
    from raced order by "end"
) to '{path}' (format json)
"""

# Executions, activities, and the share of the executions that one product has.
LOGS = {
    "usual": (MILLION, 12, 0.0),
    "a third on one value": (MILLION, 12, 1 / 3),
    "400 activities": (MILLION, 400, 0.0),
    "ten million": (10 * MILLION, 12, 0.0),
}


def suspects(weir: Path, log: Path) -> Cost:
    result = log.with_suffix(".suspects.json")
    cost = run([weir, "suspects", log, "-o", result, "--log-level", "error"], exits=1)
    proven = [
        [row[name] for name in ("activity", "other", "victim")]
        for row in json.loads(result.read_text())
        if row["victim"]
    ]
    if proven != [["a0", "a0", "a0"]]:
        sys.exit(f"{log} has the suspects {proven}")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--logs", type=Path, help="keep the generated logs (2.7 GB) in this folder between runs")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        logs = {name: (args.logs or Path(temporary)) / f"{name}.jsonl" for name in LOGS}
        for name, (executions, activities, hot) in LOGS.items():
            if not logs[name].exists():
                duck(LOG.format(executions=executions, activities=activities, hot=hot, path=logs[name]))
        risk = [args.weir, "risk", logs["usual"], "-o", Path(temporary) / "risk.parquet", "--log-level", "error"]
        runs = {"weir risk": partial(run, risk)} | {
            name: partial(suspects, args.weir, log) for name, log in logs.items()
        }
        targets = {
            "usual": ("weir risk", 4.0),
            "a third on one value": ("usual", 2.0),
            "400 activities": ("usual", 2.0),
            "ten million": ("usual", 12.0),
        }
        compare(args.rounds, dict(runs), targets)


if __name__ == "__main__":
    main()
