"""Exports to learn from, and `sentinel learn` in this process."""

from unittest import mock

from click.testing import CliRunner

from sentinel.cli import main
from sentinel.runtime.settings import load_settings
from tests.support import traffic
from tests.support.replaying import write_rows
from tests.support.stored import Stored

ROUNDS = 400


def export(path, name=str, **options):
    """`traffic.readings`, whose liar is in quarantine at the end. `name` makes a source of a topic."""
    messages = traffic.readings(ROUNDS, **{"liar_from": 300} | options)
    rows = [(fields["time"], name(topic), "temperature", fields["temperature"]) for topic, fields in messages]
    return write_rows(path, "time,source,metric,value", rows)


def learn(folder, *arguments, stdin=None):
    """Into `folder / "state"`. The logs stay as they are, for the other tests of this process."""
    with mock.patch("sentinel.telemetry.logs.configure_logs"):
        words = ["learn", "--state", folder / "state", *arguments]
        return CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False)


def reopened(folder, config=None, every_stream=None, **filters):
    """The state as a daemon with these filters, by kind, would find it."""
    return Stored(folder / "state", load_settings(config, {}, filters, every_stream, {}))


def states(pipeline):
    """Each source's state, by its fleet and name."""
    engine = pipeline.engine
    return {
        (fleet, name): engine.explain(fleet, row)["state"]
        for fleet, table in engine.judge.tables.items()
        for name, row in table.rows.items()
    }
