"""Two approvers at the review page: one at a desk with only a keyboard, and one on a phone."""

import re
import sys
import time
from datetime import UTC, datetime

import pytest

from window_pipeline.operations import windows
from window_pipeline_tests.browser import chromium
from window_pipeline_tests.browser.dev import PATIENCE_SECONDS
from window_pipeline_tests.harness import HEADER, ROOT
from window_pipeline_tests.people import PAYEE, add
from window_pipeline_tests.servers.oidc import oidc_provider
from window_pipeline_tests.servers.programs import free_port, library, running

pytestmark = pytest.mark.xdist_group("review page")

expect = library("playwright.sync_api").expect
Axe = library("axe_playwright_python.sync_playwright").Axe

SCREENSHOTS = ROOT / "build" / "screenshots"
DESK, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 720}
STAFF = ["Ada Byron", "Grace Hopper", "Alan Turing", "Edsger Dijkstra", "Barbara Liskov"]
BOB = {"sub": "bob", "email": "bob@example.com", "email_verified": True}


@pytest.fixture
def browser():
    with chromium.browser() as browser:
        yield browser


def pay_now(site, week, rows):
    lines = (f"W{week}-{n},{row},2026-03-03\n" for n, row in enumerate(rows))
    site.drop(f"week-{week}.csv", HEADER + "".join(lines))
    now = datetime.now(UTC).isoformat()
    site.operate(windows.run, site.pipeline().project.profile("payroll"), None, now=now)


def look(page, name):
    """At both sizes: no violation, and nothing to scroll to sideways."""
    own = page.viewport_size
    for label, size in (("desk", DESK), ("phone", PHONE)):
        page.set_viewport_size(size)
        page.screenshot(path=SCREENSHOTS / f"review-{name}-{label}.png", full_page=True)
        assert [
            (one["id"], one["nodes"][0]["html"]) for one in Axe().run(page).response["violations"]
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
    page.set_viewport_size(own)


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if text in page.evaluate(
            "(document.activeElement.labels?.[0] ?? document.activeElement).innerText"
        ):
            return
    pytest.fail(f"The keyboard does not reach {text!r}")


def test_they_see_a_changed_account_cancel_that_payment_and_approve_the_rest(
    site, browser, tmp_path
):
    with oidc_provider(tmp_path, BOB) as issuer:
        oidc = {"issuer": issuer, "clientId": "pay", "clientSecretRef": "env:SECRET"}
        site.write(
            "settings.yaml", {"auth": {"oidc": oidc | {"roles": {"approver": [BOB["email"]]}}}}
        )
        site.open_all_year(recurring="P400D")
        site.set_window(payee=PAYEE)
        site.set_action("send-to-bank", {"approval": {"approvers": 2, "onAccountChange": True}})
        token = add(site, "ann")
        usual = [f"{name},011000015,8675309{n},{2400 + 310 * n}.50" for n, name in enumerate(STAFF)]
        pay_now(site, 1, usual)
        (first,) = site.files()
        first.unlink()
        changed = [
            usual[0],
            usual[1].replace("86753091", "86753099"),
            usual[2].replace(",3020", ",30200"),
            usual[3],
        ]
        pay_now(site, 2, [*changed, "Donald Knuth,011000015,86753097,1800.00", "Nobody,1,2,3"])
        port = free_port()
        url, command = (
            f"http://127.0.0.1:{port}",
            [sys.executable, "-m", "window_pipeline", "serve"],
        )
        with (
            running(
                [*command, "--port", port, "--project", site.root],
                port,
                tmp_path / "log",
                SECRET="s",
            ),
            chromium.page_of(browser, url) as ann,
            chromium.page_of(browser, url, issuer, color_scheme="dark") as bob,
        ):
            ann.goto("/review")
            look(ann, "sign-in")
            tab_to(ann, "Your token")
            ann.keyboard.type(token + "\n")
            expect(ann.get_by_text("it pays into changed accounts: 1")).to_be_visible()
            look(ann, "home")
            tab_to(ann, "ACH_")
            ann.keyboard.press("Enter")
            expect(ann.get_by_role("rowheader")).to_have_text(
                [re.compile(r"GRACE HOPPER\s+Changed account")]
            )
            tab_to(ann, "see or cancel")
            ann.keyboard.press("Enter")
            look(ann, "file")
            assert "8675309" not in ann.content()

            bob.set_viewport_size(PHONE)
            bob.goto(ann.url)
            bob.get_by_text("Sign in with your organisation").click()
            bob.locator("button[value=bob]").click()
            expect(bob.get_by_role("rowheader")).to_contain_text("GRACE HOPPER")

            tab_to(ann, "Why it must not go")
            ann.keyboard.type("She has not changed her bank\n")
            expect(ann.get_by_role("status")).to_contain_text("is withdrawn")
            tab_to(ann, "Approve all 4")
            ann.keyboard.press("Enter")
            expect(ann.get_by_role("status")).to_contain_text("1 of 2 (ann)")

            # His page still shows the file as it was.
            bob.get_by_role("button", name="Approve all 5").click()
            expect(bob.get_by_role("alert")).to_contain_text("was replaced meanwhile")
            look(bob, "refusal")
            assert site.files() == []
            bob.goto(ann.url + "?show=all")
            look(bob, "remade-dark")
            bob.get_by_role("button", name="Approve all 4").click()
            expect(bob.get_by_role("status")).to_contain_text("It is being sent")
            deadline = time.monotonic() + PATIENCE_SECONDS
            while site.windows()[-1]["state"] != "CLOSED" and time.monotonic() < deadline:
                time.sleep(0.5)
            assert (len(site.files()), site.paid()) == (1, ["W2-0", "W2-2", "W2-3", "W2-4"])

            for name, path in (
                ("window", f"windows/{site.windows()[-1]['id']}"),
                ("search", "search?by=payroll/name&value=GRACE HOPPER"),
                ("outstanding", "outstanding"),
            ):
                ann.goto(f"/review/{path}")
                look(ann, name)
