"""The UI as people use it. Each test has windows of its own, and saves what it saw."""

import os
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from window_pipeline_tests.browser import chromium
from window_pipeline_tests.browser.dev import SALES_DAYS, Example, running
from window_pipeline_tests.harness import ROOT, at, entries, payments
from window_pipeline_tests.servers.programs import library

pytestmark = pytest.mark.xdist_group("browser")

expect = library("playwright.sync_api").expect

SCREENSHOTS = ROOT / "build" / "screenshots"
LOCATION = "/locations/window_pipeline"


@pytest.fixture(scope="module")
def browser():
    with chromium.browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    return Example(tmp_path_factory.mktemp("browser"))


@pytest.fixture(scope="module")
def dev(site):
    with running(site, site.root.parent / "dev.log") as dev:
        yield dev


@pytest.fixture
def page(browser, dev):
    with chromium.page_of(browser, dev.url) as page:
        yield page


def see(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def save(page, name):
    # Icons and live figures come after the text.
    page.wait_for_timeout(1000)
    page.screenshot(path=SCREENSHOTS / f"{name}.png")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def materialize(page, path, keys):
    page.goto(path)
    press(page, "Materialize all (")
    page.get_by_text("Select a partition or create one").click()
    for key in keys:
        page.get_by_placeholder("Filter partitions").fill(key)
        page.get_by_role("menuitem").filter(has_text=key).click()
    page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("dialog").get_by_role("button", name="Launch").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.goto("about:blank")


def open_check(page, dev, profile_id, headline):
    dev.wait_for(lambda: headline in (dev.attention(profile_id) or ""))
    page.goto(f"/assets/{profile_id}/attention?view=checks")
    see(page, headline)


def switch_of(page, schedule):
    page.goto(f"{LOCATION}/schedules/{schedule}")
    return page.get_by_role("row").filter(has_text="Running").locator("label")


def paid(site, day):
    return [e[39:54].strip() for f in site.bank.glob(f"ACH_202603{day:02}_*") for e in entries(f)]


def test_launching_a_window_shows_its_balance_files_and_rejects(site, dev, page):
    key, sample = "2026-03-02T08:00-0500", site.root / "samples" / "payments-1.csv"
    site.drop("pay *1* <b>.csv", sample.read_bytes(), "2026-03-02T09:00-05:00")
    with dev.awaiting("SUCCESS"):
        materialize(page, f"{LOCATION}/asset-groups/payroll", [key])
    assert dev.windows("payroll")["payroll_20260302T130000Z"]["state"] == "CLOSED"
    assert paid(site, 2) == ["P001", "P002", "P003", "P005"]

    page.goto(f"/assets/payroll/window?view=partitions&partition={key}")
    for text in ("CLOSED", "= accepted 4 (amount 6,550.64) + rejected 2", "ACH_20260302_1.ach"):
        see(page, text)
    save(page, "window")
    page.goto(f"/assets/payroll/rejects?view=partitions&partition={key}")
    see(page, "pay *1* <b>.csv")
    see(page, "has a wrong check digit")
    assert "1112223" not in page.content()
    save(page, "rejects")


@pytest.fixture(scope="module")
def backfill(site, dev, browser):
    """Materialize all of payroll and lake, for three windows."""
    for day in (3, 4, 5):
        site.drop(f"{day}.csv", payments(day, first=day * 10), f"2026-03-0{day}T09:00-05:00")
    both = quote('group:"payroll" or group:"lake"')
    with chromium.page_of(browser, dev.url) as page, dev.awaiting(*["SUCCESS"] * 4):
        materialize(page, f"/asset-groups~{both}/", [f"2026-03-0{d}T08:00-0500" for d in (3, 4, 5)])


def test_a_backfill_of_three_sends_each_its_own_file_and_then_runs_the_feed(
    site, dev, backfill, page
):
    totals = {row["day"]: row["total"] for row in site.shown("daily-summary")}
    for day in (3, 4, 5):
        assert dev.windows("payroll")[f"payroll_2026030{day}T130000Z"]["state"] == "CLOSED"
        assert paid(site, day) == [f"P{day * 10 + number}" for number in range(day)]
        assert totals[f"2026-03-0{day}"] == f"{day}0.00"
    page.goto("/assets/payroll/window")
    see(page, "since last materialization")
    save(page, "overview")
    press(page, "Plots")
    # By partition, only the newest windows are plotted.
    press(page, "Events")
    expect(page.locator("canvas").first).to_be_visible()
    see(page, "window_pipeline/accepted")
    save(page, "plots")


def test_lineage_leads_from_the_inbox_to_the_summary(site, backfill, page):
    page.goto("/assets/payroll/sources/inbox")
    for key in ("payroll/events", "payments", "daily_summary"):
        page.locator(f"a[href='/assets/{key}']").first.click()
        page.wait_for_url(f"**/assets/{key}")
    for column in site.shown("daily-summary")[0]:
        expect(page.get_by_role("cell", name=column, exact=True)).to_be_visible()
    see(page, "From payments.amount.")
    save(page, "summary")
    page.set_viewport_size({"width": 2000, "height": 1400})
    page.goto("/assets/payroll/sources/inbox?view=lineage&lineageScope=downstream&lineageDepth=5")
    see(page, "daily_summary")
    see(page, "Passed")
    expect(page.get_by_text("Loading")).to_have_count(0)
    save(page, "lineage")


def test_one_asset_of_a_feed_fails_and_its_re_execution_finishes_that_run(
    site, dev, backfill, page
):
    earlier, table = dev.windows("lake"), site.root / "data" / "lake" / "payee-history"
    away = table.rename(table.with_name("away"))
    table.write_text("a file where the folder should be")
    try:
        with dev.awaiting("FAILURE") as runs:
            page.goto("/assets/payee_history")
            press(page, "Materialize")
    finally:
        table.unlink()
        away.rename(table)
    with dev.awaiting("SUCCESS"):
        page.goto(f"/runs/{runs[0]}")
        press(page, "Re-execute all")
    (run,) = (window for name, window in dev.windows("lake").items() if name not in earlier)
    assert run["state"] == "CLOSED"
    assert [(result["actionId"], result["status"]) for result in run["actionResults"]] == [
        ("follow-payees", "FAILED"),
        ("follow-payees", "SUCCESS"),
    ]


def test_a_failed_delivery_says_what_to_do_and_its_re_execution_sends_once(site, dev, page):
    window_id = "payroll_20260306T130000Z"
    site.drop("6.csv", payments(2, first=60), "2026-03-06T09:00-05:00")
    site.bank.mkdir(exist_ok=True)
    away = site.bank.rename(site.bank.with_name("away"))
    site.bank.write_text("a file where the folder should be")
    try:
        with dev.awaiting("FAILURE") as runs:
            materialize(page, f"{LOCATION}/asset-groups/payroll", ["2026-03-06T08:00-0500"])
    finally:
        site.bank.unlink()
        away.rename(site.bank)
    assert (dev.windows("payroll")[window_id]["state"], paid(site, 6)) == ("ERROR", [])
    page.goto(f"/runs/{runs[0]}")
    see(page, f"press Re-execute, or run: window-pipeline reprocess {window_id}")
    save(page, "failure")
    with dev.awaiting("SUCCESS"):
        press(page, "Re-execute all")
    assert (dev.windows("payroll")[window_id]["state"], paid(site, 6)) == ("CLOSED", ["P60", "P61"])


def test_a_plug_ins_action_type_and_format_show_and_run(site, dev, page):
    claims = site.root / "data" / "claims" / "monday.txt"
    claims.write_text("claim=C1&amount=120.5\nclaim=C2&amount=much\n")
    os.utime(claims, (at("2026-03-02T09:00Z").timestamp(),) * 2)
    with dev.awaiting("SUCCESS"):
        materialize(page, f"{LOCATION}/asset-groups/expenses", ["2026-03-02T08:00+0000"])
    (sent,) = site.files(site.root / "data" / "accounts")
    assert sent.read_text() == "claim=C1&amount=120.50\n"
    results = dev.windows("expenses")["expenses_20260302T080000Z"]["actionResults"]
    assert ("within-budget", "SUCCESS") in [(one["actionId"], one["status"]) for one in results]

    page.goto("/assets/expenses/deliveries/claims_to_accounts")
    expect(page.get_by_text("pairs", exact=True)).to_be_visible()
    see(page, "From events.amount.")
    save(page, "plugin-format")
    page.goto(f"{LOCATION}/jobs/expenses_on_closing")
    page.get_by_text("View as Asset Graph").click()
    page.get_by_text("Explode graphs").click()
    page.get_by_text("within_budget").filter(visible=True).first.click()
    see(page, "SPENDING_LIMIT: Stops the chain if the window's total is over a limit.")
    save(page, "plugin-action")


def test_two_waiting_files_and_a_pause_are_listed_with_what_to_press(site, dev, page):
    window_id = "bonus_20260302T080000Z"
    file = site.root / "data" / "bonus-in" / "a.csv"
    file.write_text(payments(3))
    os.utime(file, (at("2026-03-02T09:00Z").timestamp(),) * 2)
    dev.post(f"/windows/{window_id}/reprocess", {})
    open_check(page, dev, "bonus", "Files that wait for approval: 2.")
    for delivery in dev.windows("bonus")[window_id]["deliveries"]:
        see(page, f"delivery: {delivery['id']}, sha256: [{delivery['sha256']}]")
    expect(page.get_by_role("link", name="operator_approve")).to_have_count(2)
    save(page, "waiting-files")
    page.goto("/assets/bonus/window")
    see(page, "waits for approval")
    page.get_by_text("window_pipeline/needs_attention").scroll_into_view_if_needed()
    save(page, "waiting-window")

    dev.post("/profiles/bonus/pause", {"who": "ann", "reason": "the *bank* asked <b>us</b> to"})
    open_check(page, dev, "bonus", "The profile is paused.")
    for text in ("the *bank* asked <b>us</b> to", "Files that wait for approval: 2."):
        see(page, text)
    save(page, "paused")
    page.get_by_role("link", name="operator_resume").click()
    see(page, "Launchpad")


@pytest.fixture(scope="module")
def reloaded(site, dev, browser):
    """One reload, with the feed broken, and two profiles enabled that have a stopped schedule."""
    feed = site.root / "profiles" / "lake.yaml"
    feed.write_text(feed.read_text().replace("type: HISTORIZE", "type: HISTORISE"))
    with chromium.page_of(browser, dev.url) as page:
        for schedule in ("yearly_open", "dues_close"):
            switch = switch_of(page, schedule)
            with page.expect_response(lambda got: "StopSchedule" in (got.request.post_data or "")):
                switch.click()
        with site.editing("profiles/dues.yaml") as profile:
            profile["status"] = "ENABLED"
        with site.editing("profiles/yearly.yaml") as profile:
            profile["status"] = "ENABLED"
            profile["window"]["startDate"] = (datetime.now(UTC) - timedelta(days=366)).date()
        page.goto(f"{LOCATION}/asset-groups/yearly")
        # The window of dues opens.
        with dev.awaiting("SUCCESS"):
            press(page, "Reload definitions")
    (site.root / "data" / "dues-in" / "a.csv").write_text(payments(1))
    account = {"routingNumber": "011000015", "accountNumber": "100002"}
    event = {"paymentId": "P2", "name": "Bo", "amount": "10.00", "effectiveDate": "2026-03-03"}
    dev.post("/profiles/dues/events", event | account)
    return time.time()


def test_a_stopped_schedule_stays_stopped_through_a_reload(dev, reloaded, page):
    # The clock adds the partition right after the point at which it would open the window.
    dev.wait_for(lambda: dev.partitions("yearly"))
    assert dev.windows("yearly") == {}
    switch = switch_of(page, "yearly_open")
    expect(switch.get_by_role("checkbox")).not_to_be_checked()
    save(page, "schedule")
    with dev.awaiting("SUCCESS"):
        switch.click()
    assert [window["state"] for window in dev.windows("yearly").values()] == ["OPEN"]


def test_payroll_is_paid_beside_a_broken_feed(site, dev, reloaded, page):
    site.drop("9.csv", payments(2, first=90), "2026-03-09T09:00-04:00")
    with dev.awaiting("SUCCESS"):
        dev.post("/windows/payroll_20260309T120000Z/reprocess", {})
    assert paid(site, 9) == ["P90", "P91"]
    open_check(page, dev, "lake", "Errors stop work.")
    expect(page.get_by_text("is not an action type")).to_have_count(1)
    assert "Errors" not in dev.attention("payroll")
    save(page, "broken-feed")
    page.goto("/assets/lake/BROKEN")
    see(page, "'HISTORISE' is not an action type. Did you mean 'HISTORIZE'?")
    save(page, "broken-asset")
    page.goto("/asset-groups~" + quote('key:"*/attention"', safe="") + "/")
    see(page, "payroll")
    expect(page.get_by_text("Loading")).to_have_count(0)
    save(page, "all-profiles")


def test_a_stopped_close_schedule_holds_back_every_send_and_says_so(site, dev, reloaded, page):
    open_check(page, dev, "dues", "A schedule is stopped.")
    see(page, "The close schedule of dues is stopped")
    save(page, "schedule-stopped")
    dev.wait_for(lambda: all(dev.has_ticked(name, reloaded) for name in ("clock", "thresholds")))
    (window,) = dev.windows("dues").values()
    assert (window["counts"]["accepted"], window["actionResults"]) == (1, [])
    assert site.files(site.root / "data" / "dues-out") == []


def test_a_scheduled_feed_runs_and_three_days_are_backfilled(site, dev, page):
    def drop(day):
        site.write(f"data/tills/day={day:%Y%m%d}/a.csv", f"id\n{day.day}\n")

    def loaded():
        return [
            day for day in SALES_DAYS if (site.root / f"data/takings/day={day:%Y%m%d}").exists()
        ]

    drop(SALES_DAYS[0])
    feed = site.root / "profiles" / "sales.conf"
    feed.write_text(feed.read_text().replace("DISABLED", "ENABLED"))
    page.goto(f"{LOCATION}/asset-groups/sales")
    press(page, "Reload definitions")
    dev.wait_for(lambda: "CLOSED" in [run["state"] for run in dev.windows("sales").values()])
    switch = switch_of(page, "sales_schedule")
    see(page, "Every minute")
    save(page, "feed-schedule")
    with page.expect_response(lambda got: "StopSchedule" in (got.request.post_data or "")):
        switch.click()
    # A minute that turned before the stop may have a run in the ledger that Dagster has yet to get.
    stopped = time.time()
    dev.wait_for(lambda: dev.has_ticked("clock", stopped))
    dev.wait_for(lambda: {run["state"] for run in dev.windows("sales").values()} == {"CLOSED"})
    dev.wait_for(lambda: set(dev.runs().values()) <= {"SUCCESS", "FAILURE", "CANCELED"})
    assert loaded() == SALES_DAYS[:1]

    for day in SALES_DAYS[1:]:
        drop(day)
    with dev.awaiting(*["SUCCESS"] * 3):
        page.goto("/assets/takings")
        press(page, "Materialize")
        dialog = page.get_by_role("dialog")
        days = dialog.locator("input:not([type=checkbox])").first
        days.fill(f"[{SALES_DAYS[1]}...{SALES_DAYS[3]}]")
        days.press("Enter")
        save(page, "feed-launch")
        dialog.get_by_role("button", name="Launch backfill").click()
        expect(dialog).to_have_count(0)
    assert loaded() == SALES_DAYS[:4]
    page.goto(f"/assets/takings?view=partitions&partition={SALES_DAYS[3]}")
    see(page, "Materialized (4)")
    save(page, "feed-backfill")
