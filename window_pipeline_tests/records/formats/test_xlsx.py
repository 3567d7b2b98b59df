import gzip
import io
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.contract import LINE
from window_pipeline_tests.records.support import (
    Outbox,
    accepted,
    manifest,
    read,
    rejected,
    spec_of,
    withheld,
)

FIELDS = [{"name": "id"}, {"name": "amount", "type": "AMOUNT"}]
SPEC = spec_of(FIELDS, format="XLSX")
TABLE = [["id", "amount"], ["a", 1.1]]
RECORD = {"id": "a", "amount": Decimal("1.10")}
SHEET = "xl/worksheets/sheet1.xml"


def saved(workbook):
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def book(hidden=(), **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    return saved(workbook)


def edited(content, old, new, part=SHEET):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[part]
    return zipped(members | {part: members[part].replace(old, new)})


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def one(value, shown="General", epoch=None, **field):
    workbook = openpyxl.Workbook()
    workbook.epoch = epoch or workbook.epoch
    workbook.active.append(["v"])
    workbook.active.append([value])
    workbook.active["A2"].number_format = shown
    (record,) = read(spec_of([{"name": "v", **field}], format="XLSX"), saved(workbook))
    return f"!{record['_error']}" if record["_error"] else record["v"]


def test_titles_gaps_and_other_columns():
    header = [None, " Amount", "other", "ID"]
    rows = [["Payroll 2026"], [], header, [None, 1.1, "x", "a"], [], header, ["Total", 1.1]]
    records = read(SPEC, book(Data=rows))
    assert accepted(records) == [RECORD]
    assert [record[LINE] for record in records] == [4, 7]


def test_the_sheet_is_the_one_with_the_header():
    content = book(
        ["Old"], Notes=[["Read me"]], Old=TABLE[:1], Blank=TABLE[:1], Data=TABLE, Empty=[]
    )
    assert accepted(read(SPEC, content)) == [RECORD]
    content = book(March=[*TABLE, ["b", 2]], April=TABLE)
    assert accepted(read(spec_of(FIELDS, format="XLSX", sheet="april"), content)) == [RECORD]


def test_without_a_header():
    spec = spec_of(FIELDS, format="XLSX", hasHeader=False, skipLinesCount=1)
    assert accepted(read(spec, book(Data=TABLE))) == [RECORD]


def test_a_packed_workbook_opens_by_itself():
    for content in (gzip.compress(book(Data=TABLE)), zipped({"pay.xlsx": book(Data=TABLE)})):
        assert accepted(read(SPEC, content)) == [RECORD]


REFUSED = {
    "several sheets hold records": lambda: book(March=TABLE, April=TABLE),
    "on sheet Data, the header has no column amount": lambda: book(Data=[["id", "sum"]]),
    "stands above the header": lambda: book(Data=TABLE[::-1]),
    "is empty": lambda: book(Data=[]),
    "no Excel workbook": lambda: b"id,amount\n",
    "old .xls": lambda: b"\xd0\xcf\x11\xe0\xa1\xb1",
    "the workbook is damaged or cut short": lambda: book(Data=TABLE)[:-100],
    "is damaged": lambda: edited(book(Data=TABLE), b'<row r="2"', b'<row r="1"'),
    "workbook is damaged": lambda: edited(
        book(Data=TABLE), b"<worksheet", b'<!DOCTYPE w [<!ENTITY e "x">]><worksheet'
    ),
    "a row or a text takes more": lambda: edited(
        book(Data=TABLE), b"<v>1.1", b"<v>1.1" + b"0" * (5 << 20)
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(SPEC, REFUSED[cause]())


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "unpacked_bytes", lambda packed: 2 * packed)
    with pytest.raises(FileRefusedError, match="unpacks to more"):
        read(SPEC, book(Data=TABLE))


def test_dates():
    day = date(2026, 3, 4)
    assert one(day, "dd/mm/yyyy", type="DATE", format="yyyy-dd-MM") == day
    assert one(day, "mm-dd-yy", CALENDAR_MAC_1904, type="DATE") == day
    assert one(day, "[$-409]d\\ mmm", type="STRING") == "2026-03-04"
    assert one(59, "d mmm", type="DATE") == date(1900, 2, 28)
    assert one(20260304, type="DATE") == day
    moment = datetime(2026, 3, 4, 17, 0, 1)
    assert one(moment, "m/d/yy h:mm", type="DATETIME") == moment.replace(tzinfo=UTC)
    assert one(moment, "m/d/yy", type="DATE").startswith("!is not a date")
    assert "format it as a date" in one(46085, type="DATE")
    assert "is formatted as a date" in one(123456789012, "d mmm", type="ACCOUNT_NUMBER")
    assert one(day, "d mmm", type="AMOUNT") == "!is not a number"


def test_numbers():
    assert one(0.1 + 0.7, type="AMOUNT") == Decimal("0.80")
    assert one(100.1 - 100, '[Red]#,##0.00 "USD"', type="AMOUNT") == Decimal("0.10")
    assert one(1.234, type="DECIMAL", format="#.##0,00") == Decimal("1.234")
    assert one("1.234,50", type="AMOUNT") == Decimal("1234.50")
    assert one(1e-7, type="DECIMAL") == Decimal("0.0000001")
    assert one(9999999999999.99, type="AMOUNT") == Decimal("9999999999999.99")
    assert "never rounded" in one(1.005, type="AMOUNT")
    assert "15 digits" in one(12345678901234.56, type="AMOUNT")
    assert one(True, type="BOOLEAN") is True
    assert "spreadsheet error" in one("#N/A")


def test_accounts_stored_as_numbers():
    assert one(123456789012, "0.00E+00", type="ACCOUNT_NUMBER") == "123456789012"
    assert one(11000015, "000000000", type="ROUTING_NUMBER") == "011000015"
    assert one(71234, "000\\-0000", type="ACCOUNT_NUMBER") == "007-1234"
    assert "leading zero" in one(11000015, type="ROUTING_NUMBER")
    assert "15 digits" in one(4111111111111110, type="ACCOUNT_NUMBER")


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ('"00"0', "0012345"),
        ("\\0\\0General", "0012345"),
        ('"AB-"000000;@', "AB-012345"),
        ("[Blue]0000000_)", "0012345"),
        ("#0-00", "123-45"),
        ('0"01"', "1234501"),
        ("#,##0.00", "12345"),
    ],
)
def test_an_account_reads_as_it_is_shown(code, shown):
    assert one(12345, code, type="ACCOUNT_NUMBER") == shown


@pytest.mark.parametrize("kind", ["ACCOUNT_NUMBER", "ROUTING_NUMBER"])
def test_dates_and_unclear_formats_are_no_bank_codes(kind):
    assert "formatted as a date" in one(date(2026, 3, 4), "yyyy-mm-dd", type=kind)
    for code in ("[<99999]0000000;0", "0000000.00", '"00"#,##0'):
        assert "other digits" in one(12345, code, type=kind)


def amounts(*cells):
    workbook = openpyxl.Workbook()
    workbook.active.append(TABLE[0])
    for row, (value, code) in enumerate(cells, 2):
        workbook.active.append(["a", value])
        workbook.active.cell(row, 2).number_format = code
    return saved(workbook)


@pytest.mark.parametrize(
    "other", [(2, '0.00 "€"'), (2, "[$£-809]#,##0.00"), (2, "0\\ [$zł-415]"), ("EUR 2.00", "@")]
)
def test_two_currencies_in_a_column_are_refused(other):
    with pytest.raises(FileRefusedError, match="more than one currency") as refusal:
        read(SPEC, amounts((1, '"$"0.00'), other))
    assert refusal.value.line == 3


def test_one_currency_may_have_several_formats():
    codes = ['"$"0.00', "[$$-409]0", '0 "USD"', '_("$"* #,##0.00_);[Red]\\(0\\)', "[$-407]0", "0"]
    assert len(accepted(read(SPEC, amounts(*((1, code) for code in codes))))) == len(codes)


@pytest.mark.parametrize("rows", [[["b", 2]], [["id", "amt"], ["b", 2]], [["x"], [None, "b", 2]]])
def test_records_on_a_sheet_without_the_header_are_not_dropped(rows):
    for first in (TABLE, TABLE[:1]):
        with pytest.raises(FileRefusedError, match=r"sheet More seems to hold .* set sheet"):
            read(SPEC, book(Data=first, More=rows))
    named = spec_of(FIELDS, format="XLSX", sheet="Data")
    assert accepted(read(named, book(Data=TABLE, More=rows))) == [RECORD]


def test_a_narrow_sheet_counts_only_if_it_fills_the_needed_columns():
    table = [["id", "memo", "amount"], ["a", "x", 1.1]]
    assert accepted(read(SPEC, book(Data=table, Summary=[["Total", 1.1]]))) == [RECORD]
    with pytest.raises(FileRefusedError, match="seems to hold records"):
        read(SPEC, book(Data=table, More=[["b", None, 2]]))


def test_formulas_count_only_with_their_result():
    assert "without a stored result" in one("=1+1", type="AMOUNT", required=False)
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, TABLE[0])
        sheet.write_rich_string(1, 0, "a", workbook.add_format({"bold": True}), "b")
        sheet.write_formula(1, 1, "=1+0.1", None, 1.1)
        sheet.write_row(2, 0, ["a\x01_x0041_", "=1-1"])
    records = read(SPEC, buffer.getvalue())
    assert accepted(records) == [RECORD | {"id": "ab"}]
    assert "without a stored result" in rejected(records)[3][1]
    calculated = edited(buffer.getvalue(), b' fullCalcOnLoad="1"', b"", "xl/workbook.xml")
    assert accepted(read(SPEC, calculated))[1] == {"id": "a\x01_x0041_", "amount": 0}


def test_written_text_stays_text_and_numbers_stay_exact(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "007", "<b>&"]
    events = [{"=id": text, "amount": Decimal("1.10")} for text in texts]
    events += [{"=id": "x", "amount": Decimal("1234567890123456.78")}, {"=id": "x" * 32_768}]
    rendering = Outbox(tmp_path).render(spec_of([], format="XLSX", sheet="A & B"), events)
    (file,) = rendering.files
    rows = list(openpyxl.load_workbook(io.BytesIO(file.path.read_bytes()))["A & B"])
    assert [(row[0].value, row[0].data_type) for row in rows[:7]] == [
        (text, "s") for text in ["=id", *texts]
    ]
    assert (rows[1][1].value, rows[1][1].number_format) == (1.1, "0.00")
    assert rows[7][1].value == "1234567890123456.78"
    assert [row[LINE] for row in manifest(file)] == list(range(2, 9))
    assert "never cut" in withheld(rendering)[7][1]


def test_a_full_sheet_starts_another_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SHEET_ROWS", 3)
    files = Outbox(tmp_path).render(SPEC, [RECORD] * 5).files
    assert [len(accepted(read(SPEC, file.path.read_bytes()))) for file in files] == [2, 2, 1]


def sheet_with(rows, change):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    change(workbook.active)
    return saved(workbook)


def outcomes(spec, content):
    return [r["_error"] or tuple(accepted([r])[0].values()) for r in read(spec, content)]


THREE = [["id", "amount", "note"], ["a", 1, "x"], ["b", 2, "y"], ["c", 4, "z"]]


@pytest.mark.parametrize(
    ("area", "second"),
    [
        ("A2:A3", ("a", 2)),
        ("C2:D4", ("b", 2)),
        ("B3:C3", ("b", 2)),
        ("B2:B3", "amount is merged with the row above, and must not count twice. Unmerge it"),
        ("A3:B3", "amount is merged with the cell of another field. Unmerge them"),
    ],
)
def test_merged_cells_read_as_they_show(area, second):
    content = sheet_with(THREE, lambda sheet: sheet.merge_cells(area))
    assert outcomes(SPEC, content) == [("a", 1), second, ("c", 4)]


def test_a_value_that_merging_has_covered_is_not_read():
    merges = b'</sheetData><mergeCells><mergeCell ref="A2:A3"/></mergeCells>'
    content = edited(book(Data=THREE), b"</sheetData>", merges)
    assert outcomes(SPEC, content) == [("a", 1), ("a", 2), ("c", 4)]


def test_a_record_that_is_two_rows_high_is_one():
    def merge(sheet):
        for column in "ABC":
            sheet.merge_cells(f"{column}2:{column}3")

    assert outcomes(SPEC, sheet_with(THREE, merge)) == [("a", 1), ("c", 4)]


@pytest.mark.parametrize("cell", ["A3", "B3"])
def test_rows_that_are_hidden_or_struck_through_are_not_taken(cell):
    def change(sheet):
        sheet.row_dimensions[2].hidden = True
        sheet[cell].font = openpyxl.styles.Font(strike=True)
        sheet["B4"].font = openpyxl.styles.Font(bold=True, strike=False)

    hidden, struck, kept = outcomes(SPEC, sheet_with(THREE, change))
    assert ("hidden" in hidden, "struck" in struck, kept) == (True, True, ("c", 4))


@pytest.mark.parametrize(
    ("shown", "how"),
    [("0%", "percentage"), ("#,##0,", "thousands"), (";;;", "hides"), ("\\-0.00", "negative")],
)
def test_an_amount_that_shows_as_another_is_rejected(shown, how):
    assert how in one(1500, shown, type="AMOUNT")


@pytest.mark.parametrize(
    "shown", ["#,##0.00", '_($* #,##0.00_);_($* \\(#,##0.00\\);_($* "-"??_)', '0",-"', "@"]
)
def test_a_usual_format_changes_no_amount(shown):
    assert one(1500, shown, type="AMOUNT") == 1500


def test_a_formula_that_sums_its_column_is_no_record():
    workbook = xlsxwriter.Workbook(buffer := io.BytesIO())
    sheet = workbook.add_worksheet()
    for number, row in enumerate([["id", "amount"], ["a", 1, 5, 6], ["b"], ["payroll"]]):
        sheet.write_row(number, 0, row)
    sheet.write_formula("B3", "=SUM(C2:D2)", value=11)
    sheet.write_formula("B4", "=ROUND(SUM($B$2:B3),2)", value=12)
    workbook.close()
    *records, total = outcomes(SPEC, buffer.getvalue())
    assert (records, "row of totals" in total) == ([("a", 1), ("b", 11)], True)


def test_control_records():
    control = {
        "headerPattern": "HDR",
        "trailerPattern": "Total,",
        "count": {"columnIndex": 1, "record": "HEADER"},
        "total": {"field": "amount", "columnIndex": 1},
    }
    spec = spec_of(FIELDS, format="XLSX", controlRecord=control)
    rows = [["HDR", 2], ["id", "amount"], ["a", 0.1], ["b", 0.2], ["Total", 0.1 + 0.2]]
    assert outcomes(spec, book(Data=rows)) == [("a", Decimal("0.1")), ("b", Decimal("0.2"))]
    for wrong, cause in (
        (rows[:-1], "no trailer"),
        (rows[1:], "no header record"),
        ([["HDR", 3], *rows[1:]], "counts 3 records"),
        ([*rows[:-1], ["Total", 5]], "total of amount"),
    ):
        with pytest.raises(FileRefusedError, match=cause):
            read(spec, book(Data=wrong))
    loose = spec_of(FIELDS, format="XLSX", controlRecord={"trailerPattern": "b"})
    with pytest.raises(FileRefusedError, match="also a valid record"):
        read(loose, book(Data=rows[1:-1]))


def test_a_row_of_no_height_is_hidden():
    content = edited(book(Pay=TABLE), b'<row r="2"', b'<row r="2" ht="0" customHeight="1"')
    assert "hidden" in outcomes(SPEC, content)[0]


@pytest.mark.parametrize(
    ("code", "misleads"),
    [
        *((code, True) for code in (r"0\.00", '0"."00', r"#,##0\,00", r'0\.000" kr"')),
        *((code, False) for code in (r"#\.##0", r"##\,##\,##0.00", '"Fr."#,##0', r"#,##0\.\-")),
    ],
)
def test_a_point_that_is_only_drawn_rejects_the_amount(code, misleads):
    def change(sheet):
        sheet["B2"].number_format = code

    [outcome] = outcomes(SPEC, sheet_with([TABLE[0], ["a", 12345]], change))
    assert "decimal point" in outcome if misleads else outcome == ("a", 12345)


def test_records_on_a_hidden_sheet_are_not_passed_over():
    with pytest.raises(FileRefusedError, match="hidden sheet More"):
        read(SPEC, book(["More"], Pay=TABLE, More=TABLE))
    assert len(read(SPEC, book(["Lists"], Pay=TABLE, Lists=[["EUR", "Euro"]]))) == 1
    named = spec_of(FIELDS, format="XLSX", sheet="Pay")
    assert len(read(named, book(["More"], Pay=TABLE, More=TABLE))) == 1
