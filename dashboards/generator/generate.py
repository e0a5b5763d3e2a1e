"""Writes weir's Grafana dashboards, by default into dashboards/grafana."""

import sys
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from panels import ZERO_IS_GOOD, Steps, bars, board, heat_map, number, trend, variable

HERE = '{instance="$instance"}'
MATRIX = '{instance="$instance", scope="$scope", window="$window"}'
PAIR = "{{activity}} with {{other}}"
SUSPECT = PAIR + " on one {{key}}: {{victim}} fails"


def rate(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(weir_{counter}{HERE}[$__rate_interval]))"


def age(timestamp: str, selector: str = HERE) -> str:
    return f"time() - weir_{timestamp}_timestamp_seconds{selector}"


def concurrency() -> Dashboard:
    exposure, lift = f"weir_pair_exposure{MATRIX}", f"weir_pair_failure_lift{MATRIX}"
    top = f"sort_desc(topk(10, {exposure}))"
    surprising = f"sort_desc(topk(10, {exposure} / weir_pair_chance_exposure{MATRIX}))"
    top_now = f"{exposure} and topk(8, {exposure} @ end())"
    panels = [
        number(
            "Proven suspects",
            "Pairs whose collisions on one entity go with failure.",
            'sum(weir_suspects_found{instance="$instance", verdict!="unproven"})',
            steps=ZERO_IS_GOOD,
        ).span(6),
        number("Executions", "Executions in the matrix.", f"weir_matrix_executions{MATRIX}"),
        number("Activities", "Distinct activities among them.", f"weir_matrix_activities{MATRIX}"),
        number("Overlaps", "Pairs of executions that overlap.", f"weir_matrix_overlaps{MATRIX}"),
        number(
            "Harmful pairs",
            "Pairs whose overlap goes with failure.",
            f"count({lift}) or 0 * sum(weir_matrix_cells{MATRIX})",
            steps=ZERO_IS_GOOD,
        ).span(6),
        bars(
            "Suspects",
            "Failures in or next after the collisions of two activities on one entity. /api/v1/suspects has examples.",
            "short",
            SUSPECT,
            f"sort_desc(topk(10, weir_suspects_failures{HERE}))",
        ).no_value("No collision goes with failure"),
        bars(
            "Since a suspect last struck",
            "The time since its last failure. After a fix it only grows.",
            "s",
            SUSPECT,
            f"sort(bottomk(10, {age('suspects_last_seen')}))",
        ).no_value("No collision goes with failure"),
        heat_map(
            "Exposure",
            "Weighted overlaps of the row with the column, for each execution of the row. Only the top pairs are "
            "metrics, each from its more exposed side; the whole matrix is in weir's API and snapshots.",
            f"max by (activity, other) ({exposure})",
            row="activity",
            column="other",
        ),
        bars("Top pairs", "The most exposed pairs. Busy activities lead this list.", "short", PAIR, top),
        bars("Above chance", "Exposure over what unrelated times would give.", "suffix:×", PAIR, surprising),
        trend("Exposure over time", "The pairs that are now the most exposed.", "short", {PAIR: top_now}).span(24),
        bars(
            "Failure lift",
            "How many times more often the first activity fails when it meets the second.",
            "suffix:×",
            PAIR,
            f"sort_desc(topk(10, {lift}))",
        ).no_value("No overlap goes with failure"),
        trend(
            "Failure lift over time",
            "The lift of each harmful pair, and the lower end of its interval.",
            "suffix:×",
            {PAIR: lift, f"{PAIR}, at least": f"weir_pair_failure_lift_low{MATRIX}"},
        ).height(10),
    ]
    return (
        board("concurrency", "Hidden concurrency", "Which activities run at the same time, and which hurt.", panels)
        .with_variable(variable("scope", f"weir_matrix_cells{HERE}", "cross-case"))
        .with_variable(variable("window", f"weir_matrix_cells{HERE}", "all"))
    )


def ranking() -> Dashboard:
    job = '{instance="$instance", name="ranking"}'

    def figure(name: str) -> str:
        return f"weir_prioritise_{name}{HERE}"

    panels = [
        number(
            "Age",
            "The time since the latest ranking was made.",
            f"time() - (weir_job_last_success_timestamp_seconds{job} > 0)",
            "s",
            [(None, "green"), (26 * 3600, "red")],
        ),
        number("Next run", "The time until the next one is due.", f"-({age('job_next_run', job)})", "s"),
        number("Groups", "Groups of tests in the ranking.", figure("groups")),
        number("Test time", "The summed time of all their members.", figure("test_time_seconds"), "s"),
        number("Covered", "The share of the exposure that they cover.", figure("covered_ratio"), "percentunit"),
        number(
            "Pairs with no test",
            "Overlapping pairs that no test can cover. /api/v1/ranking lists them.",
            'weir_prioritise_pairs{instance="$instance", state="uncoverable"}',
            steps=[(None, "green"), (1, "orange")],
        ),
        bars(
            "Covered by the first groups",
            "The share of the exposure that is covered once each group has run.",
            "percentunit",
            "group {{rank}}",
            f"sort({figure('group_covered_ratio')})",
            more_is_better=True,
        ).max(1),
        bars(
            "Longest of the first groups",
            "The summed test time of each.",
            "s",
            "group {{rank}}",
            f"sort_desc({figure('group_time_seconds')} > 0)",
        ),
        trend(
            "Coverage over time",
            "What the ranking covers, beside what the catalogue could.",
            "percentunit",
            {"covered": figure("covered_ratio"), "coverable": figure("coverable_ratio")},
        ),
        trend(
            "Pairs over time",
            "Overlapping pairs, by whether a group has them.",
            "short",
            {"{{state}}": figure("pairs")},
        ),
    ]
    return board("ranking", "Test ranking", "How fresh the ranking of test groups is, and how much it covers.", panels)


def verification() -> Dashboard:
    latency = f"histogram_quantile(0.95, {rate('rule_step_latency_seconds_bucket', 'le, rule, from, to')})"
    finished = f"sum by (rule) (increase(weir_rule_finished_total{HERE}[$__range]))"
    in_time = 'sum by (rule) (increase(weir_rule_finished_total{instance="$instance", timeliness="in_time"}[$__range]))'
    overdue = f"sum by (rule) (weir_rule_overdue_instances{HERE})"
    still_open = 'weir_findings{instance="$instance", status="open"}'
    panels = [
        number("Open findings", "Findings that still hold.", f"sum({still_open})", steps=ZERO_IS_GOOD).span(6),
        number("Open instances", "Instances of rules under way.", f"sum(weir_rule_open_instances{HERE})").span(6),
        number("Delay", "How far the slowest stream is behind now.", f"max({age('stream_watermark')})", "s").span(6),
        number(
            "Parked streams",
            "Rules or plugins given up after repeated failures.",
            f"sum(weir_stream_parked{HERE})",
            steps=ZERO_IS_GOOD,
        ).span(6),
        trend(
            "New findings",
            "Findings raised each minute, by rule and kind.",
            "cpm",
            {"{{rule}}: {{kind}}": f"60 * {rate('findings_raised_total', 'rule, kind')}"},
        ).height(10),
        bars(
            "Open by rule", "Findings that still hold.", "short", "{{rule}}: {{kind}}", f"sort_desc({still_open} > 0)"
        ).no_value("No finding is open"),
        bars(
            "In time",
            "The share that met every deadline, of the instances that finished in this range or are overdue now.",
            "percentunit",
            "{{rule}}",
            f"sort({in_time} / ({finished} + {overdue} > 0))",
            more_is_better=True,
        )
        .max(1)
        .no_value("No instance has finished"),
        trend(
            "In time and late",
            "Instances that finish each minute, by whether they missed a deadline on the way.",
            "cpm",
            {"{{rule}}: {{timeliness}}": f"60 * {rate('rule_finished_total', 'rule, timeliness')}"},
        ).height(10),
        trend(
            "Step to step, 95th percentile",
            "The time from one step to the next. The highest line is the bottleneck.",
            "s",
            {"{{rule}}: {{from}} to {{to}}": latency},
        ),
        trend(
            "Instances",
            "Instances of rules that start, finish and expire each second.",
            "cps",
            {"{{rule}}: {{outcome}}": rate("rule_instances_total", "rule, outcome")},
        ),
        trend(
            "Late events",
            "Events behind the watermark, which make their instance replay. If many, raise the source's lateness.",
            "cps",
            {"{{stream}}": rate("stream_late_events_total", "stream")},
        ),
        trend(
            "Pushes",
            "Findings that webhooks and Alertmanager took, and requests to them that failed.",
            "cps",
            {
                "{{target}}: sent": rate("push_findings_total", "target"),
                "{{target}}: failed": rate("push_failures_total", "target"),
            },
        ),
    ]
    return board("verification", "Verification", "Cases that are late, out of order or against their model.", panels)


def health() -> Dashboard:
    stale: Steps = [(None, "green"), (300, "red")]
    panels = [
        number("Problems", "Parts that do not work; /healthz names them.", f"weir_problems{HERE}", steps=ZERO_IS_GOOD),
        number("Caught up", "Whether the backlog has been counted.", f"weir_ready{HERE}", "bool_yes_no"),
        number("Ingest", "Records read each second.", rate("source_decoded_records_total"), "cps"),
        number("Commit age", "The time since everything read was durable.", age("commit"), "s", stale),
        number("Checkpoint age", "How much a restart would count again.", age("checkpoint"), "s", stale),
        number(
            "History used",
            "The event log against history.max_size. At 100% the oldest events make room.",
            f"weir_history_bytes{HERE} / weir_history_limit_bytes{HERE}",
            "percentunit",
        ),
        trend(
            "Records read",
            "By source, each second.",
            "cps",
            {"{{source}}": rate("source_decoded_records_total", "source")},
        ),
        trend("What became of them", "Each second.", "cps", {"{{outcome}}": rate("records_total", "outcome")}),
        trend(
            "Lag",
            "What is still unread: bytes of files, messages of topics.",
            "short",
            {"{{source}}": f"weir_source_lag{HERE}"},
        ),
        trend(
            "Age of the newest event",
            "How far each source's event time is behind now.",
            "s",
            {"{{source}}": age("source_newest_event")},
        ),
        trend(
            "Rejects",
            "Records sent to the dead letters each second, by reason.",
            "cps",
            {"{{reason}}": rate("source_rejected_records_total", "reason")},
        ),
        trend(
            "Waiting to be counted",
            "Records in the event log that the matrix does not hold yet.",
            "short",
            {"records": f"weir_buffered_records{HERE}"},
        ),
        trend("Sources up", "1 while a source reaches its inputs.", "short", {"{{source}}": f"weir_source_up{HERE}"}),
        trend("Plugins", "1 while a plugin works.", "short", {"{{plugin}}": f"weir_plugin_healthy{HERE}"}),
    ]
    return board("health", "Daemon health", "Whether weir keeps up, and what becomes of the records it reads.", panels)


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "grafana"
    for build in (concurrency, ranking, verification, health):
        dashboard = build().build()
        for place, panel in enumerate(dashboard.panels or [], start=1):
            panel.id_val = place
        text = JSONEncoder(sort_keys=True, indent=2, ensure_ascii=False).encode(dashboard)
        (folder / f"{build.__name__}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
