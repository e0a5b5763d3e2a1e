"""Spark gives the commands' results, however the rows are partitioned and however small its tasks are."""

import logs
import pytest
import weir
import weir.spark
from logs import assert_same_rows, table

EXACT = ["activity", "other", "key", "victim", "verdict", "collisions", "failures", "first_seen", "last_seen"]


def frame_of(spark, rows, partitions):
    return spark.createDataFrame(rows).repartition(partitions)


def counts_in(warnings):
    return [str(one.message).split(", the last")[0] for one in warnings if one.category is weir.InputWarning]


def words(flags):
    return [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]


@pytest.mark.parametrize(
    ("seed", "in_halves", "partitions", "task_size", "flags"),
    [
        (1, False, 1, 10_000, {}),
        (2, False, 5, 250, {"scope": "all", "factor": 0.5}),
        (3, True, 3, 400, {}),
        (4, True, 2, 700, {"scope": "same-resource", "where": "account != 'k3'", "window": "25m"}),
    ],
)
def test_risk(spark, command, seed, in_halves, partitions, task_size, flags):
    rows = logs.hard_executions(seed)
    rows = table(logs.as_starts_and_ends(rows, seed) if in_halves else rows)
    found = weir.spark.risk(frame_of(spark, rows, partitions), task_size=task_size, **flags)
    assert_same_rows(found.toArrow(), command("risk", rows, *words(flags)))


def test_suspects_in_one_task_are_the_commands(spark, command):
    rows = table(logs.as_starts_and_ends(logs.races(1), 1))
    assert_same_rows(weir.spark.suspects(frame_of(spark, rows, 3)).toArrow(), command("suspects", rows))


def test_suspects_split_by_value_differ_only_in_their_estimates(spark, command):
    rows = table(logs.races(2))
    found = weir.spark.suspects(frame_of(spark, rows, 3), task_size=1500).toArrow()
    expected = command("suspects", rows)
    assert_same_rows(found, expected, EXACT)
    assert found["verdict"].to_pylist().count("fails-later") == 1
    assert 0.5 < found["lift_low"][0].as_py() / expected["lift_low"][0].as_py() < 2


@pytest.mark.parametrize(
    ("partitions", "task_size", "flags"),
    [(4, 600, {}), (2, 1500, {"until": logs.at(900).isoformat(), "max_duration": "1m"})],
)
def test_verify(spark, command, tmp_path, partitions, task_size, flags):
    rules = tmp_path / "rules.toml"
    rules.write_text(logs.RULES)
    rows = table(logs.as_starts_and_ends(logs.hard_executions(partitions), 5))
    with pytest.warns(weir.InputWarning) as on_spark:
        found = weir.spark.verify(rules, frame_of(spark, rows, partitions), task_size=task_size, **flags).toArrow()
    assert_same_rows(found, command("verify", rows, rules, *words(flags)))
    assert set(found["rule"].to_pylist()) == {"in-time", "one-account", "heartbeat"}
    with pytest.warns(weir.InputWarning) as alone:
        weir.verify(rules, rows, **flags)
    assert counts_in(on_spark) == counts_in(alone)


@pytest.mark.parametrize("flags", [{}, {"where": "case == 'c7'", "ignore": "x"}])
def test_conform(spark, command, tmp_path, flags):
    model = tmp_path / "order.bpmn"
    model.write_text(logs.MODEL)
    rows = table(logs.cases(1))
    found = weir.spark.conform(model, frame_of(spark, rows, 3), task_size=250, **flags)
    assert_same_rows(found.toArrow(), command("conform", rows, model, *words(flags)))


def test_a_net_takes_steps_of_one_instant_as_they_come_unless_they_were_shuffled(spark, command, tmp_path):
    net = tmp_path / "line.pn"
    net.write_text(
        ".type pn\n.transitions\na\nb\nc\n.places\np0 1\np1 0\np2 0\np3 0\n.arcs\np0 a\na p1\np1 b\nb p2\np2 c\nc p3\n"
    )
    traces = {f"c{number}": "abc" for number in range(100)} | {"swapped": "acb", "late": "bca"}
    rows = table(
        [
            {"case": case, "activity": activity, "time": logs.at(min(place, 1))}
            for case, trace in traces.items()
            for place, activity in enumerate(trace)
        ]
    )
    assert_same_rows(weir.spark.conform(net, spark.createDataFrame(rows)).toArrow(), command("conform", rows, net))
    shuffled = weir.spark.conform(net, frame_of(spark, rows, 3))
    assert [row.case for row in shuffled.where("verdict != 'fits'").collect()] == ["late"]


def test_columns_may_have_any_name(spark, command):
    rows = table(logs.hard_executions(7, 100)).rename_columns({"case": "order.id", "account": "a`b"})
    found = weir.spark.risk(spark.createDataFrame(rows), case="order.id")
    assert_same_rows(found.toArrow(), command("risk", rows, "--case=order.id"))


def test_the_whole_frame_is_judged_and_not_each_partition(spark):
    rows = logs.hard_executions(6, 100)
    for row in rows[:20]:
        row["end"] = logs.at(-1)
    frame = spark.createDataFrame(table(rows)).repartitionByRange(5, "end")
    with pytest.warns(weir.InputWarning, match="20 rejected as ends-before-start"):
        assert weir.spark.risk(frame).count() == 16
    sound = frame.where("end >= start")
    with pytest.raises(weir.Error, match="none of the 80 executions ends in that stretch"):
        weir.spark.risk(sound, since="2030-01-01")
    with pytest.raises(weir.Error, match="^there are more than 2 activities.*--max-activities$"):
        weir.spark.risk(sound, max_activities=2)
