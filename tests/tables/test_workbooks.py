"""A workbook's sheets are read as the CSV files that they would be saved as."""

import zipfile

from tests.support.replaying import witnessed

S0, DAY0 = 1_721_433_600, 45_493  # 2024-07-20
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class Day(float):
    """A number that is formatted as a date and time."""


class Shared(int):
    """The place of a text that the workbook stores once."""


def cell(place, value):
    if isinstance(value, Shared):
        return f'<c r="{place}" t="s"><v>{value}</v></c>'
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c r="{place}" s="{int(isinstance(value, Day))}"><v>{value}</v></c>'


def workbook(path, columns="BCDE", **sheets):
    """Each sheet maps the numbers of its rows to their cells."""
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, name in enumerate(sheets, 1))
    targets = "".join(
        f'<Relationship Id="r{n}" Type="{RELATIONS}/worksheet" Target="worksheets/{n}.xml"/>'
        for n in range(1, len(sheets) + 1)
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="w" Type="{RELATIONS}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
        )
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns="{MAIN}" xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>',
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{targets}</Relationships>")
        archive.writestr(
            "xl/styles.xml",
            '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>',
        )
        for n, rows in enumerate(sheets.values(), 1):
            data = "".join(
                f'<row r="{at}">{"".join(map(cell, (f"{letter}{at}" for letter in columns), row))}</row>'
                for at, row in rows.items()
            )
            archive.writestr(
                f"xl/worksheets/{n}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )
    return path


def test_a_sheet_may_have_a_title_and_its_rows_keep_their_numbers(tmp_path):
    rows = {
        2: ["Cold store"],
        4: ["time", "sensor", "temp\n(°F)"],
        5: [Day(DAY0), 7, 68],
        6: [Day(DAY0 + 1 / 144), 7, 68.9],
        9: [Day(DAY0 + 1), 7, "oops"],
    }

    run = witnessed(workbook(tmp_path / "book", Data=rows, Empty={}))

    assert run.records == [(S0, "7", "temperature", 20), (S0 + 600, "7", "temperature", 20.5)], run.err
    assert "line 9: " in run.err


def test_sheets_are_several_files(tmp_path):
    rows = {1: ["time", "temp"], 2: [Day(DAY0), 1]}

    run = witnessed(workbook(tmp_path / "book.xlsx", Hall=rows, Attic=rows, Notes={1: ["By the door"]}))

    assert run.fleets == {"temperature": {"Hall", "Attic"}}
    assert "Notes: found no header" in run.err


def test_a_cell_in_the_far_corner_is_refused_and_does_not_end_the_process(tmp_path):
    run = witnessed(workbook(tmp_path / "book.xlsx", ["A", "XFD"], Data={1: [1, 2], 1_048_576: [1, 2]}))

    assert run.code == 1
    assert "the workbook cannot be read" in run.err


def test_a_damaged_workbook_gets_one_line(tmp_path):
    run = witnessed(tmp_path / "book.xls", b"\xd0\xcf\x11\xe0 and no more", "--quiet")

    assert "the workbook cannot be read" in run.err
    assert len(run.err.splitlines()) == 1


def test_a_workbooks_text_counts_towards_the_limit_on_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr("sentinel.tables.parts._FREE_BYTES", 1_000_000)
    path = workbook(tmp_path / "a.xlsx", one={row: [Shared(0)] * 4 for row in range(1, 200)})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f'<sst xmlns="{MAIN}"><si><t>{"x" * 30_000}</t></si></sst>')

    assert "far more text" in witnessed(path).err
