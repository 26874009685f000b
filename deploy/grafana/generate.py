"""Write dashboards/sentinel.json: `python -m deploy.grafana.generate`.

No query keeps `instance`, because a stream moves between workers. Two of them may export it for a
moment, so a gauge takes `max` before any `sum`, and a counter takes `rate` inside it.
"""

import json
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from deploy.grafana.panels import DATASOURCE, graph, listing, number

OUTPUT = Path(__file__).parent / "dashboards" / "sentinel.json"

Panels = list[stat.Panel | table.Panel | timeseries.Panel]

_JOB = 'job="$job"'
_STREAM = f'{_JOB}, stream=~"$stream"'
_FLEET = f'{_STREAM}, fleet="$fleet"'
_PAGE = "${page:raw}/"


def _gauge(name: str, by: str = "stream", where: str = _STREAM) -> str:
    return f"max by ({by}) (sentinel_{name}{{{where}}})"


def _rate(name: str, by: str = "", where: str = _STREAM) -> str:
    return f"sum by ({by}) (rate(sentinel_{name}_total{{{where}}}[$__rate_interval]))"


def _sources(state: str) -> str:
    return "sum(" + _gauge("sources", "stream, fleet", f'{_STREAM}, state="{state}"') + ")"


def _now() -> Panels:
    troubled = f'sentinel_fleet_condition{{{_STREAM}, condition!="too_few_peers"}}'
    return [
        number(
            "Daemon",
            "Ready means restored, compiled and subscribed. With workers, all that answer are.",
            f"min(sentinel_ready{{{_JOB}}})",
            words=("Not ready", "Ready"),
        ),
        number(
            "Broker",
            "Nothing is judged while the broker is away, and nobody is called silent.",
            f"min(sentinel_broker_connected{{{_JOB}}})",
            words=("Down", "Connected"),
        ),
        number(
            "Last message",
            "How long ago the quietest stream last had a message.",
            f"time() - min({_gauge('last_message_timestamp_seconds')} > 0)",
            unit="s",
        ),
        number(
            "Fleets in trouble",
            "Fleets of readings that are split, frozen or silent as a whole.",
            f"sum(max by (stream, fleet) ({troubled}))",
            above_zero="red",
        ),
        number("Quarantined", "Sources that are not believed.", _sources("quarantined"), above_zero="red"),
        number("Suspect", "There is evidence, but not yet enough.", _sources("suspect"), above_zero="yellow"),
        number("Silent", "Sources that have stopped sending.", _sources("silent"), above_zero="purple"),
        number("Trusted", "A source counts once in each of its fleets.", _sources("trusted")),
        listing(
            "Flagged sources",
            "Click a source for the evidence. Muted sources, and those past the cap on series, are left out.",
            _gauge("source_flagged", "source, state, reason, fleet, stream"),
            ["source", "state", "reason", "fleet", "stream"],
            empty="No source is flagged",
            link=_PAGE + "#source=${__data.fields.source:percentencode}"
            "&fleet=${__data.fields.fleet:percentencode}",
            span=14,
        ),
        graph(
            "Flagged sources over time",
            "A step is one cause, such as a gateway or a group that colludes. A slope is wear.",
            {
                "{{state}}": "sum by (state) ("
                + _gauge("sources", "stream, fleet, state", f'{_STREAM}, state=~"suspect|quarantined|silent"')
                + ")"
            },
            span=10,
            stacked=True,
        ),
        graph(
            "Records a second",
            "Unknown means that there was not enough to judge by.",
            {"{{verdict}}": _rate("records", "verdict")},
            span=14,
            stacked=True,
        ),
        graph(
            "Bad records a second, by reason",
            "The eight commonest reasons at each moment.",
            {"{{reason}}": "topk(8, " + _rate("verdicts", "reason", f'{_STREAM}, verdict="bad"') + ")"},
            span=10,
        ),
    ]


def _readings() -> Panels:
    mean, deviation = (_gauge(name, where=_FLEET) for name in ("fleet_mean", "fleet_deviation"))
    return [
        graph(
            "Clean estimate",
            "The fleet's mean and spread without its liars, in the sensors' own units.",
            {
                "{{stream}}: mean": mean,
                "{{stream}}: +2σ": f"{mean} + 2 * {deviation}",
                "{{stream}}: −2σ": f"{mean} - 2 * {deviation}",
            },
            unit="none",
            from_zero=False,
        ),
        graph(
            "Clean-batch assumption",
            "While more votes are corrupt than the batches bear, a robust estimate stands in for theirs.",
            {
                "{{stream}}: corrupt votes": _gauge("corrupt_votes_ratio", where=_FLEET),
                "{{stream}}: most that batches bear": _gauge("tolerated_votes_ratio", where=_FLEET),
            },
            unit="percentunit",
        ),
        graph(
            "Sources",
            "The states of this fleet's sources.",
            {"{{state}}": f"sum by (state) ({_gauge('sources', 'stream, state', _FLEET)})"},
            stacked=True,
        ),
    ]


def _items() -> Panels:
    return [
        graph(
            "Accuracy and certainty",
            "Of recent predictions, against the labels of sources that are not quarantined.",
            {
                "{{stream}}: accuracy": _gauge("items_accuracy"),
                "{{stream}}: certainty": _gauge("items_certainty"),
            },
            unit="percentunit",
        ),
        graph(
            "Label noise, and what it does to a k-NN",
            "The estimated share of false labels, and the error that it should cause in a plain k-NN.",
            {
                "{{stream}}: noise": _gauge("items_noise_rate"),
                "{{stream}}: forecast error": _gauge("items_forecast_error"),
            },
            unit="percentunit",
        ),
        graph(
            "Suspect features and bins",
            "Features that are ignored as corrupt, and bins that are overfull or overrun.",
            {
                "{{stream}}: features": _gauge("items_flagged_features"),
                "{{stream}}: bins": _gauge("items_flagged_bins"),
            },
        ),
    ]


def _ratings() -> Panels:
    item = "item, direction, stream"
    raw, purified = (_gauge(f"attacked_item_{kind}_rating", item) for kind in ("raw", "purified"))
    return [
        listing(
            "Items under attack",
            "The most attacked items, and how far the fakes have moved the mean rating of each.",
            f"round({raw} - {purified}, 0.01)",
            ["item", "direction", "stream"],
            value="moved by",
            empty="No item is under attack",
        ),
        graph(
            "Attacks",
            "Items that are being pushed up or nuked, and those whose fakes would break a plain k-NN.",
            {
                "{{stream}}: {{direction}}": _gauge("items_under_attack", "stream, direction"),
                "{{stream}}: past the error budget": _gauge("items_over_error_budget"),
            },
        ),
        graph(
            "Prediction error",
            "Root mean square error of recent predictions, on the ratings' own scale.",
            {"{{stream}}": _gauge("rating_prediction_error")},
            unit="none",
        ),
    ]


def _daemon() -> Panels:
    return [
        graph("Messages a second", "All that were taken in.", {"{{stream}}": _rate("messages", "stream")}),
        graph(
            "Lost a second",
            "Refused messages were malformed or past a limit. Drops mean overload, or a broker that is away.",
            {
                "messages refused": _rate("messages_refused"),
                "messages dropped": _rate("messages_dropped"),
                "publications dropped": _rate("publications_dropped", where=_JOB),
            },
        ),
        graph(
            "Waiting",
            "Both should stay near zero.",
            {
                "messages, for the journal": f"sum(sentinel_messages_waiting{{{_JOB}}})",
                "publications, for the broker": f"sum(sentinel_publications_waiting{{{_JOB}}})",
            },
        ),
        graph(
            "Room used",
            "Of max_sources, and of one core in the busiest process, which is all that a process can use.",
            {
                "{{stream}}: sources": f"{_gauge('source_rows')} / {_gauge('source_rows_limit')}",
                "processor": f"max(rate(process_cpu_seconds_total{{{_JOB}}}[$__rate_interval]))",
            },
            unit="percentunit",
        ),
        graph(
            "Memory and state",
            "Of all processes together.",
            {
                "memory": f"sum(process_resident_memory_bytes{{{_JOB}}})",
                "snapshot": f"sum(sentinel_snapshot_bytes{{{_JOB}}})",
                "journal": f"sum(sentinel_journal_bytes{{{_JOB}}})",
            },
            unit="bytes",
        ),
        graph(
            "Free disk",
            "On the state folder's disk. Workers keep their state in NATS, and report none.",
            {"free": f"min(sentinel_state_free_bytes{{{_JOB}}})"},
            unit="bytes",
        ),
    ]


def _choice(name: str, label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def render() -> str:
    everything = model.VariableOption(selected=True, text="All", value="$__all")
    streams = _choice("stream", "Stream", f"sentinel_messages_total{{{_JOB}}}")
    board = (
        dashboard.Dashboard("Sentinel")
        .uid("sentinel")
        .description("Which sensors, labellers and raters lie, and how the daemon is doing.")
        .tags(["sentinel"])
        .timezone("browser")
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus"))
        .with_variable(_choice("job", "Deployment", "sentinel_build_info"))
        .with_variable(streams.multi(True).include_all(True).all_value(".*").current(everything))
        .with_variable(_choice("fleet", "Fleet of readings", f"sentinel_fleet_references{{{_STREAM}}}"))
        .with_variable(
            dashboard.TextBoxVariable("page").label("Status page").default_value("http://localhost:8470")
        )
    )
    rows = {
        "Now": _now(),
        "Readings: $fleet": _readings(),
        "Labelled items": _items(),
        "Ratings": _ratings(),
        "The daemon": _daemon(),
    }
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for place, each in enumerate(built.panels or [], start=1):
        each.id_val = place
    return json.dumps(built, cls=JSONEncoder, indent=2, sort_keys=True, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(render(), encoding="utf-8")
