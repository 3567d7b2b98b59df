import io
import random
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
import zstandard

from window_pipeline.errors import PipelineError
from window_pipeline.ledger.blobs import packing
from window_pipeline.ledger.blobs.disk import OUTBOUND, DiskBlobStore
from window_pipeline.ledger.blobs.lines import all_lines, lines_at
from window_pipeline.records import segments
from window_pipeline.records.dedupe import register_file
from window_pipeline.records.dedupe.register_file import RegisterReader, entries_of, prefixes_of


def unzipped(path):
    reader = zstandard.ZstdDecompressor().stream_reader(path.read_bytes(), read_across_frames=True)
    return reader.read()


def segment(path, count):
    table = pa.record_batch({"n": range(count), "text": [f"row {n}" for n in range(count)]})
    with closing(segments.SegmentWriter(path)) as writer:
        writer.write(table[:100])
        writer.write(table[100:])
    return pa.table(table)


def test_any_rows_of_a_segment_can_be_read_by_themselves(tmp_path):
    whole, choices = segment(tmp_path / "s", 70_000), random.Random(1)
    for count in (0, 1, 2, 50, 5_000, 70_000):
        rows = np.array(sorted(choices.sample(range(70_000), count)), np.int64)
        found = pa.Table.from_batches(segments.read(tmp_path / "s", rows=rows), whole.schema)
        assert found == whole.take(rows)


def test_a_segment_is_an_arrow_stream_to_any_zstd(tmp_path):
    whole = segment(tmp_path / "s", 3_000)
    assert pa.ipc.open_stream(unzipped(tmp_path / "s")).read_all() == whole


def test_no_changed_or_missing_byte_of_a_segment_gives_other_records(tmp_path):
    whole, path = segment(tmp_path / "s", 120), tmp_path / "s"
    sound, passed = path.read_bytes(), 0
    for at in range(len(sound)):
        for content in (sound[:at], sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :]):
            path.write_bytes(content)
            try:
                assert pa.Table.from_batches(segments.read(path)) == whole
                passed += 1
            except PipelineError as error:
                assert f"{path} is damaged" in str(error)
    # Only the header of the frame that holds the index is never read.
    assert passed == 8


@pytest.mark.parametrize("last", [b"", b"no line end"])
def test_any_line_of_a_packed_file_can_be_read_by_itself(tmp_path, monkeypatch, last):
    monkeypatch.setattr(packing, "_BLOCK_BYTES", 16)
    choices, store = random.Random(2), DiskBlobStore(tmp_path)
    lines = [b"x" * choices.choice([0, 1, 15, 16, 17, 50]) + b"%d" % n for n in range(200)]
    content = b"\n".join([*lines, last])
    (tmp_path / "out").write_bytes(content)
    blob = store.put(tmp_path / "out", "window", OUTBOUND)
    assert store.content(blob) == unzipped(store.path(blob)) == content
    assert list(all_lines(store, blob)) == io.BytesIO(content).readlines()
    for count in (1, 7, 200):
        numbers = choices.sample(range(1, 201), count)
        assert lines_at(store, blob, numbers) == {n: lines[n - 1] for n in numbers}
    with store.unpacked(blob) as path:
        assert path.read_bytes() == content


def test_an_empty_file_is_packed_too(tmp_path):
    (tmp_path / "out").touch()
    store = DiskBlobStore(tmp_path)
    assert store.content(store.put(tmp_path / "out", "window", OUTBOUND)) == b""


@pytest.mark.parametrize("kinds", [1, 5, 100_000])
@pytest.mark.parametrize("count", [0, 1, 256, 257, 300_000])
def test_a_register_file_gives_every_entry_with_a_prefix(tmp_path, count, kinds):
    choices = np.random.default_rng(count + kinds)
    known = np.append(
        choices.integers(0, 2**64, kinds, np.uint64), np.array([0, 2**64 - 1], np.uint64)
    )
    entries = entries_of(choices.choice(known, count), np.arange(count))
    register_file.write(tmp_path / "r", entries)
    for wanted in (known[:1], known[-2:], known[::2], choices.integers(0, 2**64, 9, np.uint64)):
        prefixes = np.unique(prefixes_of(wanted))
        expected = entries[np.isin(prefixes_of(entries), prefixes)]
        assert RegisterReader(tmp_path / "r").having(prefixes).tolist() == expected.tolist()


def test_no_changed_or_missing_byte_of_a_register_file_hides_an_entry(tmp_path):
    hashes, path = np.random.default_rng(3).integers(0, 2**64, 300, np.uint64), tmp_path / "r"
    register_file.write(path, entries_of(hashes, np.arange(300)))
    sound, prefixes = path.read_bytes(), np.sort(prefixes_of(hashes))
    for at in range(len(sound)):
        for content in (sound[:at], sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(PipelineError, match="is damaged"):
                RegisterReader(path).having(prefixes)
