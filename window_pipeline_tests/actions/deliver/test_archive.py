import gzip
import json
from itertools import product

from window_pipeline.operations import prune_archives
from window_pipeline.operations.operator import Operator
from window_pipeline.records.segments import schema_with
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, at, payments
from window_pipeline_tests.records.test_archive import read


def add_archive(site, name, order, **config):
    site.set_integration("vault", outboundDirectory="data/vault")
    site.add_action(name, "ON_CLOSING", "ARCHIVE", order, {"integrationId": "vault", **config})
    return site.root / "data" / "vault"


def prune(site, now):
    return [
        str(item)
        for item in prune_archives.prune(Operator(site.pipeline(), Clock(at(now)), "tester"))
    ]


def test_by_default_the_whole_window_goes_to_gzipped_json_lines_for_ninety_days(site):
    vault = add_archive(
        site, "keep", 3, pathTemplate="archives/{profileId}/{year}/{month}/{windowId}.gz"
    )
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    site.tick_on_dagster(CUT_OFF)
    path = vault / "archives/payroll/2026/03" / f"{WINDOW}.gz"
    records = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    assert [(record["paymentId"], record["amount"]) for record in records] == [
        ("P1", "10.00"),
        ("P2", "10.00"),
    ]
    assert prune(site, "2026-05-31T21:59Z") == []
    assert prune(site, "2026-05-31T22:00Z") == [str(path)]
    assert (site.files(vault), len(site.files()), site.window()["problems"]) == ([], 1, [])


def test_every_format_by_every_compression(site):
    kinds = list(product(["JSONL", "PARQUET", "AVRO", "CSV"], ["NONE", "GZIP", "ZSTD", "SNAPPY"]))
    for order, (kind, compression) in enumerate(kinds, 3):
        name = f"{kind}-{compression}"
        vault = add_archive(
            site, name, order, format=kind, compression=compression, pathTemplate=name + ".{ext}"
        )
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    site.tick_on_dagster(CUT_OFF)
    schema = schema_with(site.pipeline().project.spec("payments").fields)
    for kind, compression in kinds:
        (path,) = vault.glob(f"{kind}-{compression}.*")
        rows = read(path.read_bytes(), kind, compression, schema)
        assert [(row["paymentId"], row["amount"]) for row in rows] == [("P1", 10), ("P2", 10)]


def test_prune_removes_only_what_we_wrote(site):
    vault = add_archive(site, "keep", 3, pathTemplate="{day}.gz", retentionDays=1)
    for now in (MORNING, CUT_OFF, "2026-03-03T17:00-05:00"):
        site.tick(now)
    (vault / "03.gz").write_text("replaced by someone")
    (vault / "theirs.gz").write_text("not ours")
    removed, refused = prune(site, "2026-04-01T00:00Z")
    assert (removed, "not what we wrote" in refused) == (str(vault / "02.gz"), True)
    assert [path.name for path in site.files(vault)] == ["03.gz", "theirs.gz"]
