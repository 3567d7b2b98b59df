import pytest

from window_pipeline.config.problems import ConfigError
from window_pipeline.ledger.blobs import disk
from window_pipeline.operations.duplicates import release
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.reports.audit import audit_state
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import (
    CUT_OFF,
    HEADER,
    MORNING,
    NEXT_CUT_OFF,
    NEXT_MORNING,
    NEXT_WINDOW,
    WINDOW,
    payments,
)

BY_KEY = {"strategy": "FIELD_BASED", "fields": ["paymentId"], "lookback": "P30D"}
BY_PAYLOAD = {"strategy": "PAYLOAD_HASH", "lookback": "P30D"}


def monday(site, rule=BY_KEY, content=None):
    site.set_window(deduplication=rule)
    site.drop("monday.csv", content or payments(2))
    site.tick(MORNING)
    site.tick(CUT_OFF)


def tuesday(site, content=None):
    site.drop("tuesday.csv", content or payments(3))
    site.tick(NEXT_MORNING)
    site.tick(NEXT_CUT_OFF)


def rename(site, old, new):
    for file in ("specs/payments.yaml", "profiles/payroll.yaml"):
        path = site.root / file
        text = path.read_text().replace(f"[{old}]", f"[{new}]")
        for key in ("name: ", "sourceField: ", "field: ", "- "):
            for end in ",\n":
                text = text.replace(f"{key}{old}{end}", f"{key}{new}{end}")
        path.write_text(text)
    with site.editing("specs/payments.yaml") as spec:
        next(field for field in spec["fields"] if field["name"] == new).setdefault(
            "columnName", old
        )


def set_field(site, name, **keys):
    with site.editing("specs/payments.yaml") as spec:
        next(field for field in spec["fields"] if field["name"] == name).update(keys)


@pytest.mark.parametrize(("rule", "old"), [(BY_KEY, "paymentId"), (BY_PAYLOAD, "effectiveDate")])
def test_a_renamed_field_stops_the_ingest_until_it_says_what_it_was(site, monkeypatch, rule, old):
    monday(site, rule)
    rename(site, old, "other")
    command = Commands(site, monkeypatch, now=NEXT_CUT_OFF)
    with pytest.raises(ConfigError, match=rf"specs/payments.yaml:1.*'other'.*'{old}'.*renamedFrom"):
        command("validate")
    tuesday(site)
    assert (site.paid(), len(site.files(site.inbox))) == (["P1", "P2"], 1)
    assert all("renamedFrom" in item["message"] for item in site.attention())
    assert site.kinds() == ["FAILED"]
    set_field(site, "other", renamedFrom=old)
    command("validate")
    command("reprocess", NEXT_WINDOW)
    assert (site.paid(), site.counts(NEXT_WINDOW)) == (["P1", "P2", "P3"], (3, 1, 0, 2))
    assert site.window(NEXT_WINDOW)["files"][0]["counts"]["conflicts"] == 0
    if rule is BY_KEY:
        assert len(command.json("trace", "payroll", "other=P1")["records"]) == 2


def test_a_key_that_a_person_calls_new_still_finds_repeats_by_the_other_fields(site):
    monday(site)
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"].append({"name": "reference"})
    site.set_window(deduplication=BY_KEY | {"fields": ["reference"], "newFields": ["reference"]})
    header, *rows = payments(3).splitlines()
    tuesday(
        site,
        "\n".join(
            [f"{header},reference", *(f"{row},R{n}" for n, row in enumerate(rows)), f"{rows[2]},R2"]
        ),
    )
    assert site.paid() == ["P1", "P2", "P3"]


@pytest.mark.parametrize("rule", [BY_KEY, BY_PAYLOAD], ids=["key", "payload"])
@pytest.mark.parametrize("change", ["added", "dropped"])
def test_an_added_or_dropped_field_does_not_make_old_records_new(site, rule, change):
    def set_branch(is_there):
        with site.editing("specs/payments.yaml") as spec:
            spec["fields"][6:] = [{"name": "branch", "defaultValue": "North"}] if is_there else []

    set_branch(change == "dropped")
    monday(site, rule)
    set_branch(change == "added")
    tuesday(site)
    assert (site.paid(), site.attention("CONFLICTS")) == (["P1", "P2", "P3"], [])


def test_a_key_that_is_now_corrected_or_a_number_still_matches(site):
    monday(site, content=payments(2).replace("\nP", "\np-00"))
    with site.editing("specs/payments.yaml") as spec:
        spec["correctionRules"] += [
            {"field": "paymentId", "correctionType": kind}
            for kind in ("UPPERCASE", "REMOVE_SPECIAL_CHARS")
        ]
    tuesday(site, payments(3).replace("\nP", "\np-00"))
    assert site.counts(NEXT_WINDOW) == (3, 1, 0, 2)


def test_a_key_that_was_text_and_is_now_a_number_still_matches(site):
    monday(site, content=payments(2).replace("\nP", "\n00"))
    set_field(site, "paymentId", type="LONG")
    tuesday(site, payments(3).replace("\nP", "\n00"))
    assert site.counts(NEXT_WINDOW) == (3, 1, 0, 2)


def test_a_key_that_a_new_rule_rewrites_cannot_be_compared(site, monkeypatch):
    monday(site)
    with site.editing("specs/payments.yaml") as spec:
        spec["correctionRules"].append(
            {"field": "paymentId", "correctionType": "REGEX_REPLACE", "value": "P->Q"}
        )
    with pytest.raises(ConfigError, match="other corrections on 'paymentId'"):
        Commands(site, monkeypatch)("validate")


def test_fields_can_be_renamed_under_an_open_window(site):
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    for old, new in (("paymentId", "reference"), ("amount", "gross")):
        rename(site, old, new)
        set_field(site, new, renamedFrom=old)
    site.operate(reprocess, WINDOW, latest_config=True, now=MORNING)
    site.drop("b.csv", payments(3))
    site.tick(CUT_OFF)
    window = site.window()
    assert (site.paid(), window["problems"], window["totals"]["accepted"]) == (
        ["P1", "P2", "P3"],
        [],
        {"gross": "30.00"},
    )
    assert audit_state(site.pipeline()).findings == []


def test_records_that_a_window_holds_are_not_sent_with_a_renamed_field_left_empty(site):
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    rename(site, "effectiveDate", "payDay")
    site.operate(reprocess, WINDOW, latest_config=True, now=MORNING)
    site.tick(CUT_OFF)
    assert site.files() == []
    assert "'payDay'" in site.attention("FAILED")[0]["message"]
    set_field(site, "payDay", renamedFrom="effectiveDate")
    site.operate(reprocess, WINDOW, latest_config=True)
    assert site.paid() == ["P1", "P2"]


def test_renamed_from_cannot_name_a_field_that_is_still_there(site):
    set_field(site, "name", renamedFrom="paymentId")
    assert "another field has the name 'paymentId'" in site.problems()[0]


@pytest.mark.parametrize("tail", [disk.TAIL_BYTES, 1_000], ids=["small", "large"])
def test_a_flipped_bit_in_a_segments_footer_fails_the_step_and_names_the_segment(
    site, monkeypatch, tail
):
    monkeypatch.setattr(disk, "TAIL_BYTES", tail)
    monday(site, content=payments(100))
    (segment,) = (site.root / ".state").rglob("*.events.arrows.zst")
    content = segment.read_bytes()
    assert (len(content) > tail) == (tail == 1_000)
    spot = len(content) - 20
    segment.write_bytes(content[:spot] + b"q" + content[spot + 1 :])
    tuesday(site)
    assert len(site.paid()) == 100
    assert f"{segment.name} has changed" in site.attention("FAILED")[0]["message"]


def test_a_duplicate_is_released_into_a_window_whose_key_has_another_name(site):
    monday(site, content=payments(2) + payments(1, amount="11.00").removeprefix(HEADER))
    rename(site, "paymentId", "other")
    set_field(site, "other", renamedFrom="paymentId")
    site.tick(NEXT_MORNING)
    site.operate(release, WINDOW, None, [4], now=NEXT_MORNING)
    site.tick(NEXT_CUT_OFF)
    assert site.paid() == ["P1", "P2", "P1"]
