"""Damages the histories of the models of models.py. Usage: damage.py MODELS ACTIVITIES.csv ENDED_INSTANCE...

It prints a copy of an instance for each way to damage each of its tasks, called INSTANCE/DAMAGE/TASK.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

# Whatever had started before one of these could as well have been interrupted.
INTERRUPTING = {"thrown", "lost", "rolled_back"}
# Waits and multi-instance tasks, which a log may leave out but which must end well once they have started.
ONCE_STARTED = {"told", "waited", "too_late", "accepted", "silence", "maybe_each", "maybe_in_turn", "maybe_quorum"}


def flows_of(model):
    flows = defaultdict(set)
    for flow in ElementTree.parse(model).iterfind(".//{*}sequenceFlow"):
        flows[flow.get("sourceRef")].add(flow.get("targetRef"))
    return flows


def reachable(flows, node):
    found, pending = set(), [node]
    while pending:
        new = flows[pending.pop()] - found
        found |= new
        pending += new
    return found


def is_cancelled(row):
    return row.get("delete_reason_", "") not in ("", "MI_END") or row.get("act_inst_state_") == "2"


def first_of_each(rows, is_wanted):
    """The first execution of each wanted element that nothing may have interrupted."""
    stops = [row for row in rows if row["act_id_"] in INTERRUPTING or (is_cancelled(row) and is_task(row))]
    since = max((row["end_time_"] for row in stops), default="")
    firsts = {}
    for row in sorted(rows, key=lambda row: row["start_time_"]):
        if is_wanted(row) and row["start_time_"] > since:
            firsts.setdefault(row["act_id_"], row)
    return list(firsts.values())


def is_task(row):
    return row["act_type_"].lower().endswith("task")


def is_required(row):
    return is_task(row) and not row["act_id_"].startswith("maybe")


def must_finish(row):
    return is_required(row) or (row["act_id_"] in ONCE_STARTED and row["end_time_"] and not is_cancelled(row))


def damages(rows, flows):
    for step in first_of_each(rows, must_finish):
        cancelled = (
            {"delete_reason_": "Change activity to next"} if "delete_reason_" in step else {"act_inst_state_": "2"}
        )
        same = [row for row in rows if row["act_id_"] == step["act_id_"]]
        # Another round would pass for a second try.
        moved = same if step["act_id_"] in ONCE_STARTED else [step]
        yield "bypassed", step["act_id_"], [row | cancelled if row in moved else row for row in rows]
    tasks = first_of_each(rows, is_required)
    for task in tasks:
        name = task["act_id_"]
        others = [row for row in rows if row is not task]
        yield "dropped", name, others
        yield "doubled", name, [*rows, task | {"id_": "copy"}]
        yield "unknown", name, [*rows, task | {"id_": "extra", "act_id_": "rogue", "act_type_": "userTask"}]
        for later in tasks:
            is_after = later["act_id_"] in reachable(flows, name) and name not in reachable(flows, later["act_id_"])
            if is_after and later["start_time_"] > task["start_time_"]:
                swapped = [task | {"act_id_": later["act_id_"]}, later | {"act_id_": name}]
                yield "swapped", name, [row for row in others if row is not later] + swapped
                break


def main(models, activities, *ended):
    instances = defaultdict(list)
    for row in csv.DictReader(Path(activities).read_text().splitlines()):
        instances[row["proc_inst_id_"]].append(row)
    out = csv.DictWriter(sys.stdout, next(iter(instances.values()))[0])
    out.writeheader()
    for instance in ended:
        process, version, _ = instances[instance][0]["proc_def_id_"].split(":")
        for damage, task, rows in damages(instances[instance], flows_of(Path(models, f"{process}.{version}.bpmn"))):
            out.writerows(row | {"proc_inst_id_": f"{instance}/{damage}/{task}"} for row in rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
