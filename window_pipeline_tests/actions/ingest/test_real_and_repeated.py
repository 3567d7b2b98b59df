"""Real records are no duplicates, and duplicates are not real, whatever their keys look like."""

import pytest

from window_pipeline.ledger.attention import AttentionKind
from window_pipeline_tests.harness import MORNING
from window_pipeline_tests.records.formats.test_xlsx import zipped
from window_pipeline_tests.records.test_small_inputs import FOLDER, input_of

TWINS = input_of("mt940-twin-entries").read_bytes()
CAMT = input_of("camt-notprovided").read_bytes()


def outcome(site, name, *files, key=None):
    """The accepted records and the duplicates, when the files come one after another."""
    site.write("specs/case.yaml", (FOLDER / name / "spec.yaml").read_text())
    with site.editing("profiles/payroll.yaml") as profile:
        profile["actions"] = [one for one in profile["actions"] if one["id"] == "collect"]
    site.set_action("collect", {"specId": "case"})
    site.set_window(deduplication={"strategy": "FIELD_BASED", "fields": [key]} if key else {})
    for number, content in enumerate(files):
        site.drop(f"{number}.csv", content)
        site.tick(MORNING.replace("08:20", f"{9 + number:02}:20"))
    return site.counts()[1::2]


@pytest.mark.parametrize("key", [None, "transactionCode", "customerReference"])
@pytest.mark.parametrize(("files", "duplicates"), [([TWINS], 0), ([TWINS, TWINS + b"\n"], 3)])
def test_equal_entries_of_one_statement_count_once_each(site, key, files, duplicates):
    assert outcome(site, "mt940-twin-entries", *files, key=key) == (3, duplicates)


@pytest.mark.parametrize("key", [None, "transactionCode", "customerReference"])
def test_a_statement_that_a_file_holds_twice_counts_once(site, key):
    assert outcome(site, "mt940-twin-entries", TWINS * 2, key=key) == (3, 3)


def test_a_statement_that_a_zip_holds_twice_counts_once(site):
    files = zipped({"1.xml": CAMT.replace(b"\n", b""), "2.xml": CAMT})
    assert outcome(site, "camt-notprovided", files, key="endToEndId") == (2, 2)


def test_a_statement_twice_on_one_line_is_refused(site):
    start, end = CAMT.index(b"<Stmt>"), CAMT.index(b"</BkToCstmrStmt>")
    twice = (CAMT[:end] + CAMT[start:]).replace(b"\n", b"")
    assert outcome(site, "camt-notprovided", twice, key="endToEndId") == (0, 0)
    assert "a statement comes twice" in str(site.attention(AttentionKind.REFUSED_FILE))


def test_statements_on_one_line(site):
    start, end = CAMT.index(b"<Stmt>"), CAMT.index(b"</BkToCstmrStmt>")
    both = CAMT[:end] + CAMT[start:end].replace(b"S1", b"S2").replace(b"EUR", b"CHF") + CAMT[end:]
    assert outcome(site, "camt-notprovided", both.replace(b"\n", b""), key="currency") == (4, 0)


def test_a_placeholder_neither_drops_nor_doubles(site):
    assert outcome(site, "camt-notprovided", CAMT, CAMT + b"\n", key="endToEndId") == (2, 2)


def test_a_space_after_a_key_makes_no_new_record(site):
    name = "dedupe-key-trailing-space"
    assert outcome(site, name, input_of(name).read_bytes(), key="id") == (2, 1)


@pytest.mark.parametrize("marks", [("'", ""), ("", "'")])
def test_an_apostrophe_before_a_key_makes_no_new_record(site, marks):
    name = "dedupe-key-trailing-space"
    header, row, *_ = input_of(name).read_text().splitlines()
    files = (f"{header}\n{mark}{row}\n".encode() for mark in marks)
    assert outcome(site, name, *files, key="id") == (1, 1)


def fees(opening, count=1, marks="FF"):
    """A statement of a bank that gives each the same reference and number."""
    entries = ":61:2603030303D50,00NTRFNONREF//B1\n:86:FEE\n" * count
    return (
        f":20:STARTUMS\n:25:1/2\n:28C:0\n:60{marks[0]}:C260303EUR{opening},00\n{entries}"
        f":62{marks[1]}:C260303EUR{opening - 50 * count},00\n-\n"
    ).encode()


@pytest.mark.parametrize(
    ("files", "key", "counts", "is_doubted"),
    [
        ([fees(1000, marks="FM") + fees(950, marks="MF")], None, (2, 0), False),
        ([(fees(1000) + fees(950)) * 2], None, (2, 2), False),
        ([fees(1000) * 2 + fees(950)], None, (1, 2), True),
        ([fees(1000), fees(950)], None, (1, 1), True),
        ([fees(1000, 2), fees(1000, 3)], "bankReference", (2, 3), True),
        ([fees(1000), fees(1000) + b"\n"], "bankReference", (1, 1), False),
    ],
    ids=["pages", "chain twice", "broken chain", "two files", "reissued", "resent"],
)
def test_a_proven_entry_is_taken_or_told_of(site, files, key, counts, is_doubted):
    assert outcome(site, "mt940-twin-entries", *files, key=key) == counts
    assert bool(site.attention(AttentionKind.REPEATED_FILE)) == is_doubted


def test_equal_entries_between_other_balances_are_no_repeated_statement(site):
    start, end = CAMT.index(b"<Stmt>"), CAMT.index(b"</BkToCstmrStmt>")
    later = CAMT[start:end].replace(b"1145.", b"1290.").replace(b"1000.", b"1145.")
    assert outcome(site, "camt-notprovided", CAMT[:end] + later + CAMT[end:]) == (2, 2)
    [item] = site.attention(AttentionKind.REPEATED_FILE)
    assert "2 entries that its balances prove" in str(item)


def bai2(*blocks):
    """Each block is an account and its opening balance, if it states any, with one fee."""
    lines, total = ["01,1,2,260302,0600,3,,,2/", "02,2,1,1,260302,,USD,2/"], 0
    for account, opening in blocks:
        balances = f"010,{opening},,,015,{opening - 5},," if opening else ",,,"
        own = 2 * opening or 5
        lines += [f"03,{account},USD,{balances}/", "16,698,5,Z,,,FEE", f"49,{own},3/"]
        total += own
    lines += [f"98,{total},{len(blocks)},{len(lines)}/", f"99,{total},1,{len(lines) + 2}/"]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("content", "counts", "is_doubtful"),
    [
        (bai2(("A", 100), ("A", 95)), (2, 0), False),
        (bai2(("A", 100), ("B", 100), ("A", 95)), (3, 0), False),
        (bai2(("A", 100), ("A", 95)) * 2, (2, 2), False),
        (bai2(("A", 100), ("A", 100)), (1, 1), False),
        (bai2(("A", 100), ("A", 70)), (1, 1), True),
        (bai2(("A", 0), ("A", 0)), (1, 1), True),
    ],
)
def test_blocks_of_one_bai2_account(site, content, counts, is_doubtful):
    site.write("specs/case.yaml", "id: case\nformat: BAI2\n")
    with site.editing("profiles/payroll.yaml") as profile:
        profile["actions"] = [one for one in profile["actions"] if one["id"] == "collect"]
    site.set_action("collect", {"specId": "case"})
    site.set_window(deduplication={})
    site.drop("a.csv", content)
    site.tick(MORNING)
    assert site.counts()[1::2] == counts
    assert ("If they are real" in str(site.attention(AttentionKind.REPEATED_FILE))) == is_doubtful
