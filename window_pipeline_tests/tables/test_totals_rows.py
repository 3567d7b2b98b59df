"""Rows that a spreadsheet shows with its data, and that are none."""

import pytest

from window_pipeline.config.data.file_options import CsvOptions, ExcelOptions, JsonOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.tables.files.codecs.csv import CsvCodec
from window_pipeline.tables.files.codecs.excel import ExcelCodec
from window_pipeline.tables.files.codecs.json import JsonCodec
from window_pipeline_tests.records.formats.test_xlsx import book

CSV = 'name,amount\nAnn,"1,000.50"\nBo,2\nTotal,1002.50\n'
JSON = '\n{"name": "Ann", "n": 1.5}\n{"name": "Bo", "n": 2}\n{"name": "Total", "n": 3.5}'


def count(path, content, **options):
    path.write_text(content)
    is_csv = content.startswith("name")
    codec, model = (CsvCodec, CsvOptions) if is_csv else (JsonCodec, JsonOptions)
    codec = codec(model.model_validate(options))
    return sum(map(len, codec.read(path, codec.columns(path), is_declared=False)))


@pytest.mark.parametrize("content", [CSV, JSON])
def test_a_last_row_of_totals_fails_the_load(tmp_path, content):
    with pytest.raises(FileRefusedError, match=r"line 4: .* row of totals"):
        count(tmp_path / "export", content)
    assert count(tmp_path / "export", content, rejectTotalsRows=False) == 3
    assert count(tmp_path / "export", content.replace("Total", "Cy")) == 3
    assert count(tmp_path / "export", content.replace("Bo", "Total").replace("2", "7", 1)) == 3
    assert count(tmp_path / "part-0a1b-0", content) == 3


@pytest.mark.parametrize("units", [",(EUR),", ",$,-", "-,kg,m2"])
def test_a_row_of_units_does_not_turn_numbers_into_text(tmp_path, units):
    with pytest.raises(FileRefusedError, match=r"line 2: .* units"):
        count(tmp_path / "export", f"name,amount,size\n{units}\nAnn,1.50,2\n", inferSchema=True)
    assert count(tmp_path / "export", "name,currency\n,EUR\nAnn,USD\n", inferSchema=True) == 2
    assert count(tmp_path / "export", "name,amount\n,$2\nAnn,1.50\n", inferSchema=True) == 2


@pytest.mark.parametrize(
    ("above", "cause"),
    [
        ([["name", "amount"], [None, "EUR"]], "line 2: .* units"),
        ([["Exported today"], ["By Ann"], ["name", "amount"]], "line 3: .*`numLinesToSkip`"),
    ],
)
def test_what_stands_above_a_sheet_s_rows_is_not_taken_for_them(tmp_path, above, cause):
    (path := tmp_path / "export").write_bytes(book(Data=[*above, ["Ann", 1.5]]))
    with pytest.raises(FileRefusedError, match=cause):
        ExcelCodec(ExcelOptions()).columns(path)
