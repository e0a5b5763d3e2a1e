import _thread
import importlib.metadata
import itertools
import logging
import threading
import xml.etree.ElementTree as ET
from datetime import timedelta

import duckdb
import logs
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import weir
from logs import assert_same_rows, table

LIBRARIES = {
    "pyarrow": lambda rows: rows,
    "small batches": lambda rows: rows.to_reader(max_chunksize=7),
    "pandas": lambda rows: rows.to_pandas().sample(frac=1, random_state=1).astype({"activity": "category"}),
    "polars": lambda rows: pl.from_arrow(rows).with_columns(pl.col("activity").cast(pl.Categorical)),
    "duckdb": lambda rows: duckdb.connect().from_arrow(rows),
}


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.toml").write_text(logs.RULES)
    return tmp_path / "rules.toml"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "order.bpmn").write_text(logs.MODEL)
    return tmp_path / "order.bpmn"


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_library_gets_the_results_of_the_commands(library, command, rules, model):
    convert = LIBRARIES[library]
    whole = table(logs.hard_executions(1))
    halves = table(logs.as_starts_and_ends(logs.hard_executions(2), 2))
    races, cases = table(logs.races(3, 2000)), table(logs.cases(4))
    assert_same_rows(weir.risk(convert(whole)), command("risk", whole))
    assert_same_rows(weir.risk(convert(halves)), command("risk", halves))
    assert_same_rows(weir.suspects(convert(races)), command("suspects", races))
    assert_same_rows(weir.conform(model, convert(cases)), command("conform", cases, model))
    assert_same_rows(weir.rank(convert(races)), command("rank", races))
    with pytest.warns(weir.InputWarning, match="could not use"):
        assert_same_rows(weir.verify(rules, convert(halves)), command("verify", halves, rules))


def test_flags_are_keyword_arguments_and_data_may_be_paths_and_tables(command, tmp_path):
    rows = table(logs.hard_executions(5))
    pq.write_table(rows[:700], tmp_path / "first.parquet")
    flags = {"scope": "all", "exclude": ["a", "b"], "rename": {"c": "e"}, "max_duration": timedelta(minutes=1)}
    found = weir.risk([tmp_path / "first.parquet", rows[700:]], since=logs.at(300), window=None, **flags)
    words = "--scope=all --exclude=a --exclude=b --rename=c=e --max-duration=1m --since=2026-01-05T00:05:00Z"
    assert_same_rows(found, command("risk", rows, *words.split()))


def test_a_column_of_any_library_repeats_its_flag(command):
    rows = table(logs.hard_executions(5, 200))
    expected = command("risk", rows, "--exclude=a", "--exclude=b")
    names = pd.Series(["a", "b"])
    for column in names, names.unique(), names.to_numpy(), pl.Series(["a", "b"]), pa.array(names), iter("ab"):
        assert_same_rows(weir.risk(rows, exclude=column), expected)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_table_may_be_the_log_of_tests_but_not_their_catalogue(library):
    rows = table([row | {"status": "ok"} for row in logs.races(3, 500)])
    ranked = weir.rank(rows, test_log=LIBRARIES[library](rows), test_attribute="sku")
    assert ranked.num_rows > 0
    with pytest.raises(TypeError, match="`tests` takes no table"):
        weir.rank(rows, tests=LIBRARIES[library](rows))


def test_columns_that_only_polars_has_are_read():
    frame = pl.DataFrame({"activity": "pay", "start": [0, 1], "end": [5, 4], "note": None})
    frame = frame.with_columns(case=pl.Series([2**100, 2**100 + 1], dtype=pl.Int128))
    assert weir.risk(frame, time_format="epoch-s")["complete"].to_pylist() == [2]


def test_ids_that_pandas_has_made_floats_are_refused_if_that_may_merge_cases():
    def frame(first):
        return pd.DataFrame(
            {"case": [first, first + 1, None], "activity": "pay", "start": logs.at(0), "end": logs.at(9)}
        )

    assert weir.risk(frame(10**15))["complete"].to_pylist() == [6]
    with pytest.raises(weir.Error, match="1e17.* rounded"):
        weir.risk(frame(11 * 10**16))


def test_a_frame_of_pm4py_needs_no_arguments():
    frame = pd.DataFrame(
        {
            "case:concept:name": ["1", "2", "1", "2"],
            "concept:name": ["pay"] * 4,
            "lifecycle:transition": ["start", "start", "complete", "complete"],
            "time:timestamp": pd.to_datetime([logs.at(second) for second in (0, 1, 5, 4)]).as_unit("ns"),
            "org:resource": ["Ann", 7, float("nan"), None],
            "@@index": range(4),
        }
    )
    assert weir.risk(frame).select(["activity", "complete"]).to_pylist() == [{"activity": "pay", "complete": 2}]


def test_nested_columns_of_any_layout_are_read():
    frame = pl.DataFrame(
        {
            "order": [{"id": "1"}, {"id": "2"}],
            "activity": "pay",
            "start": [0, 1],
            "end": [5, 4],
            "resource": [["db"]] * 2,
        }
    )
    cells = weir.risk(frame, case="order.id", time_format="epoch-s", scope="same-resource")
    assert cells["complete"].to_pylist() == [2]


def test_errors_have_the_message_of_the_command(command):
    rows = table(logs.hard_executions(6, 20))
    for flags in {"since": "2030-01-01"}, {"where": "amount >"}, {"timezone": "Mars/Olympus"}:
        [(flag, value)] = flags.items()
        with pytest.raises(weir.Error) as raised:
            weir.risk(rows, **flags)
        assert str(raised.value).splitlines()[-1] in command("risk", rows, f"--{flag}={value}")
    with pytest.raises(weir.Error, match="unexpected argument '--scoop' found.*--scope"):
        weir.risk(rows, scoop="all")
    with pytest.raises(weir.Error, match="no event that starts or ends"):
        weir.risk(rows[:0])
    with pytest.raises(TypeError, match="not dict"):
        weir.risk(rows.to_pydict())
    with pytest.raises(TypeError, match="not one column"):
        weir.risk(rows["activity"])
    with pytest.raises(TypeError, match="first argument is the path"):
        weir.verify(rows, "rules.toml")


def test_a_result_that_leaves_much_out_warns():
    def frame(**columns):
        rows = {"case": list("abcd"), "activity": "pay", "start": logs.at(0), "end": logs.at(9)}
        return pd.DataFrame(rows | columns)

    with pytest.warns(weir.InputWarning, match="not counted: 2 ends with no start"):
        weir.risk(frame(start=[logs.at(0), None] * 2))
    with pytest.warns(weir.InputWarning, match="no attribute seems to name an entity"):
        weir.suspects(frame())
    with pytest.warns(weir.InputWarning, match="no execution failed"):
        weir.suspects(frame(sku="mug"), key="sku")


def test_rejected_rows_warn_and_summaries_are_logged(model, caplog, capfd):
    rows = logs.cases(7, 10)
    rows[3]["end"] = logs.at(-1)
    with caplog.at_level(logging.INFO), pytest.warns(weir.InputWarning, match="1 rejected as .* <table>:4") as warned:
        weir.conform(model, table(rows))
    assert warned[0].filename == __file__
    assert any(message.startswith("cases: 1 fits") for message in caplog.messages)
    assert capfd.readouterr().err == ""


def test_endless_work_shows_progress_lets_other_threads_run_and_can_be_interrupted(capsys):
    batch = table(logs.hard_executions(8, 100)).to_batches()[0]
    shown = threading.Event()

    def batches():
        while not shown.wait(0.01):
            if "weir risk" in capsys.readouterr().err:
                shown.set()
                _thread.interrupt_main()
            yield batch
        yield from itertools.repeat(batch)

    with pytest.raises(KeyboardInterrupt):
        weir.risk(pa.RecordBatchReader.from_batches(batch.schema, batches()))


def test_pictures_draw_themselves(model):
    rows = table(logs.hard_executions(9, 200))
    heat_map = weir.heat_map(rows, rename={"a": "<b>"}, top=4)._repr_svg_()
    assert "<b>" in [element.text for element in ET.fromstring(heat_map).iter()]
    traces = ["ab", "ba", "ba", "ba", "ax", "ax"]
    steps = [
        {"case": f"c{number}", "activity": activity, "time": logs.at(place)}
        for number, trace in enumerate(traces)
        for place, activity in enumerate(trace)
    ]
    texts = set(ET.fromstring(weir.deviations(model, table(steps))._repr_svg_()).itertext())
    assert {"3 cases", "2 cases with a step that the model lacks"} <= texts


def test_it_tells_the_version_that_was_installed():
    assert weir.__version__ == importlib.metadata.version("weir")
