"""Seeded logs, and how results are compared."""

import random
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

BEGIN = datetime(2026, 1, 5, tzinfo=UTC)

RULES = """
[[rules]]
name = "in-time"
steps.a = {}
steps.b = { after = ["a"], within = { a = "40s" }, final = true }

[[rules]]
name = "one-account"
correlate = "account"
steps.a = { when = "duration > duration('4s')" }
steps.c = { after = ["a"], within = { a = "30s" }, final = true }

[[rules]]
name = "heartbeat"
steps.tick = { schedule = "* * * * *" }
steps.d = { when = "account == 'k1'", after = ["tick"], within = { tick = "50s" }, final = true }
"""

MODEL = """<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="order">
<startEvent id="start"/><task id="a"/><task id="b"/><endEvent id="done"/>
<sequenceFlow sourceRef="start" targetRef="a"/><sequenceFlow sourceRef="a" targetRef="b"/>
<sequenceFlow sourceRef="b" targetRef="done"/></process></definitions>"""


def at(seconds):
    return BEGIN + timedelta(seconds=seconds)


def hard_executions(seed, count=1500):
    """Ordinary executions, some that span the log, a burst at one instant, a giant case and a hot account."""
    rng = random.Random(seed)
    rows = []
    for number in range(count):
        start, length, case = rng.randrange(2000), rng.randrange(12), f"c{rng.randrange(count // 4)}"
        match rng.randrange(10):
            case 0:
                start, length = rng.randrange(200), rng.randrange(1000, 2000)
            case 1 | 2:
                start, length = 700, rng.randrange(3)
            case 3 | 4:
                case = "giant"
        rows.append(
            {
                "case": None if number % 50 == 0 else case,
                "activity": rng.choice("abcd"),
                "start": at(start),
                "end": at(start + length),
                "status": "failed" if rng.random() < 0.05 else "ok",
                "account": f"k{0 if rng.random() < 0.4 else rng.randrange(60)}",
                "resource": rng.choice(["db", "queue", "cache"]),
            }
        )
    return rows


def as_starts_and_ends(executions, seed):
    """Two rows for each, shuffled, with some lost and some delivered twice. Only ends have attributes."""
    rng = random.Random(seed)
    rows = []
    for number, execution in enumerate(executions):
        end = {name: value for name, value in execution.items() if name not in ("start", "end")}
        start = dict.fromkeys(end) | {"case": end["case"], "activity": end["activity"]}
        for row, lifecycle, time in (start, "start", execution["start"]), (end, "complete", execution["end"]):
            row = row | {"lifecycle": lifecycle, "time": time, "id": f"{number}-{lifecycle}"}
            rows += [row] * rng.choices([0, 1, 2], [2, 93, 5])[0]
    rng.shuffle(rows)
    return rows


def races(seed, count=6000):
    """An audit fails next after an order and a restock have collided on its product. One product is hot."""
    rng = random.Random(seed)
    rows = []

    def add(activity, sku, start, status):
        row = {"case": f"c{len(rows)}", "activity": activity, "sku": sku, "status": status}
        rows.append(row | {"start": at(start), "end": at(start + 1)})

    for number in range(count):
        sku, start = f"p{0 if rng.random() < 0.3 else rng.randrange(200)}", 20 * number
        if rng.random() < 0.02:
            add("order", sku, start, "ok")
            add("restock", sku, start + 0.5, "ok")
            add("audit", sku, start + 5, "failed")
        else:
            activity = rng.choice(["order", "restock", "audit", "view"])
            add(activity, sku, start, "failed" if rng.random() < 0.005 else "ok")
            if rng.random() < 0.05:
                add("view", sku, start + 0.5, "ok")
    return rows


def cases(seed, count=300):
    """Cases of MODEL that fit, stop short or stray. Only one has its end event logged."""
    rng = random.Random(seed)
    traces = [["a", "b", "done"]] + [rng.choice([["a", "b"], ["a"], ["b", "a"], ["a", "x"]]) for _ in range(count)]
    traces.append(["a"] + ["b"] * 500)
    return [
        {"case": f"c{number}", "activity": activity, "start": at(number + 2 * place), "end": at(number + 2 * place + 1)}
        for number, trace in enumerate(traces)
        for place, activity in enumerate(trace)
    ]


def table(rows):
    return pa.Table.from_pylist(rows)


def assert_same_rows(found, expected, columns=None):
    """In any order. Sums of floats depend on theirs."""
    assert found.column_names == expected.column_names
    assert expected.num_rows > 0

    def rows(result):
        chosen = result.select(columns or result.column_names).to_pylist()
        return sorted(chosen, key=lambda row: [str(value) for value in row.values() if isinstance(value, str)])

    def near(row):
        return {name: pytest.approx(value) if isinstance(value, float) else value for name, value in row.items()}

    assert rows(found) == list(map(near, rows(expected)))
