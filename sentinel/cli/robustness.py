"""`sentinel robustness`: what an attack does to a k-NN, forecast and measured."""

import codecs
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sentinel.cli._robustness.data import Data

_ROLES = ("label", "user", "item", "rating")
_PLOTS = (".png", ".svg", ".pdf")
# The experiment holds its fakes in memory.
_MOST_MEASURED_BETA, _USUAL_REAL = 0.95, 700


class _Range(click.FloatRange):
    """click's own lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail(f"{value} is not a number.", param, ctx) if math.isnan(number) else number


_SHARE, _OPEN_SHARE = _Range(0, 1), _Range(1e-9, 1, max_open=True)


def _plot_name(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in _PLOTS:
        raise click.BadParameter(f"end its name in one of {', '.join(_PLOTS)}")
    return path


@click.command("robustness", context_settings={"show_default": True})
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--k", type=click.IntRange(1, 1000), default=10, help="Neighbours that vote.")
@click.option("--beta", type=_SHARE, help="The share of all items that is fake.")
@click.option("--mu", type=_SHARE, default=1.0, help="The chance that a fake is positive: 1 pushes, 0 nukes.")
@click.option("--positive-share", type=_SHARE, help="Of the real items. By default FILE's, or else 0.5.")
@click.option(
    "--ties", type=click.Choice(["fair", "positive", "negative"]), default="fair", help="Who wins a tie."
)
@click.option("--budget", type=_OPEN_SHARE, default=0.05, help="The error that you can live with.")
@click.option(
    "--real", type=click.IntRange(1, 10**9), default=_USUAL_REAL, help="How many real items there are."
)
@click.option(
    "--dimensions", type=click.IntRange(1, 10**6), help="Features. Giving it adds Theorem 1's bound."
)
@click.option("--epsilon", type=_OPEN_SHARE, default=0.25, help="The error that Theorem 1 is to stay below.")
@click.option("--boundary", type=_Range(1e-9, 1e9), default=1.0, help="Theorem 1's product of L and B.")
@click.option("--trials", type=click.IntRange(1, 10_000), default=40, help="Random splits of FILE.")
@click.option("--seed", type=click.IntRange(0), default=1, help="For those splits.")
@click.option("--label-column", metavar="NAME", help="The class of each item in FILE.")
@click.option("--positive-class", metavar="NAME", help="By default the later name of two, or the commonest.")
@click.option("--user-column", metavar="NAME", help="The rater of each rating in FILE.")
@click.option("--item-column", metavar="NAME", help="The item of each rating.")
@click.option("--rating-column", metavar="NAME", help="The value of each rating.")
@click.option("--ignore-column", metavar="NAME", multiple=True, help="Leave a column out. May be repeated.")
@click.option("--encoding", metavar="NAME", default="utf-8", help="Of FILE.")
@click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), callback=_plot_name, help="Draw the curve."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(file: Path | None, **given: Any) -> None:
    """Forecast a k-NN's error against the size of an attack.

    The forecast is Kushmerick's Theorem 2, with a rule for ties. Given a FILE of labelled items or of
    ratings, this also attacks a real k-NN on that data, and shows measured beside predicted.
    """
    from dataclasses import fields

    from sentinel.cli._robustness.report import BETAS, Plan, answer, lines, plot
    from sentinel.stats.knn_attack import measure_attack

    betas, measured, data = sorted({*BETAS, given["beta"] or 0.0}), None, None
    if file:
        data = _read(file, given)
        sizes = {name: given[name] for name in ("real", "trials", "seed", "ties")}
        measured = measure_attack(data.draw, given["k"], betas, [given["mu"]], **sizes)
        given |= {"real": measured.real, "dimensions": given["dimensions"] or data.dimensions}
        given["positive_share"] = float(measured.positive_shares.mean())
    elif given["positive_share"] is None:
        given["positive_share"] = 0.5
    found = answer(Plan(**{field.name: given[field.name] for field in fields(Plan)}), betas, measured)
    heading = [f"{given['trials']} trials on {data.description}"] if data else []
    click.echo(json.dumps(found) if given["as_json"] else "\n".join(heading + lines(found)))
    for warning in data.warnings if data else ():
        click.echo(warning, err=True)
    if given["plot"]:
        try:
            plot(found, given["plot"])
        except OSError as error:
            raise click.ClickException(f"{given['plot']}: {error.strerror}") from None


def _read(file: Path, given: dict[str, Any]) -> "Data":
    from sentinel.cli._robustness.data import read_data
    from sentinel.tables.options import ReadOptions
    from sentinel.tables.problems import FileError, harmless

    if given["positive_share"] is not None:
        raise click.UsageError("FILE decides the positive share: leave out --positive-share.")
    if (given["beta"] or 0) > _MOST_MEASURED_BETA:
        raise click.UsageError(
            f"--beta is {given['beta']}; with FILE it may be at most {_MOST_MEASURED_BETA}."
        )
    try:
        "".encode(given["encoding"])
    except LookupError:
        raise click.UsageError(
            f"--encoding {given['encoding']!r} is unknown: try cp1252 or utf-16."
        ) from None
    columns = {role: given[f"{role}_column"] for role in _ROLES if given[f"{role}_column"]}
    options = ReadOptions(
        columns=columns, ignored=given["ignore_column"], encoding=codecs.lookup(given["encoding"]).name
    )
    try:
        return read_data(file, options, given["k"], given["positive_class"])
    except (FileError, OSError) as error:
        raise click.ClickException(f"{harmless(str(file), 200)}: {error}") from None
