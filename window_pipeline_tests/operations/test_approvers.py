"""A file that needs two proven people, and all who must not count among them."""

import pytest

from window_pipeline import build_definitions
from window_pipeline.config.roles import Role
from window_pipeline.errors import NotAllowedError, WrongStateError
from window_pipeline.operations.answers import reject
from window_pipeline.operations.approvals import approve, decline
from window_pipeline.operations.cancel import cancel
from window_pipeline.operations.duplicates import release
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.operations.reverse import reverse
from window_pipeline.operations.users import remove_user
from window_pipeline_tests.api.test_api import client
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import (
    MORNING,
    NEXT_CUT_OFF,
    NEXT_WINDOW,
    WINDOW,
    payments,
)
from window_pipeline_tests.people import EVENING, add, as_person, close_day
from window_pipeline_tests.single_payments import close, findings

FILE, SECOND = f"{WINDOW}-1", f"{WINDOW}-2"


@pytest.fixture
def team(site):
    site.set_action("send-to-bank", {"approval": {"approvers": 2}})
    return {name: add(site, name) for name in ("ann", "bob", "cy")}


def test_two_people_approve_with_their_tokens_and_nobody_else_can(site, team, monkeypatch):
    command = Commands(site, monkeypatch)
    roles = {
        role: command("users", "add", role, "--role", role).split()[-1]
        for role in ("viewer", "operator")
    }
    close_day(site, 2, payments(2))

    def approving(token, exits):
        monkeypatch.setenv("WINDOW_PIPELINE_TOKEN", token)
        done = site.cli("approve", FILE, "--now", EVENING)
        assert (done.returncode, site.paid()) == (exits, []), done.stderr
        return done.stdout + done.stderr

    monkeypatch.setenv("USER", "ann")
    assert "proves nobody" in approving("", 2)
    assert "no user" in approving("wp_guess", 2)
    assert "is no operator" in approving(roles["viewer"], 2)
    assert "is no approver" in approving(roles["operator"], 2)
    assert "1 of 2 (ann)" in approving(team["ann"], 0)
    assert "approved it already" in approving(team["ann"], 2)
    assert "1 of 2 (ann)" in site.attention()[0]["message"]
    monkeypatch.setenv("WINDOW_PIPELINE_TOKEN", team["bob"])
    command("approve", WINDOW)
    decisions = [(one["who"], one["isProven"]) for one in site.window()["operations"]]
    assert (site.paid(), decisions, findings(site)) == (
        ["P1", "P2"],
        [("ann", True), ("bob", True)],
        [],
    )
    assert len(command.json("users", "list")) == 5
    stored = b"".join(path.read_bytes() for path in site.files(site.root / ".state"))
    assert not any(token.encode() in stored for token in team.values())


def test_the_shared_token_and_dagsters_form_are_told_where_to_go(site, team):
    site.write("settings.yaml", {"reviewUrl": "https://pay.example.com"})
    viewer = add(site, "vi", Role.VIEWER)
    close_day(site, 2, payments(1))
    path = f"/deliveries/{FILE}/approve"
    refused = client(site, EVENING).post(path, json={"who": "ann"})
    assert refused.status_code == 403
    assert f"https://pay.example.com/review/files/{FILE}" in refused.json()["detail"]
    form = {"ops": {"approve": {"config": {"who": "ann", "reason": "x", "delivery": FILE}}}}
    job = build_definitions(site.root).resolve_job_def("operator_approve")
    assert (
        "review page"
        in job.execute_in_process(form, raise_on_error=False)
        .failure_data_for_node("approve")
        .error.message
    )
    reading = client(site, EVENING, viewer)
    assert [
        reading.get(f"/deliveries/{FILE}/review").status_code,
        reading.post(path).status_code,
    ] == [200, 403]
    assert reading.post("/profiles/payroll/events", json=[]).status_code == 403
    codes = [
        client(site, EVENING, team[name]).post(path).status_code for name in ("ann", "ann", "bob")
    ]
    site.tick(EVENING)
    assert (codes, site.paid()) == ([202, 403, 202], ["P1"])


def test_a_removed_user_and_a_late_one_do_not_count(site, team):
    close_day(site, 2, payments(2))
    as_person(site, team["ann"], approve, FILE)
    site.operate(remove_user, "ANN")
    assert client(site, EVENING, team["ann"]).get("/windows").status_code == 401
    as_person(site, team["bob"], approve, FILE)
    assert (site.paid(), "1 of 2 (bob)" in site.attention()[0]["message"]) == ([], True)
    again = add(site, "ann")
    # Having the file made anew does not let them in either.
    site.operate(cancel, site.pipeline().project.profile("payroll"), "paymentId=P1", None)
    with pytest.raises(NotAllowedError, match="after it was made"):
        as_person(site, again, approve, SECOND)


def test_an_approval_of_earlier_bytes_is_worth_nothing(site, team):
    close_day(site, 2, payments(2))
    earlier = site.window()["deliveries"][0]["sha256"]
    as_person(site, team["ann"], approve, FILE)
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    with pytest.raises(NotAllowedError, match="keeps the `approval`"):
        site.operate(reprocess, WINDOW, latest_config=True)
    site.operate(cancel, site.pipeline().project.profile("payroll"), "paymentId=P1", None)
    for target, digests in ((FILE, ()), (WINDOW, [earlier])):
        with pytest.raises(WrongStateError):
            as_person(site, team["bob"], approve, target, digests)
    as_person(site, team["bob"], approve, SECOND)
    assert site.paid() == []
    as_person(site, team["ann"], approve, SECOND)
    assert site.paid() == ["P2"]


def sent(site, team):
    close_day(site, 2, payments(1) + payments(1).split("\n")[1] + "\n")
    for name in ("bob", "cy"):
        as_person(site, team[name], approve, FILE)


def resend(site, team, ask):
    sent(site, team)
    site.files()[0].unlink()
    ask(reprocess, WINDOW, resend=True)
    return FILE


def rejection(site, team, ask):
    sent(site, team)
    ask(reject, FILE)
    site.operate(reprocess, WINDOW, now=EVENING)
    return SECOND


def releasing(site, team, ask):
    sent(site, team)
    ask(release, WINDOW, "2.csv", ())
    close(site, 3)
    return f"{NEXT_WINDOW}-1"


def reversal(site, team, ask):
    sent(site, team)
    ask(reverse, site.pipeline().project.profile("payroll"), "paymentId=P1")
    close(site, 3)
    return f"{NEXT_WINDOW}-1"


def override(site, team, ask):
    site.set_action("send-to-bank", executionOrder=3)
    check = {
        "expectedCountSource": {"type": "FIXED", "fixedCount": 9},
        "onMismatch": "BLOCK_AND_NOTIFY",
    }
    site.add_action("count", "ON_CLOSING", "VALIDATE_COMPLETENESS", 2, check)
    close_day(site, 2, payments(1))
    ask(reprocess, WINDOW, override=["count"])
    return FILE


@pytest.mark.parametrize("request_", [resend, rejection, releasing, reversal, override])
def test_whoever_asked_must_be_proven_and_does_not_count(site, team, request_):
    def ask(operation, *arguments, **options):
        with pytest.raises(NotAllowedError, match="must be proven"):
            site.operate(operation, *arguments, now=EVENING, **options)
        as_person(site, team["ann"], operation, *arguments, **options)

    file = request_(site, team, ask)
    before = len(site.paid())
    with pytest.raises(NotAllowedError, match="ann asked for"):
        as_person(site, team["ann"], approve, file, now=NEXT_CUT_OFF)
    for name, more in (("bob", 0), ("cy", 1)):
        as_person(site, team[name], approve, file, now=NEXT_CUT_OFF)
        assert len(site.paid()) == before + more
    assert findings(site) == []


@pytest.mark.parametrize("request_", ["resend", "reject"])
def test_a_file_that_needed_no_approval_goes_a_second_time_only_with_it(site, team, request_):
    site.set_action("send-to-bank", {"approval": {"approvers": 2, "above": 1000}})
    close_day(site, 2, payments(1))
    site.files()[0].unlink()
    if request_ == "reject":
        as_person(site, team["ann"], reject, FILE)
    as_person(site, team["ann"], reprocess, WINDOW, resend=request_ == "resend")
    as_person(site, team["bob"], approve, WINDOW)
    assert (site.paid(), site.kinds()) == ([], ["WAITING_FOR_APPROVAL"])
    as_person(site, team["cy"], approve if request_ == "reject" else decline, WINDOW)
    assert (len(site.paid()), findings(site)) == (request_ == "reject", [])


def test_a_restore_brings_no_removed_user_back_and_loses_no_new_one(
    site, team, monkeypatch, tmp_path
):
    site.tick(MORNING)
    command = Commands(site, monkeypatch)
    command("backup", str(tmp_path / "backup"))
    command("users", "remove", "ann")
    add(site, "di")
    command("restore", str(tmp_path / "backup"), "--replace", "--reason", "damaged")
    assert [one["name"] for one in command.json("users", "list")] == ["bob", "cy", "di"]
    assert findings(site) == []


@pytest.mark.parametrize("name", ["ANN", "аnn", "ann ", ""])
def test_no_name_can_pass_for_anothers(site, team, name):
    assert site.cli("users", "add", name, "--role", "approver").returncode == 2
