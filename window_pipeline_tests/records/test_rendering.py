import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline.errors import PipelineError
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.records.write.render import render_empty
from window_pipeline_tests.records.support import (
    Outbox,
    accepted,
    engine,
    manifest,
    read,
    spec_of,
    withheld,
)


@pytest.fixture
def outbox(tmp_path):
    return Outbox(tmp_path)


def events(count, **columns):
    usual = {"name": "Al", "account": "007", "amount": Decimal("1234.50"), "day": date(2026, 3, 4)}
    return [
        {"id": f"P{n}", **usual, **{name: values[n] for name, values in columns.items()}}
        for n in range(count)
    ]


def mapping(source, target, **keys):
    return {"sourceField": source, "targetField": target, **keys}


def test_files_hold_batch_size_records_and_withheld_ones_take_no_place(outbox):
    rule = {"field": "id", "ruleType": "REGEX", "value": "P[^3].*|P3.", "message": "No"}
    rendering = outbox.render(
        spec_of(outbound={"validationRules": [rule]}), events(26), batch_size=10
    )
    assert [file.records for file in rendering.files] == [10, 10, 5]
    assert [file.totals["amount"] for file in rendering.files] == [12345, 12345, Decimal("6172.5")]
    assert withheld(rendering) == {3: ("id", "No")}
    assert (rendering.withheld, rendering.withheld_totals) == (1, {"amount": Decimal("1234.5")})
    positions = [row[POSITION] for file in rendering.files for row in manifest(file)]
    assert positions == [n for n in range(26) if n != 3]


def test_no_events_or_only_withheld_ones_make_no_file(outbox):
    assert outbox.render(spec_of(), pa.Table.from_pylist(events(1))[:0]).files == ()
    assert outbox.render(spec_of(), events(1, name=[None])).files == ()


def test_a_spec_without_outbound_writes_its_own_layout(outbox):
    fields = [
        {"name": "day", "columnName": "Due", "type": "DATE", "format": "dd.MM.yyyy"},
        {"name": "amount", "type": "AMOUNT", "format": "#.##0,00"},
        {"name": "note", "required": False},
    ]
    (file,) = outbox.render(spec_of(fields, delimiter=";"), events(1)).files
    assert file.path.read_text() == "Due;amount;note\n04.03.2026;1.234,50;\n"


def test_mappings_transforms_and_corrections(outbox):
    outbound = {
        "fieldMappings": [
            mapping("name", "Who", transform="uppercase", defaultValue="nobody"),
            mapping("amount", "Cents", transform="value * 100"),
            mapping("amount", "Padded"),
            mapping("day", "When"),
            {"targetField": "Ref", "transform": "id + '/' + account"},
            {"targetField": "Kind", "defaultValue": "it's"},
        ],
        "fieldOrder": ["Ref"],
        "correctionRules": [
            {"field": "Padded", "correctionType": "PAD_LEFT", "value": "9"},
            {"field": "When", "correctionType": "DATE_FORMAT_COERCE", "value": "EEE d MMM yy"},
        ],
        "validationRules": [
            {"field": "Padded", "ruleType": "MAX_VALUE", "value": "5", "severity": "WARNING"}
        ],
    }
    rendering = outbox.render(spec_of(outbound=outbound), events(2, name=["Al", None]))
    assert rendering.files[0].path.read_text().splitlines() == [
        "Ref,Who,Cents,Padded,When,Kind",
        "P0/007,AL,123450,001234.50,Wed 4 Mar 26,it's",
        "P1/007,NOBODY,123450,001234.50,Wed 4 Mar 26,it's",
    ]
    assert rendering.warnings == {"Padded: is above 5": 2}


def test_a_transform_that_fails_withholds_its_record(outbox):
    outbound = {"fieldMappings": [mapping("amount", "share", transform="1 / value")]}
    rendering = outbox.render(
        spec_of(outbound=outbound), events(2, amount=[Decimal(4), Decimal(0)])
    )
    assert rendering.files[0].path.read_text() == "share\n0.25\n"
    assert list(withheld(rendering)) == [1]


def test_a_fatal_rule_stops_the_rendering(outbox):
    rule = {"field": "amount", "ruleType": "MAX_VALUE", "value": "5", "severity": "FATAL"}
    with pytest.raises(PipelineError, match="FATAL"):
        outbox.render(spec_of(outbound={"validationRules": [rule]}), events(1))


FRAMED = {
    "fieldMappings": [mapping("name", "name")],
    "headerTemplate": "H,{profileId},{recordCount:3}",
    "footerTemplate": "T,{{totalAmount}},{totalCents:8}\n",
    "recordSeparator": "CRLF",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_header_footer_and_the_lines_of_records(outbox, encoding):
    spec = spec_of(outbound=FRAMED | {"encoding": encoding})
    rendering = outbox.render(spec, events(2, name=["a\nb", "é"]), variables={"profileId": "pay"})
    (file,) = rendering.files
    text = 'H,pay,002\r\nname\r\n"a\nb"\r\né\r\nT,2469.00,00246900\r\n'
    assert file.path.read_bytes() == text.encode(encoding)
    assert [row[LINE] for row in manifest(file)] == [3, 5]


def test_a_character_that_the_encoding_lacks_withholds_its_record(outbox):
    rendering = outbox.render(spec_of(encoding="ascii"), events(2, name=["é", "e"]))
    assert withheld(rendering) == {0: ("name", "holds a character that ascii lacks")}


@pytest.mark.parametrize(
    ("outbound", "trailer_only", "text"),
    [
        (FRAMED, False, "H,pay,000\nname\nT,0.00,00000000\n"),
        (FRAMED, True, "T,0.00,00000000\n"),
        (None, False, "payment_id,name,account,amount,day\n"),
        (None, True, "TRAILER,0\n"),
    ],
)
def test_empty_files(outbox, outbound, trailer_only, text):
    request = outbox.request(amount_fields=("amount",), variables={"profileId": "pay"})
    schema = pa.Table.from_pylist(events(1)).schema
    spec = spec_of(outbound=outbound)
    file = render_empty(spec, request, engine(), trailer_only=trailer_only, schema=schema)
    assert (file.path.read_text(), file.records, file.manifest) == (text, 0, None)


def test_each_aggregation_key_gets_its_own_files(outbox):
    spec = spec_of([], outbound={"aggregationKey": "name"})
    rendering = outbox.render(spec, events(6, name=["b", "a", None, "b", "b", "a"]), batch_size=2)
    positions = [[row[POSITION] for row in manifest(file)] for file in rendering.files]
    assert positions == [[1, 5], [0, 3], [4], [2]]


def decimals(places):
    return st.decimals(-(10**12), 10**12, places=places)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "text": st.text('aé,;"\n=', min_size=1, max_size=4).filter(str.strip),
                "amount": decimals(2),
                "cents": decimals(2),
                "rate": decimals(12),
                "count": st.integers(-(2**63), 2**63 - 1),
                "day": st.dates(),
                "at": st.datetimes(datetime(1000, 1, 1), timezones=st.just(UTC)),
                "seen": st.datetimes(datetime(1000, 1, 1), timezones=st.just(UTC)),
                "flag": st.booleans(),
            }
        ),
        min_size=1,
        max_size=4,
    )
)
def test_what_is_written_reads_back_the_same(tmp_path_factory, records):
    fields = [
        {"name": "text"},
        {"name": "amount", "type": "AMOUNT", "format": "#.##0,00"},
        {"name": "cents", "type": "AMOUNT", "impliedDecimal": True},
        {"name": "rate", "type": "DECIMAL", "format": "0.#"},
        {"name": "count", "type": "LONG"},
        {"name": "day", "type": "DATE"},
        {"name": "at", "type": "DATETIME"},
        {"name": "seen", "type": "DATETIME", "format": "d MMMM yyyy h:mm:ss.SSSSSS a Z"},
        {"name": "flag", "type": "BOOLEAN"},
    ]
    spec = spec_of(fields)
    (file,) = Outbox(tmp_path_factory.getbasetemp()).render(spec, records).files
    text = file.path.read_text()
    assert accepted(read(spec, text)) == records
    rows = csv.DictReader(io.StringIO(text))
    assert [row["text"] for row in rows] == [record["text"] for record in records]
