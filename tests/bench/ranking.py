#!/usr/bin/env python3
"""How long `cover` takes beside the matrix, and how that grows with the catalogue.

`weir rank` computes the matrix too, so the time of `weir risk` on the same log is taken off its own. What is left
includes reading the catalogue and writing the ranking.
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from measure import median, run

EXECUTIONS = 1_000_000
ACTIVITIES = [f"activity-{number}" for number in range(400)]
POPULARITY = list(itertools.accumulate(rank**-0.7 for rank in range(1, len(ACTIVITIES) + 1)))
CONCURRENCY = 100
STEPS = 10
STEP_SECONDS = 0.2
TESTS = 5_000
MOST_OVER_MATRIX = 10
MOST_GROWTH = 12


def write_log(path: Path, rng: random.Random) -> None:
    """Cases of ten steps in sequence, in order of end time."""
    rows = []
    arrival = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
    for case in range(EXECUTIONS // STEPS):
        end = arrival = arrival + rng.expovariate(CONCURRENCY / (STEPS * STEP_SECONDS))
        for activity in rng.choices(ACTIVITIES, cum_weights=POPULARITY, k=STEPS):
            start, end = end, end + rng.expovariate(1 / STEP_SECONDS)
            rows.append((end, start, case, activity))
    with path.open("w") as log:
        for end, start, case, activity in sorted(rows):
            began, ended = (datetime.fromtimestamp(instant, UTC).isoformat() for instant in (start, end))
            log.write(f'{{"case":"{case}","activity":"{activity}","start":"{began}","end":"{ended}"}}\n')


def write_catalogue(path: Path, count: int, rng: random.Random) -> None:
    tests = [
        {
            "id": f"test-{number}",
            "activities": rng.choices(ACTIVITIES, cum_weights=POPULARITY, k=rng.randint(5, 15)),
            "seconds": round(rng.lognormvariate(3, 1), 3),
        }
        for number in range(count)
    ]
    path.write_text(json.dumps(tests))


def timed(*command: object) -> float:
    return median(3, lambda: run(command)).seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, required=True, help="a release build")
    weir = parser.parse_args().weir.resolve()

    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        log, catalogue = Path(folder, "log.jsonl"), Path(folder, "tests.json")
        write_log(log, rng)
        matrix = timed(weir, "risk", log)
        print(f"matrix of {EXECUTIONS:,} executions and {len(ACTIVITIES)} activities: {matrix:.2f} s")
        cover = []
        for count in (TESTS, 10 * TESTS):
            write_catalogue(catalogue, count, rng)
            cover.append(timed(weir, "rank", log, "--tests", catalogue, "--format", "json") - matrix)
            print(f"cover with {count:,} tests: {cover[-1]:.2f} s")

    over_matrix, growth = cover[0] / matrix, cover[1] / cover[0]
    print(f"cover takes {over_matrix:.1f}x the matrix's time (target: at most {MOST_OVER_MATRIX}x)")
    print(f"ten times the tests takes {growth:.1f}x as long (target: at most {MOST_GROWTH}x)")
    return int(over_matrix > MOST_OVER_MATRIX or growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
