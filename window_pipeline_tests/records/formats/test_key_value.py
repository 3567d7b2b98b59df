import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline_tests.records.support import read, spec_of

FIELDS = [
    {"name": "file"},
    {"name": "name", "columnName": "File name"},
    {"name": "total", "type": "AMOUNT", "required": False},
]
SPEC = spec_of(FIELDS, format="KEY_VALUE")


@pytest.mark.parametrize(
    "text",
    [
        "FILE 17\nFILE NAME a b.ach\nTOTAL 1.50\n",
        "\ufeffDear client,\r\n\r\n  total = 1.50\r\nFile  name:\ta b.ach "
        "\r\nFile:17\r\nFiled by us",
        "File 17\nFile name: a b.ach\nTotal: 1.50\nTotals are in dollars\nFile 17\n",
    ],
)
def test_labels_are_found_in_any_case_order_and_spacing(text):
    (record,) = read(SPEC, text)
    assert (record["file"], record["name"], str(record["total"])) == ("17", "a b.ach", "1.50")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("File 17\nFile 18\n", "'file' comes twice"), ("Thank you\n", "no line starts with")],
)
def test_two_answers_in_one_file_or_none_are_refused(text, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(SPEC, text)
