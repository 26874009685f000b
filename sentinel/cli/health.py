"""`sentinel health`: how each source of a running daemon did over a period."""

from datetime import datetime
from typing import Any

import click

from sentinel.cli._client import connect, daemon_options, place_options
from sentinel.cli._terminal import DATE, echo_json, echo_rest, echo_table, local_time, shown

_SHOWN, _ALL = 20, 10**9


@click.command()
@click.option("--since", type=DATE, metavar="DATE", help="Begin here, in local time unless a zone is given.")
@click.option("--until", type=DATE, metavar="DATE", help="End just before this.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as `replay --health` writes it.")
@click.option(
    "--limit", type=click.IntRange(0), help=f"The most rows: {_SHOWN}, or all with --csv or --json."
)
@place_options
@daemon_options
def command(as_csv: bool, as_json: bool, limit: int | None, **given: Any) -> None:
    """Give each source's uptime, share of bad records, bias and open faults."""
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    query = {name: given.pop(name) for name in ("fleet", "stream")}
    query |= {end: _with_zone(given.pop(end)) for end in ("since", "until")}
    if limit is None:
        limit = _ALL if as_csv or as_json else _SHOWN
    answer = connect(**given).get("health", limit=limit, **query)
    if as_json:
        echo_json(answer)
    elif as_csv:
        _echo_csv(answer["rows"])
    elif not answer["total"]:
        click.echo("Nothing is known of any such source in that period.")
    else:
        period = f"{local_time(answer['since'])} to {local_time(answer['until'])}"
        click.secho(f"Health from {period}, the worst first:", bold=True)
        echo_table(
            list(map(_cells, answer["rows"])),
            ("source", "fleet", "records", "uptime", "bad", "bias", "open faults"),
        )
        echo_rest(len(answer["rows"]), answer["total"])


def _with_zone(moment: datetime | None) -> str | None:
    return (moment if moment.tzinfo else moment.astimezone()).isoformat() if moment else None


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    from sentinel.core.health import percent

    records = "" if row["records"] is None else f"{row['records']:,}"
    shares = (percent(row[name]) for name in ("uptime", "bad_share"))
    bias = "" if row["bias"] is None else f"{row['bias']:+.2f}"
    return (
        shown(row["source"]),
        shown(row["fleet"]),
        records,
        *shares,
        bias,
        shown(", ".join(row["open_faults"])),
    )


def _echo_csv(rows: list[dict[str, Any]]) -> None:
    from sentinel.core.health import Health
    from sentinel.replay.finding_outputs import write_health

    with click.open_file("-", "wb") as out:
        write_health(out, (Health._make(row[name] for name in Health._fields) for row in rows))
