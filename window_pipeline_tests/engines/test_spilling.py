import pyarrow as pa
import pytest

from window_pipeline.engines import spilling


@pytest.mark.parametrize("limit", [0, 10_000, 2**20])
def test_every_row_is_kept_once_and_no_file_is_left(limit, monkeypatch, tmp_path):
    monkeypatch.setattr(spilling, "IN_MEMORY_BYTES", limit)
    rows = pa.table({"n": range(5_000)})
    before = pa.total_allocated_bytes()
    batches = (pa.record_batch({"n": range(n, n + 1_000)}) for n in range(0, 5_000, 1_000))
    found = spilling.gathered(rows.schema, batches, tmp_path)
    assert found == rows
    assert (pa.total_allocated_bytes() - before < rows.nbytes) == (limit < rows.nbytes)
    assert list(tmp_path.iterdir()) == []
