"""The kinds of panel and variable that weir's dashboards are made of."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATA_SOURCE = model.DataSourceRef("prometheus", "${datasource}")
Steps = list[tuple[float | None, str]]
ZERO_IS_GOOD: Steps = [(None, "green"), (1, "red")]
NEUTRAL: Steps = [(None, "text")]


def board(name: str, title: str, description: str, panels: Sequence[Builder[model.Panel]]) -> dashboard.Dashboard:
    siblings = dashboard.DashboardLink("weir").type(model.DashboardLinkType.DASHBOARDS).tags(["weir"])
    built = (
        dashboard.Dashboard(f"weir / {title}")
        .uid(f"weir-{name}")
        .description(description)
        .tags(["weir"])
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings.include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(variable("instance", "weir_build_info"))
    )
    for panel in panels:
        built.with_panel(panel)
    return built


def variable(label: str, series: str, default: str | None = None) -> dashboard.QueryVariable:
    """A choice among the values that `label` has on `series`."""
    choice = (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATA_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    return choice.current(model.VariableOption(text=default, value=default)) if default else choice


def number(title: str, description: str, query: str, unit: str = "short", steps: Steps = NEUTRAL) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .with_target(_query(query).instant())
        .unit(unit)
        .thresholds(_thresholds(steps))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .height(4)
        .span(4)
    )


def trend(title: str, description: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """`queries` maps each legend to its query."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .unit(unit)
        .axis_soft_min(0)
        .fill_opacity(8)
        .legend(legend.placement(options.LegendPlacement.BOTTOM))
        .height(8)
        .span(12)
    )
    for letter, (name, query) in zip("ABCD", queries.items(), strict=False):
        panel = panel.with_target(_query(query).range().legend_format(name).ref_id(letter))
    return panel


def bars(
    title: str, description: str, unit: str, legend: str, query: str, more_is_better: bool = False
) -> bargauge.Panel:
    colours = model.FieldColorModeId
    return (
        bargauge.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .with_target(_query(query).instant().legend_format(legend))
        .display_name(_as_display_name(legend))
        .unit(unit)
        .min(0)
        .color_scheme(
            dashboard.FieldColor().mode(colours.CONTINUOUS_RD_YL_GR if more_is_better else colours.CONTINUOUS_YL_RD)
        )
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .height(10)
        .span(12)
    )


def heat_map(title: str, description: str, query: str, row: str, column: str) -> table.Panel:
    """A coloured table, since Grafana's own heat map has time on one axis."""
    pivot = {"rowField": row, "columnField": column, "valueField": "Value", "emptyValue": "null"}
    coloured = model.DynamicConfigValue("custom.cellOptions", {"type": "color-background", "mode": "basic"})
    return (
        table.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .with_target(_query(query).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig("groupingToMatrix", options=pivot))
        .unit("short")
        .decimals(2)
        .min(0)
        .min_width(90)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.CONTINUOUS_YL_RD))
        .override_by_field_type("number", [coloured])
        .height(13)
        .span(24)
    )


def _query(query: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATA_SOURCE).expr(query).ref_id("A")


def _thresholds(steps: Steps) -> dashboard.ThresholdsConfig:
    levels = [model.Threshold(value, colour) for value, colour in steps]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)


def _as_display_name(legend: str) -> str:
    """A bar gauge hides the name of a lone series unless it is a display name."""
    return legend.replace("{{", "${__field.labels.").replace("}}", "}")
