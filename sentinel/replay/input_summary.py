"""What the summary says of the input: how it was read, and what of it was not judged."""

from collections import defaultdict
from collections.abc import Iterator

from sentinel.tables.loading import Loaded
from sentinel.tables.problems import counted, harmless

_MOST_COLUMNS, _MOST_FILES = 200, 20


def how_read(loaded: Loaded) -> Iterator[str]:
    yield f"Read as {loaded.description}."
    if loaded.left_out:
        yield f"{loaded.part_name} left out: {_by_cause(loaded.left_out)}."
    if loaded.skipped:
        causes = ", ".join(f"{harmless(why)} ({count:,})" for why, count in loaded.skipped.most_common(8))
        yield f"Not judged: {causes}."


def _by_cause(columns: dict[str, str]) -> str:
    names = defaultdict(list)
    for name, why in list(columns.items())[:_MOST_COLUMNS]:
        names[why].append(harmless(name, 40))
    more = f"; and {len(columns) - _MOST_COLUMNS:,} more" if len(columns) > _MOST_COLUMNS else ""
    return "; ".join(f"{', '.join(each)} ({harmless(why)})" for why, each in names.items()) + more


def bad_row_report(loaded: Loaded) -> list[str]:
    """What could not be read, which even a quiet run tells."""
    return [*_files_left_out(loaded.files_left_out), *_bad_rows(loaded)]


def _files_left_out(sentences: list[str]) -> list[str]:
    if not sentences:
        return []
    more = [f"  and {len(sentences) - _MOST_FILES:,} more."] * (len(sentences) > _MOST_FILES)
    return ["Files left out:", *(f"  {sentence}" for sentence in sentences[:_MOST_FILES]), *more]


def _bad_rows(loaded: Loaded) -> list[str]:
    count = loaded.bad_rows.total()
    if not count:
        return []
    causes = ", ".join(f"{number:,} {reason}" for reason, number in loaded.bad_rows.most_common())
    lines = [f"{counted(count, 'record')} could not be read ({causes}):"]
    lines += [f"  {detail}" for detail in loaded.first_bad_rows]
    if count > len(loaded.first_bad_rows):
        lines.append("  --verdicts gives the line and the cause of each.")
    return lines
