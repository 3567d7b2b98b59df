"""A row that sums the others, and records that only look like one."""

import json

import pyarrow as pa
import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read import source
from window_pipeline.records.read.parse import parse_file, type_together
from window_pipeline.records.read.totals_rows import TOTALS_ROW
from window_pipeline.records.specs import check_spec
from window_pipeline_tests.records.support import Outbox, engine, parse, read, spec_of

FIELDS = [{"name": "payee"}, {"name": "amount", "type": "AMOUNT"}]
OPTIONAL = [{"name": "payee", "required": False}, FIELDS[1], {"name": "memo", "required": False}]
BANKED = [*FIELDS, {"name": "account", "type": "ACCOUNT_NUMBER"}]


def totals_in(rows, fields=FIELDS, **keys):
    """The numbers, from 1, of the rows that are rejected as totals."""
    records = read(spec_of(fields, hasHeader=False, delimiter=",", **keys), rows.replace("|", "\n"))
    return [record["_line"] for record in records if record["_error"] == TOTALS_ROW]


@pytest.mark.parametrize(
    ("rows", "fields", "totals"),
    [
        ("Ann,1|Bo,2.50|Total,3.50", FIELDS, [3]),
        ("Ann,1|GRAND TOTAL:,1", FIELDS, [2]),
        ("Ann,1|Bo,2|Summe,99", FIELDS, [3]),
        ("Ann,1|Bo,x|Total (2 rows),99", FIELDS, [3]),
        ("Ann,1|Bo,2|合计,3", FIELDS, [3]),
        ("Ann,1|Bo,2|Total for March,-3", FIELDS, [3]),
        ("Total,3|Ann,1|Bo,2", FIELDS, [1]),
        ("Total Care,4|Ann,1|Bo,2", FIELDS, []),
        (
            "A,1|B,2|Sales Total,3|C,5|Ops Total,5|D,7|E,1|IT Total,8|All total,16",
            FIELDS,
            [3, 5, 8, 9],
        ),
        ("Ann,1,|Bo,2,|,3,", OPTIONAL, [3]),
        ("Ann,1,a|Bo,2,b|Cy,4,c|March,7,", OPTIONAL, [4]),
        ("Ann,1,11|Bo,2,22|Total,3,", BANKED, [3]),
        ("Ann,1,11|Bo,2,22|TOTAL,3,99|Cy,4,33|Di,5,44|Subtotal,9,99", BANKED, [3, 6]),
        ("A,1,EUR|B,2,USD|C,4,EUR|D,8,USD|Total,5,EUR|Total USD,10,USD", OPTIONAL, [5, 6]),
        ("Ann,1|Bo,2|Total for March,99", FIELDS, [3]),
        ("Ann,10|Bo,20|Cy,30|Di,60", FIELDS, []),
        ("Ann,10.25,1|Bo,20,2|Cy,30.10,3|All staff,60.35,4|Di,5,5", BANKED, [4]),
        ("Ann,10.25,1|Bo,20,2|Cy,30.25,3", BANKED, []),
        ("Ann,33.33,1|Bo,33.33,2|Cy,33.33,3|Di,99.99,4", BANKED, []),
        ("Ann,10.25,1|Bo,20,2|Cy,30.10,3|Acme,-60.35,4", BANKED, []),
        ("Ann,10.25,22|Bo,20.00,32|Cy,30.10,22|Acme,60.35,27", OPTIONAL, [4]),
        ("Ann,5,1|Bo,5,2|ACME OFFSET,10,3|Cy,1,4|Di,2,5|ACME OFFSET,3,3", BANKED, [3, 6]),
        ("Ann,5,1|Bo,2OO,2|ACME OFFSET,205,3", BANKED, [3]),
        ("Ann,5,1|Bo,2OO,2|Offset Printing,205,3", BANKED, []),
        ("Ann,5,1|Bo,5,2|ACME OFFSET,-10,3", BANKED, []),
        ("Ann,5,1,P1|Bo,7,2,P2|TOTAL,99,3,TOTAL", [*BANKED, {"name": "id"}], [3]),
        ("Ann,500,Total pay|Bo,500,Total pay|Cy,1000,Total pay", OPTIONAL, []),
        ("Ann,10|Total Wine & More,25|Sumner,35", FIELDS, []),
        ("Ann,10,a|Bo,20,b|Cy,30,", OPTIONAL, []),
        ("Ann,10,a|Bo,15,Total", OPTIONAL, []),
        ("Ann,10,11|Total,10,22|Total,25,33", BANKED, []),
        ("Ann,0|Bo,0|Total Care,0", FIELDS, []),
        ("Acme Total,30,1|Acme,10,1|Acme,20,1|Bolt Total,12,2|Bolt,5,2|Bolt,7,2", BANKED, [1, 4]),
        ("Sales Total,30,9|Ann,10,1|Bo,20,2|Ops Total,5,9|Cy,5,3", BANKED, [1, 4]),
        ("Ann,10,1|Bo,5,2|Cy,7,3|Ops Total,12,9|Di,1,4|Ed,2,5|IT TOTAL:,3,9", BANKED, [4, 7]),
        ("Ann,10,1|Bolt,5,2|Bolt,7,2|Total Bolt,12,2", BANKED, [4]),
        ("Ann,10,1|Bo,5,2|Cy,7,3|Total for Ops,12,9", BANKED, [4]),
        ("Ann,9,1|Cy,50,3|Dept B Total,50,3|Total Wine,75,4|Grand Total,99,9", BANKED, [3, 5]),
        ("Ann,100,1|Bo,200,2|Cy,1O,3|Payroll Total,310,9", BANKED, [4]),
        ("Ann,100,1|Cy,1O,3|Bo,200,2|Total,310,9", BANKED, [4]),
        ("Ann,7,1|Bo,10,2|Cy,20,3|Total Energies,30,4|Di,10,5|Ed,20,6", BANKED, []),
        ("Ann,7,1|Cy,1O,3|Total Fitness Ltd,30,4|Di,30,5", BANKED, []),
        ("Ann,7,1|Bo,30,2|Station Total,30,4|Di,11,5|Dim Sum,11,6", BANKED, []),
        ("Gymco,7,Fitness|Total Fitness,30,Fitness|Cleo,2,Rent", OPTIONAL, []),
        ("Anna,7,a|Bert,1,b|Cleo,2,c|Dora,3,Invoice total", OPTIONAL, []),
    ],
)
def test_it_takes_two_signs(rows, fields, totals):
    assert totals_in(rows, fields) == totals


@pytest.mark.parametrize(
    ("code", "totals"),
    [
        ({"sourceField": "side", "transform": "value == 'DEBIT' ? '27' : '22'"}, []),
        ({"defaultValue": "22"}, [4]),
    ],
)
@pytest.mark.parametrize("name", ["Acme", "Acme offset"])
def test_an_offset_is_a_record_only_if_it_goes_out_as_a_debit(code, totals, name):
    rows = f"Ann,10.25,1,CREDIT|Bo,20,2,CREDIT|Cy,30.10,3,CREDIT|{name},60.35,4,DEBIT"
    outbound = {"fieldMappings": [{"targetField": "transactionCode", **code}]}
    assert totals_in(rows, [*BANKED, {"name": "side"}], outbound=outbound) == totals


def test_an_offset_may_stand_first_unless_it_would_be_paid():
    fields = [*BANKED, {"name": "transactionCode"}]
    assert totals_in("Offset,3,9,27|Ann,1,1,22|Bo,2,2,32", fields) == []
    with pytest.raises(FileRefusedError, match="row of totals"):
        totals_in("Offset,3,9,22|Ann,1,1,22|Bo,2,2,32", fields)


def test_a_first_row_that_turns_out_to_sum_the_rest_refuses_the_file():
    with pytest.raises(FileRefusedError, match=r"line 1: .* row of totals"):
        totals_in("March total,3,99|Ann,1,11|Bo,2,22", BANKED)


def test_a_spec_can_say_that_there_are_none():
    assert totals_in("Ann,1|Total,1", rejectTotalsRows=False) == []


@pytest.mark.parametrize("chunk", [500, 50_000])
@pytest.mark.parametrize("fields", [FIELDS, BANKED])
def test_the_sum_runs_on_through_a_large_file(monkeypatch, fields, chunk):
    monkeypatch.setattr(source, "CHUNK_BYTES", chunk)
    end = ",123" if fields is BANKED else ""
    rows = "".join(f"P{n},{n}.01{end}|" for n in range(200)) + f"March total,19902.00{end}|"
    assert totals_in(rows, fields) == [201]


def test_small_files_that_are_typed_together_are_summed_apart(tmp_path):
    files = []
    for n, rows in enumerate(["Ann,1\nBo,2", "Cy,4\nDi,8\nMarch total,12"]):
        (path := tmp_path / str(n)).write_text(f"payee,amount\n{rows}\n")
        files.append(parse_file(spec_of(FIELDS), path, engine()))
    type_together(files)
    [rejects] = [batch.filter(batch["_error"].is_valid()) for batch in files[1]]
    assert rejects["_raw"].to_pylist() == ["March total,12"]


@pytest.mark.parametrize("kind", ["FIXED_WIDTH", "JSON", "JSONL", "XML", "XLSX", "PARQUET", "AVRO"])
def test_in_every_format(tmp_path, kind):
    fields = [field | {"length": 12} for field in FIELDS] if kind == "FIXED_WIDTH" else FIELDS
    spec = spec_of(fields, format=kind)
    amounts = pa.array([1, 2, 3], pa.decimal128(18, 2))
    events = pa.table({"payee": ["Ann", "Bo", "Total"], "amount": amounts})
    (file,) = Outbox(tmp_path).render(spec, events).files
    assert [r["_error"] for r in read(spec, file.path.read_bytes())] == [None, None, TOTALS_ROW]


RECORDS = [{"payee": "Ann", "amount": 1.25}, {"payee": "Bo", "amount": 2}]


def test_a_json_document_states_its_control_beside_its_records():
    control = {"count": {"path": "data.count"}, "total": {"field": "amount", "path": "sums[0]"}}
    spec = spec_of(FIELDS, format="JSON", recordPath="data.rows", controlRecord=control)
    document = {"data": {"count": 2, "rows": RECORDS}, "sums": [3.25]}
    assert len(read(spec, json.dumps(document))) == 2
    for change, cause in (
        ({"sums": ["3.26"]}, "total of amount"),
        ({"sums": []}, "no readable amount"),
        ({"data": {"rows": RECORDS, "count": 3}}, "counts 3 records"),
    ):
        with pytest.raises(FileRefusedError, match=cause):
            read(spec, json.dumps(document | change))


@pytest.mark.parametrize(
    "save", [lambda rows: json.dumps(rows, indent=1), lambda rows: "\n".join(map(json.dumps, rows))]
)
def test_a_last_json_object_may_be_the_control(save):
    control = {"trailerPattern": r'\{\s*"count"', "count": {"path": "count"}}
    spec = spec_of(FIELDS, format="JSON", controlRecord=control)
    parsed, table = parse(spec, save([*RECORDS, {"count": 2}]))
    assert (len(table), parsed.control.count) == (2, 2)
    with pytest.raises(FileRefusedError, match="no trailer"):
        read(spec, save(RECORDS))
    loose = spec_of(FIELDS, format="JSON", controlRecord={"trailerPattern": ".*Bo"})
    with pytest.raises(FileRefusedError, match="also a valid record"):
        read(loose, save(RECORDS))


@pytest.mark.parametrize(
    ("kind", "control", "cause"),
    [
        ("JSON", {"count": {"path": "n"}}, "nothing says where"),
        ("JSONL", {"trailerPattern": "x", "count": {"columnIndex": 1}}, "no place"),
        ("XLSX", {"count": {"columnIndex": 1}}, "nothing says which row"),
        ("XLSX", {"trailerPattern": "x", "count": {"path": "n"}}, "no place"),
    ],
)
def test_a_control_needs_a_place(kind, control, cause):
    [finding] = check_spec(spec_of(FIELDS, format=kind, controlRecord=control))
    assert cause in finding.cause


@pytest.mark.parametrize("is_above", [True, False])
def test_groups_run_on_from_one_batch_into_the_next(monkeypatch, is_above):
    monkeypatch.setattr(source, "CHUNK_BYTES", 500)
    rows = ["Ann,0.07,1"]
    for group in range(1, 30):
        members = [f"P{group}-{n},{group}.01,{n + 1}" for n in range(10)]
        total = f"Dept {group} Total,{group}0.10,99"
        rows += [total, *members] if is_above else [*members, total]
    totals = [number for number, row in enumerate(rows, 1) if "Total" in row]
    assert totals_in("|".join(rows), BANKED) == totals


WITH_ID = [{"name": "id", "required": False}, *BANKED]
LABELS = "Total|Summe|Übertrag|Totale complessivo|Σύνολο|Ukupno|T O T A L|Tot.|Ttl|Carried forward"


@pytest.mark.parametrize("label", LABELS.split("|"))
@pytest.mark.parametrize("account", [2, 9])
def test_a_label_without_an_id_needs_no_sum(label, account):
    assert totals_in(f"A,Ann,1,1|B,Bo,2,2|,{label},77,{account}", WITH_ID) == [3]


@pytest.mark.parametrize(
    ("rows", "fields", "totals"),
    [
        (",Total,77,9|A,Ann,1,1|B,Bo,2,2", WITH_ID, [1]),
        ("Ann,1,1|Bo,2,2|Total,77,2|Total,78,2", BANKED, [3, 4]),
        ("A,Ann,1,1|B,Bo,2,2|C,Cy,4,3|,Acme GmbH,7,9", WITH_ID, [4]),
        ("A,Ann,1,1|B,Bo,2,2|C,Cy,4,3|D,Acme GmbH,7,9", WITH_ID, []),
        ("A,Ann,1,1|B,Bo,2,2|C,Total,77,9|D,Total,5,9", WITH_ID, []),
        ("A,Ann,1,1|B,Bo,2,2|,Total Energies,77,9", WITH_ID, []),
        ("Bo,1,1,Bonus|Bo,20,1,Net pay", [*BANKED, OPTIONAL[2]], []),
        (",Ann,1,1|,Bo,2,2|,Total,77,9", WITH_ID, []),
    ],
)
def test_rows_with_an_account(rows, fields, totals):
    assert totals_in(rows, fields) == totals


@pytest.mark.parametrize("chunk", [500, 50_000])
def test_a_label_among_many_rows_of_one_account(monkeypatch, chunk):
    monkeypatch.setattr(source, "CHUNK_BYTES", chunk)
    rows = "".join(f"P{n},Name {n},{n}.01,1|" for n in range(300))
    assert totals_in(f"{rows},Übertrag,5,1", WITH_ID) == [301]
