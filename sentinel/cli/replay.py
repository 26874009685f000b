"""`sentinel replay`: judge a file with the engine that judges live traffic."""

from pathlib import Path

import click

_OUT = click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path)


@click.command("replay")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--verdicts", type=_OUT, help="Write one CSV row for each record, in input order.")
@click.option("--clean", type=_OUT, help="Write the data without its bad records.")
def command(file: Path, verdicts: Path | None, clean: Path | None) -> None:
    """Judge a file of readings, labelled items or ratings."""
    from sentinel.config.stream import StreamSettings
    from sentinel.edges.files.options import ReadOptions
    from sentinel.edges.files.problems import FileError
    from sentinel.edges.files.run import Outputs, replay
    from sentinel.edges.files.writing import check_apart

    try:
        check_apart(
            [file], {flag: out for flag, out in (("--verdicts", verdicts), ("--clean", clean)) if out}
        )
        replay(file, ReadOptions(), lambda kind: StreamSettings(kind=kind), Outputs(verdicts, clean))
    except FileError as error:
        raise click.ClickException(str(error)) from None
