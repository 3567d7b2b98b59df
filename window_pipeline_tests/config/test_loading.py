import json

import pytest
import yaml

from window_pipeline.config import globs
from window_pipeline.project.load import load_project
from window_pipeline.runtime.plan import Plan
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments

PROFILE = "profiles/payroll.yaml"


def replace(site, file, old, new):
    path = site.root / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_all_errors_come_at_once_with_file_line_and_remedy(site):
    replace(site, PROFILE, "America/New_York", "America/NewYork")
    replace(site, PROFILE, '"0 0 17 * * MON-FRI"', '"0 0 25 * * *"')
    replace(site, PROFILE, "integrationId: bank}", "integrationId: bnk, batchsize: 5}")
    replace(site, PROFILE, "executionOrder: 1", "executionOrder: first")
    replace(site, "specs/payments.yaml", "type: DATE", "type: DAY")
    replace(site, "integrations/folders.yaml", "minAgeSeconds: 0", "minAgeSeconds: -1")
    problems = site.problems()
    assert [problem.split(": ")[0] for problem in problems] == [
        "integrations/folders.yaml:7",
        "profiles/payroll.yaml:7",
        "profiles/payroll.yaml:12",
        "profiles/payroll.yaml:23",
        "profiles/payroll.yaml:36",
        "profiles/payroll.yaml:36",
        "specs/payments.yaml:12",
    ]
    assert "Did you mean 'America/New_York'?" in problems[1]
    assert "there is no integration 'bnk'. Did you mean 'bank'?" in problems[4]
    assert "unknown key 'batchsize'. Did you mean 'batchSize'?" in problems[5]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("executionOrder: 2", "executionOrder: 1", "the same order"),
        ("executionOrder: 2", "executionOrder: 0", "after the window is sealed"),
        ("id: final-sweep", "id: collect", "defined twice"),
        ("type: EVENTS_TO_FILE", "type: EVENT_TO_FILE", "Did you mean 'EVENTS_TO_FILE'?"),
        ("condition: ON_CLOSING", "condition: ON_CLOSE", "Did you mean 'ON_CLOSING'?"),
        ("    recurringInterval: PT15M\n", "", "never fires"),
        ("PT15M", "15m", "ISO 8601"),
        ("[paymentId]", "[payment_id]", "Did you mean 'paymentId'?"),
        ("calendar: US_FED", "calendar: US", "US_FED"),
        ("calendar: US_FED", "calendar: [2026-13-01]", "a date"),
        (
            "specId: payments, integrationId: bank",
            "specID: payments, integrationId: bank",
            "'specId'?",
        ),
        (
            "specId: payments, integrationId: bank",
            "specId: pay, integrationId: bank",
            "no spec 'pay'",
        ),
        ("integrationId: bank", "integrationId: inbox", "`outboundDirectory`"),
        ("integrationId: inbox", "integrationId: inbox, onSuccess: move", "`moveDirectory`"),
        ("integrationId: bank", "integrationId: bank, fileNamingOverride: ../x", "inside"),
        ("integrationId: bank", "integrationId: bank, fileNamingOverride: '{dya}'", "{day}"),
        ("clientId: acme", "clientId: acme\nclientId: other", "given twice"),
        ("clientId: acme", "integrations: [inbox]", "do not include 'bank'"),
        ("id: payroll", "```yaml\nid: payroll", "from Markdown"),
        ("  timezone", "\ttimezone", "not tabs"),
        ("name: Daily", "name: [Daily", "not valid YAML"),
        ("    lookback: P30D\n", "", "warning: a payment that is sent again"),
        ("tags: [ach]", "tags: &a [*a]", "levels"),
        ("tags: [ach]", "tags: " + "[" * 60 + "]" * 60, "levels"),
    ],
    ids=lambda text: text[:30],
)
def test_one_fault_gives_one_message(site, old, new, expected):
    replace(site, PROFILE, old, new)
    (problem,) = site.problems()
    assert problem.startswith("profiles/payroll.yaml:")
    assert expected in problem


def test_a_window_beyond_repair_does_not_hide_a_dangling_id(site):
    replace(site, PROFILE, "  frequency:", "  often:")
    replace(site, PROFILE, "integrationId: bank", "integrationId: nowhere")
    assert "no integration 'nowhere'" in site.problems()[-1]


def test_an_empty_file_is_pointed_out(site):
    site.write("profiles/vendors.yaml", "")
    assert site.problems()[0].startswith("profiles/vendors.yaml:1: warning: defines no profile")


def test_yaml_traps_are_read_as_typed(site):
    replace(site, PROFILE, "[ach]", "[NO, 0640, 17:00, 011000015, 1.10, 2026-01-05]")
    replace(site, PROFILE, "condition: ON_CLOSING", "condition: on_closing")
    profile = load_project(site.root).profiles["payroll"]
    assert profile.tags == ("NO", "0640", "17:00", "011000015", "1.10", "2026-01-05")
    assert profile.actions[1].condition == "ON_CLOSING"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_as_windows_saves_them(site, encoding):
    path = site.root / PROFILE
    text = path.read_text().replace("Daily", "Journée").replace("\n", "\r\n")
    path.write_bytes(text.encode(encoding))
    assert load_project(site.root).profiles["payroll"].name == "Journée payroll to the bank"


def test_json_and_merge_keys_give_the_same_profile(site):
    expected = load_project(site.root).profiles["payroll"]
    replace(site, PROFILE, "config: {specId", "config: &in {specId")
    replace(
        site, PROFILE, "{specId: payments, integrationId: bank}", "{<<: *in, integrationId: bank}"
    )
    assert load_project(site.root).profiles["payroll"] == expected
    data = yaml.load((site.root / PROFILE).read_text(), yaml.SafeLoader)
    (site.root / PROFILE).unlink()
    site.write("profiles/payroll.json", json.dumps(data, indent="\t", default=str))
    assert load_project(site.root).profiles["payroll"] == expected


def test_two_profiles_may_not_take_the_same_files(site):
    text = (site.root / PROFILE).read_text().replace("id: payroll", "id: vendors")
    site.write("profiles/vendors.yaml", text)
    assert "would take the same files" in site.problems()[0]
    site.set_integration("inbox", filePattern="{profileId}_*.csv")
    assert site.problems() == []


@pytest.mark.parametrize(
    ("first", "second", "overlaps"),
    [
        ("*.csv", "PAY*", True),
        ("*.csv", "*.ach", False),
        ("a[0-9]*", "a?x", True),
        ("a[0-9]", "ab", False),
    ],
)
def test_patterns_overlap(first, second, overlaps):
    assert globs.can_overlap(first, second) is overlaps


def test_a_variable_is_read_at_use_and_never_stored(site, monkeypatch):
    site.set_integration("bank", outboundDirectory="${OUT}/bank")
    replace(site, "specs/payments.yaml", "companyName: ACME CORP", "companyName: ${COMPANY}")
    assert site.problems() == []
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    monkeypatch.setenv("OUT", "data")
    monkeypatch.setenv("COMPANY", "HUSH INC")
    site.tick(CUT_OFF)
    assert "HUSH INC" in site.files()[0].read_text()
    assert b"HUSH" not in (site.root / ".state" / "ledger.sqlite").read_bytes()


def test_validate_warns_where_a_time_would_make_a_repeat_new(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"].append({"name": "exportedAt", "type": "DATETIME", "required": False})
    assert site.problems() == []
    site.set_window(deduplication={"lookback": "P30D"})
    (warning,) = site.problems()
    assert "another 'exportedAt' is paid again" in warning


def test_a_plan_reads_back_as_it_was(site):
    project = load_project(site.root)
    plan = Plan.of(project, project.profiles["payroll"])
    assert Plan.from_text(plan.to_text()) == plan


@pytest.mark.parametrize(
    ("spec", "keys", "complaint"),
    [("v2", {}, "again as 'v2'"), ("payments", {"scope": "ALL"}, "may have been sent")],
)
def test_validate_warns_of_paying_twice(site, spec, keys, complaint):
    site.write(
        "specs/v2.yaml",
        (site.root / "specs/payments.yaml").read_text().replace("id: payments", "id: v2"),
    )
    site.add_action(
        "early",
        "ON_MANUAL_TRIGGER",
        "EVENTS_TO_FILE",
        1,
        {"specId": spec, "integrationId": "bank"},
        **keys,
    )
    (warning,) = site.problems()
    assert complaint in warning


def test_validate_warns_of_a_loop_and_of_a_dead_end(site):
    site.set_integration("bank", outboundDirectory="./data/inbox/")
    assert "own inbox" in site.problems()[0]
    site.set_action("send-to-bank", enabled=False)
    assert "go nowhere" in site.problems()[0]


def test_a_transaction_code_that_would_withhold_everything_is_refused(site):
    replace(site, "specs/payments.yaml", 'defaultValue: "22"', 'defaultValue: "21"')
    (problem,) = site.problems()
    assert "'21' is not a transaction code" in problem


@pytest.mark.parametrize(("allowed", "warnings"), [([], 1), (["USD", "EUR"], 1), (["USD"], 0)])
def test_validate_warns_of_other_currencies_going_out_as_dollars(site, allowed, warnings):
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"].append({"name": "currency", "allowedValues": allowed})
    assert ["pays dollars" in problem for problem in site.problems()] == [True] * warnings
