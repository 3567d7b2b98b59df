"""The review page: who gets in, what they see, and what they may do."""

import re
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from window_pipeline.api.app import create_app
from window_pipeline.api.page.app import review_page
from window_pipeline.api.service import Service
from window_pipeline.config.roles import Role
from window_pipeline.operations.users import remove_user
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import NEXT_WINDOW, at
from window_pipeline_tests.people import PAYEE, add, close_day, wages

FILE = f"/review/files/{NEXT_WINDOW}-1"
NOW = at("2026-03-03T17:30-05:00")
MARKUP = "<img src=x>"


class Browser(TestClient):
    def __init__(self, site, token=None):
        self.now = NOW
        clock = type("Moving", (Clock,), {"now": lambda _: self.now})()
        super().__init__(create_app(Service(site.root, runs_work=False), "secret", clock))
        if token:
            self.post("/review/sign-in", data={"token": token}).raise_for_status()

    def fields(self, path=FILE):
        return dict(re.findall(r'name="(form_token|sha256)" value="(\w+)"', self.get(path).text))

    def press(self, action, path=FILE, **fields):
        return self.post(f"{path}/{action}", data=self.fields(path) | fields)


@pytest.fixture
def team(site):
    """Tuesday's file waits, since Ann's account has changed."""
    site.set_window(payee=PAYEE)
    site.set_action("send-to-bank", {"approval": {"approvers": 2, "onAccountChange": True}})
    roles = {"ann": Role.APPROVER, "bob": Role.APPROVER, "op": Role.OPERATOR, "vi": Role.VIEWER}
    tokens = {name: add(site, name, role) for name, role in roles.items()}
    close_day(site, 2, ann=(86753091, "100.00"), bob=(86753092, "200.00"))
    more = f"X,{MARKUP},011000015,86753094,1.00,2026-03-04\n" + "BAD,Bad,1,86753095,1.00,\n" * 150
    close_day(site, 3, wages(3, ann=(86753093, "100.00"), bob=(86753092, "200.00")) + more)
    return tokens


def test_nothing_but_the_sign_in_and_the_styles_answers_without_proof(site, team):
    stranger, page = Browser(site), review_page(Service(site.root, runs_work=False), Clock())
    stranger.headers["Authorization"] = "Bearer secret"
    stranger.cookies["window_pipeline_session"] = team["ann"]
    routes = [
        (method.upper(), path)
        for path, methods in page.openapi()["paths"].items()
        for method in methods
    ]
    assert len(routes) > 12
    answered = {}
    for method, path in (
        *routes,
        ("GET", "/nowhere"),
        ("GET", "/openapi.json"),
        ("GET", "/search?page=x"),
    ):
        reply = stranger.request(method, "/review" + re.sub("{.*?}", f"{NEXT_WINDOW}-1", path))
        assert "ACH_" not in reply.text
        if reply.status_code != 401:
            answered[path] = reply.status_code
    assert answered == {
        "/style.css": 200,
        "/sign-in": 200,
        "/sign-in/provider": 404,
        "/sign-in/callback": 404,
    }


def test_a_viewer_sees_every_page_with_text_as_text_and_no_account(site, team):
    viewer = Browser(site, team["vi"])
    wanted = {
        "/review": "it pays into changed accounts: 1",
        FILE: "Changed account",
        f"{FILE}?show=all": "&lt;IMG SRC=X&gt;",
        f"{FILE}?show=missingPayees&page=7": "There are none",
        f"/review/windows/{NEXT_WINDOW}?page=2": ">154<",
        "/review/search?by=payroll/name&value=BOB": "DELIVERED as ACH_20260302_1.ach:4",
        f"/review/search?by=payroll/name&value={MARKUP}": "&lt;img src=x&gt;",
        "/review/outstanding": "paymentId=ANN2",
    }
    for path, text in wanted.items():
        reply = viewer.get(path)
        assert (reply.status_code, text in reply.text) == (200, True), path
        assert not re.search(
            "(?i)8675309|<img|<script|https?://|/approve|/cancel|/dismiss", reply.text
        ), path
        assert "default-src 'none'" in reply.headers["content-security-policy"]
    odd = (
        "search?by=payroll/accountNumber&value=86753091",
        "files/%00",
        "windows/x",
        "?page=0",
        "files/x?page=1e9",
    )
    assert [viewer.get(f"/review/{path}").status_code for path in odd] == [422, 404, 404, 422, 422]


def test_the_server_checks_the_role_whatever_the_page_has_offered(site, team):
    digest = Browser(site, team["ann"]).fields()["sha256"]
    item = f"/review/attention/{site.attention('REJECTED')[0]['id']}/dismiss"
    viewer, operator = Browser(site, team["vi"]), Browser(site, team["op"])
    form = {"sha256": digest, "reason": "x", "position": "0"}
    codes = [viewer.press(one, **form).status_code for one in ("approve", "decline", "cancel")]
    codes += [viewer.post(item, data=viewer.fields() | form).status_code]
    assert [*codes, operator.press("approve", **form).status_code] == [403] * 5
    assert site.window(NEXT_WINDOW)["operations"] == []
    assert "You have dismissed" in operator.post(item, data=operator.fields() | form).text
    assert "You have declined" in operator.press("decline", **form).text


def test_a_forged_form_does_nothing(site, team):
    ann, bob = Browser(site, team["ann"]), Browser(site, team["bob"])
    own, path = ann.fields(), f"{FILE}/approve"
    replies = [
        ann.post(path, data=own | {"form_token": ""}),
        ann.post(path, data=bob.fields()),
        ann.post(path, data=own, headers={"Sec-Fetch-Site": "same-site"}),
        ann.post(
            "/review/sign-in", data={"token": team["bob"]}, headers={"Sec-Fetch-Site": "cross-site"}
        ),
    ]
    assert [one.status_code for one in replies] == [403] * 4
    assert ann.get(path, params=own).status_code == 404
    assert ann.post(path, data=own | {"sha256": ""}).status_code == 409
    assert site.window(NEXT_WINDOW)["operations"] == []
    away = ann.post(
        "/review/sign-in",
        data={"token": team["ann"], "then": "//example.com"},
        follow_redirects=False,
    )
    assert (away.headers["location"], "HttpOnly" in away.headers["set-cookie"]) == (
        "/review/",
        True,
    )


@pytest.mark.parametrize("end", ["idle", "long", "removed", "signed out"])
def test_a_session_that_has_ended_neither_sees_nor_approves(site, team, end):
    ann = Browser(site, team["ann"])
    form, cookies = ann.fields(), dict(ann.cookies)
    if end == "idle":
        ann.now += timedelta(minutes=31)
    elif end == "long":
        for _ in range(16):
            ann.now += timedelta(minutes=29)
            assert ann.get("/review/outstanding").status_code == 200
        ann.now += timedelta(minutes=29)
    elif end == "removed":
        site.operate(remove_user, "ann")
    else:
        ann.post("/review/sign-out", data=form)
        ann.cookies.update(cookies)
    assert [ann.get(FILE).status_code, ann.post(f"{FILE}/approve", data=form).status_code] == [
        401,
        401,
    ]
    assert site.window(NEXT_WINDOW)["operations"] == []


def test_a_payment_is_cancelled_and_the_rest_needs_both_approvals_anew(site, team):
    ann, bob = Browser(site, team["ann"]), Browser(site, team["bob"])
    stale = bob.fields()
    assert "1 of 2 (ann)" in ann.press("approve").text
    assert (
        ann.post(f"{FILE}/approve", data=ann.fields() | {"sha256": stale["sha256"]}).status_code
        == 403
    )
    assert [bob.press("cancel", position=at, reason="x").status_code for at in ("9", "²", "")] == [
        404,
        422,
        422,
    ]
    remade = bob.press("cancel", position="0", reason="not her account")
    assert "0 of 2" in remade.text and "Changed account<" not in remade.text
    assert bob.post(f"{FILE}/approve", data=stale).status_code == 409
    for one in (ann, bob):
        one.press("approve", remade.url.path).raise_for_status()
    site.tick(NOW.isoformat())
    assert site.paid() == ["ANN2", "BOB2", "BOB3", "X"]
