"""Costs that must not grow: of a log with the number of rules, and of one event with the length of history."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measure import Cost, run
from risk import MILLION, compare
from streams import duck

DAY = 86_400_000
BANKS = 500

# Each case is of one bank, and one in a thousand is booked too late.
PAYMENTS = """
copy (
    select 'c' || c as "case", ['sent', 'booked'][k + 1] as activity, 'b' || c % {banks} as bank,
           1767225600000 + c * 10 + k * if(c % 1000 = 7, 61000, 500) as time
    from range({cases}) t(c), range(2) u(k) order by time
) to '{path}'
"""

RULE = """
name = "at-${{bank}}"
for_each = [{banks}]
steps.sent = {{ when = "{condition}" }}
steps.booked = {{ after = ["sent"], within = {{ sent = "1m" }}, final = true }}
"""

# A day of executions with no case, up to a minute ago.
HEARTBEATS = """
copy (
    select null as "case", 'ping' as activity, {now} - 60000 - i * {day} // {count} as "end", "end" - 20 as start
    from range({count}) t(i) order by "end"
) to '{path}'
"""

ALL_ON = """
rules.paths = ["rule.toml"]
plugins.lpo-verify.model = "model.pn"
sources.log = { type = "file", paths = ["log.csv"] }
# These are paid for by the minute, not by the event.
snapshots.every = "1h"
risk.windows = []
"""
MODEL = ".type pn\n.transitions\nping ping\napprove approve\n.places\n.arcs\n"


def many_rules(weir: Path, folder: Path, rounds: int) -> None:
    def verify(log: Path, rules: Path, expected: int) -> Cost:
        cost = run([weir, "verify", rules, log, "-o", folder / "findings.json", "--log-level", "error"], exits=1)
        found = len(json.loads((folder / "findings.json").read_text()))
        if found != expected:
            sys.exit(f"{rules} gave {found} findings, not {expected}")
        return cost

    one, many = folder / "one.toml", folder / "many.toml"
    one.write_text(RULE.format(banks='{ bank = "any" }', condition="bank != params.bank"))
    banks = ", ".join(f'{{ bank = "b{bank}" }}' for bank in range(BANKS))
    many.write_text(RULE.format(banks=banks, condition="bank == params.bank"))
    for events in (12_000, MILLION):
        log = folder / f"{events}.csv"
        duck(PAYMENTS.format(banks=BANKS, cases=events // 2, path=log))
        names = [f"{count}, {events:,} events" for count in ("one rule", f"{BANKS} rules")]
        runs = {
            name: partial(verify, log, rules, events // 2000) for name, rules in zip(names, (one, many), strict=True)
        }
        compare(rounds, dict(runs), {names[1]: (names[0], 3.0)})


class Daemon:
    def __init__(self, process: subprocess.Popen, url: str) -> None:
        self.process = process
        self.url = url

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url + path, body) as reply:
            return reply.read()

    def processor_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def cost_of(self, act: Callable[[], object]) -> float:
        """The processor time from `act` on, until a second in which it has done little."""
        before = self.processor_seconds()
        act()
        while True:
            earlier = self.processor_seconds()
            time.sleep(1)
            if self.processor_seconds() - earlier < 0.01:
                return earlier - before


@contextmanager
def daemon_with_history(weir: Path, home: Path, executions: int) -> Iterator[Daemon]:
    home.mkdir()
    duck(HEARTBEATS.format(now=int(time.time() * 1000), day=DAY - 120_000, count=executions, path=home / "log.csv"))
    (home / "rule.toml").write_text('name = "pings"\nsteps.ping = { final = true }')
    (home / "model.pn").write_text(MODEL)
    (home / "weir.toml").write_text(ALL_ON)
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            [weir, "run", "--config", "weir.toml", "--listen", "127.0.0.1:0"], cwd=home, stderr=log
        )
    try:
        time.sleep(1)
        daemon = Daemon(process, (home / "log").read_text().split("listening on ")[1].split()[0])
        # Twice, as a checkpoint follows the backfill within ten seconds.
        daemon.cost_of(lambda: time.sleep(1))
        daemon.cost_of(lambda: time.sleep(12))
        yield daemon
    finally:
        process.terminate()
        process.wait()


def single_events(weir: Path, folder: Path, rounds: int) -> None:
    def post(daemon: Daemon, make: Callable[[int], dict[str, object]]) -> None:
        reply = daemon.ask("/api/v1/events", json.dumps(make(int(time.time() * 1000))).encode())
        if json.loads(reply)["events"] != 1:
            sys.exit(f"the event was not taken: {reply!r}")
        # Streams get an event that is on time once the lateness has passed.
        time.sleep(6)

    kinds: dict[str, Callable[[int], dict[str, object]]] = {
        "a late event with no case": lambda now: {"activity": "ping", "start": now - 600_020, "end": now - 600_000},
        "an execution of a day": lambda now: {"case": now, "activity": "approve", "start": now - DAY, "end": now},
    }
    with (
        daemon_with_history(weir, folder / "short", MILLION // 2) as short,
        daemon_with_history(weir, folder / "long", 5 * MILLION) as long,
    ):
        for kind, make in kinds.items():
            costs = [[one.cost_of(partial(post, one, make)) for one in (short, long)] for _ in range(rounds)]
            less, more = (statistics.median(column) * 1000 for column in zip(*costs, strict=True))
            print(f"{kind}: {less:.0f} ms, and {more:.0f} ms with ten times the history: {more / less:.2f}x (target 2)")
        idle = [one.cost_of(lambda: time.sleep(6)) * 1000 for one in (short, long)]
        print(f"Of those, {idle[0]:.0f} and {idle[1]:.0f} ms are spent with no event too.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["rules", "events"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if args.only != "events":
            many_rules(args.weir.absolute(), Path(temporary), args.rounds)
        if args.only != "rules":
            single_events(args.weir.absolute(), Path(temporary), args.rounds)


if __name__ == "__main__":
    main()
