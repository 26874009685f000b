"""The daemon's memory and disk over 20 million records, through Mosquitto, while sources come and go.

    python -m benchmarks.soak

500 devices send 20 metrics every ten minutes of message time. Each is replaced after 200 rounds, and gone
sources expire after two days. Labellers and raters come and go beside them.
"""

import click
import numpy as np
import psutil

from benchmarks._daemon import broker_in_scratch, cpu_seconds, poll_gently
from sentinel.pipeline.publications import to_json
from tests.support import traffic
from tests.support.daemon import Daemon

TARGET = 0.05
DEVICES, LIFE_ROUNDS, ROUND_SECONDS, OTHERS = 500, 200, 600, 25
METRICS = [f"level_{letter}" for letter in "abcdefghijklmnopqrst"]
RECORDS_A_ROUND = DEVICES * len(METRICS) + 2 * OTHERS
ROUNDS_A_SAMPLE = 10
FILTERS = {"readings": "sensors/#", "items": "labels/#", "ratings": "ratings"}


def messages_of(turn):
    random = np.random.default_rng(turn)
    start = traffic.START_SECONDS + turn * ROUND_SECONDS
    values = (20 + 5 * np.sin(turn / 23) + random.normal(0, 0.3, (DEVICES, len(METRICS)))).round(2)
    values[:5] += 10 * (turn % 100 > 70)
    for slot, row in enumerate(values.tolist()):
        generation = (turn + slot * LIFE_ROUNDS // DEVICES) // LIFE_ROUNDS
        yield (
            f"sensors/d{slot}-{generation}",
            to_json(dict(zip(METRICS, row, strict=True), time=start + slot)),
        )
    for number, (x, y) in enumerate(random.normal(size=(OTHERS, 2)).round(3).tolist()):
        name, item = f"{number}-{turn // 50}", int(random.integers(300))
        yield f"labels/{name}", {"features": {"x": x, "y": y}, "label": str(x > y), "time": start + number}
        yield "ratings", {"user": name, "item": str(item), "rating": 1 + item % 5, "time": start + number}


@click.command(help=__doc__)
@click.option("--records", default=20_000_000, show_default=True)
def main(records: int) -> None:
    with broker_in_scratch() as (broker, folder):
        table = "[[streams]]\nkind = '{}'\ntopic = '{}'\nmessage_time = true\nexpiry_days = 2\n"
        (folder / "soak.toml").write_text("".join(table.format(*each) for each in FILTERS.items()))
        with Daemon(folder, broker.url, folder / "soak.toml", "--log-level", "error") as daemon:
            memory, sent = [], 0
            starts = range(0, -(-records // RECORDS_A_ROUND), ROUNDS_A_SAMPLE)
            for start in starts:
                messages = [each for turn in range(ROUNDS_A_SAMPLE) for each in messages_of(start + turn)]
                broker.publish(messages)
                poll_gently(lambda sent=sent: daemon.metric("sentinel_messages_total") >= sent)
                sent += len(messages)
                memory.append(psutil.Process(daemon.process.pid).memory_info().rss / 1e6)
                if len(memory) % max(len(starts) // 10, 1) == 0:
                    click.echo(
                        f"{daemon.metric('sentinel_records_total'):12,.0f} records {memory[-1]:5.0f} MB "
                        f"{daemon.metric('sentinel_source_rows'):8,.0f} rows, "
                        f"journal {daemon.metric('sentinel_journal_bytes') / 1e6:3.0f} MB, "
                        f"snapshot {daemon.metric('sentinel_snapshot_bytes') / 1e6:3.0f} MB"
                    )
            poll_gently(lambda: daemon.metric("sentinel_messages_total") >= sent)
            judged, cpu = daemon.metric("sentinel_records_total"), cpu_seconds(daemon.process.pid)
            expired = daemon.metric("sentinel_events_total", kind="expired")
    click.echo(f"{judged:,.0f} records in {cpu:.0f} CPU s; {expired:,.0f} sources expired")
    # A snapshot being written swells one sample, so each end of the half is the median of a tenth.
    tenth, half = max(len(memory) // 10, 1), len(memory) // 2
    middle, end = np.median(memory[half - tenth : half]), np.median(memory[-tenth:])
    click.echo(
        f"second half: {middle:.0f} to {end:.0f} MB, {end / middle - 1:+.1%} (target: under {TARGET:.0%})"
    )


if __name__ == "__main__":
    main()
