"""Cost and memory of a reading as its fleet grows: `python -m benchmarks.fleet_size`."""

import time
from concurrent.futures import ProcessPoolExecutor

import psutil

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from sentinel.records import Readings
from sentinel_sim.scenarios import simulate

# Long enough for every source to be modelled, trusted and refitted, and for the liars to be found.
ROUNDS = 100


def measure(sources: int) -> tuple[float, float]:
    """CPU seconds a reading, and bytes of resident memory a source."""
    run = simulate("churn", sources=sources, rounds=ROUNDS)
    engine, process = Engine(StreamSettings()), psutil.Process()
    engine.warm_up()
    seconds, count, before = 0.0, 0, 0
    for block in run.blocks():
        source, metric, value = (block.columns[name] for name in ("source", "metric", "value"))
        batch = Readings(block.time_ns, source.tolist(), metric.tolist(), value)
        before = before or process.memory_info().rss
        start = time.process_time()
        engine.process(batch)
        seconds += time.process_time() - start
        count += len(value)
    return seconds / count, (process.memory_info().rss - before) / engine.judge.quota.used


def main() -> None:
    costs = {}
    for sources in (1000, 100_000):
        # A process each, so that one's freed memory does not hide the other's.
        with ProcessPoolExecutor(1) as pool:
            costs[sources], memory = pool.submit(measure, sources).result()
        print(f"{sources:>7,} sources: {costs[sources] * 1e6:.2f} µs a reading")
    print(f"cost ratio {costs[100_000] / costs[1000]:.2f} (target 3 or less)")
    print(f"memory {memory / 1000:.2f} KB a source at 100,000 (target 4 or less)")


if __name__ == "__main__":
    main()
