"""The three kinds of panel that the dashboard is made of, in one style."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = choices.DataSourceRef(type_val="prometheus", uid="${datasource}")

# A state or a verdict has one colour wherever it appears.
_COLOURS = {
    "trusted": "green",
    "learning": "blue",
    "suspect": "yellow",
    "quarantined": "red",
    "silent": "purple",
    "good": "green",
    "unknown": "blue",
    "bad": "red",
}


def _query(expression: str, index: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).expr(expression).ref_id(chr(ord("A") + index))


def _setting(name: str, value: object) -> model.DynamicConfigValue:
    return model.DynamicConfigValue(id_val=name, value=value)


def number(
    title: str,
    about: str,
    expression: str,
    *,
    unit: str = "locale",
    above_zero: str = "text",
    words: tuple[str, str] | None = None,
) -> stat.Panel:
    """The present value. With `words` for 0 and 1 it is a status, which is red unless it is 1."""
    panel = (
        stat.Panel()
        .title(title)
        .description(about)
        .datasource(DATASOURCE)
        .with_target(_query(expression).instant())
        .span(3)
        .height(4)
        .unit(unit)
        .decimals(0)
        .graph_mode(choices.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )
    low, high = ("red", "green") if words else ("text", above_zero)
    steps = [model.Threshold(None, low), model.Threshold(1, high)]
    panel.thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    if words:
        texts = {str(value): model.ValueMappingResult(text=word) for value, word in enumerate(words)}
        panel.mappings([model.ValueMap(texts)]).no_value("No answer")
        panel.color_mode(choices.BigValueColorMode.BACKGROUND)
    return panel


def graph(
    title: str,
    about: str,
    lines: Mapping[str, str],
    *,
    unit: str = "short",
    span: int = 8,
    stacked: bool = False,
    from_zero: bool = True,
) -> timeseries.Panel:
    """`lines` are queries by legend."""
    panel = (
        timeseries.Panel()
        .title(title)
        .description(about)
        .datasource(DATASOURCE)
        .span(span)
        .height(8)
        .unit(unit)
        .show_points(choices.VisibilityMode.NEVER)
        .tooltip(common.VizTooltipOptions().mode(choices.TooltipDisplayMode.MULTI))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(choices.LegendDisplayMode.LIST)
            .placement(choices.LegendPlacement.BOTTOM)
        )
    )
    for index, (legend, expression) in enumerate(lines.items()):
        panel.with_target(_query(expression, index).range().legend_format(legend))
    if from_zero:
        panel.min(0)
    if stacked:
        panel.fill_opacity(40).stacking(common.StackingConfig().mode(choices.StackingMode.NORMAL))
    if {"{{state}}", "{{verdict}}"} & set(lines):
        for name, colour in _COLOURS.items():
            panel.override_by_name(name, [_setting("color", {"mode": "fixed", "fixedColor": colour})])
    return panel


def listing(
    title: str,
    about: str,
    expression: str,
    columns: Sequence[str],
    *,
    empty: str,
    value: str = "",
    link: str = "",
    span: int = 8,
) -> table.Panel:
    """A row for each series. `value` heads a column of their values, and the first column leads to `link`."""
    layout = {
        "excludeByName": {"Time": True, "Value": not value},
        "indexByName": {name: index for index, name in enumerate([*columns, "Value"])},
        "renameByName": {"Value": value},
    }
    panel = (
        table.Panel()
        .title(title)
        .description(about)
        .datasource(DATASOURCE)
        .with_target(_query(expression).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=layout))
        .span(span)
        .height(8)
        .min_width(80)
        .filterable(True)
        .no_value(empty)
    )
    if link:
        links = [{"title": "Open in the status page", "url": link, "targetBlank": True}]
        panel.override_by_name(columns[0], [_setting("links", links)])
    if "state" in columns:
        colours = model.ValueMap({name: model.ValueMappingResult(color=c) for name, c in _COLOURS.items()})
        coloured = [_setting("mappings", [colours]), _setting("custom.cellOptions", {"type": "color-text"})]
        panel.override_by_name("state", coloured).sort_by(
            [common.TableSortByFieldState().display_name("state")]
        )
    return panel
