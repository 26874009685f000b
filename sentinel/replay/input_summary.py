"""What the summary says of the input: how it was read, and what of it was not judged."""

from collections.abc import Iterator

from sentinel.tables.loading import Loaded
from sentinel.tables.problems import counted, harmless


def how_read(loaded: Loaded) -> Iterator[str]:
    yield f"Read as {loaded.description}."
    if loaded.skipped:
        causes = ", ".join(f"{harmless(why)} ({count:,})" for why, count in loaded.skipped.most_common(8))
        yield f"Not judged: {causes}."


def bad_row_report(loaded: Loaded) -> list[str]:
    count = loaded.bad_rows.total()
    if not count:
        return []
    causes = ", ".join(f"{number:,} {reason}" for reason, number in loaded.bad_rows.most_common())
    lines = [f"{counted(count, 'record')} could not be read ({causes}):"]
    lines += [f"  {detail}" for detail in loaded.first_bad_rows]
    if count > len(loaded.first_bad_rows):
        lines.append("  --verdicts gives the line and the cause of each.")
    return lines
