import achkit
import pyarrow as pa
import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.errors import TransientError, UsageError, WrongStateError
from window_pipeline.ledger import schema
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.operations import deliveries, windows
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.records import segments
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, WINDOW, Crash, entries, payments

DELIVERY = f"{WINDOW}-1"


def close_with(site, content):
    site.drop("a.csv", content)
    site.tick(MORNING)
    site.tick(CUT_OFF)


def delivery_states(site):
    return [delivery["state"] for delivery in site.window()["deliveries"]]


def modifiers(site):
    return "".join(path.read_text()[33] for path in site.files())


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        (None, ["ACH_20260302_1.ach", "ACH_20260302_2.ach", "ACH_20260302_3.ach"]),
        (
            "{timestamp}.{ext}",
            ["20260302T220000Z.ach", "20260302T220000Z_2.ach", "20260302T220000Z_3.ach"],
        ),
        ("{profileId}/{specId}", ["payments", "payments_2", "payments_3"]),
    ],
)
def test_scenario_a_files_of_one_second_get_names_of_their_own(site, pattern, names):
    site.set_action("send-to-bank", {"batchSize": 10, "fileNamingOverride": pattern})
    site.drop("a.csv", payments(25))
    site.tick(MORNING)
    site.tick_on_dagster(CUT_OFF)
    assert [path.name for path in site.files()] == names
    assert [len(entries(path)) for path in site.files()] == [10, 10, 5]
    assert all(achkit.validate(path.read_text())["ok"] for path in site.files())


def test_scenario_d_file_id_modifiers_come_from_the_ledger(site, monkeypatch):
    def down(*_):
        raise TransientError("down")

    def run(number, now):
        site.drop(f"{number}.csv", payments(1, first=number))
        profile = site.pipeline().project.profile("payroll")
        return site.operate(windows.run, profile, None, now=now)[0]

    run(1, "2026-03-02T18:00-05:00")
    with monkeypatch.context() as patch:
        patch.setattr(LocalChannel, "publish", down)
        second = run(2, "2026-03-02T18:01-05:00")
    run(3, "2026-03-02T18:02-05:00")
    assert modifiers(site) == "AC"
    site.operate(reprocess, second.id, now="2026-03-03T07:00-05:00")
    run(4, "2026-03-03T18:00-05:00")
    assert modifiers(site) == "ABCA"


def test_scenario_d_a_37th_file_of_a_day_is_refused(site):
    site.set_action("send-to-bank", {"batchSize": 1})
    close_with(site, payments(37))
    assert (site.window()["state"], site.files()) == ("ERROR", [])
    assert "36" in site.results("send-to-bank")[0]["error"]
    site.set_action("send-to-bank", {"batchSize": 2})
    site.operate(reprocess, WINDOW, latest_config=True)
    assert sorted(modifiers(site)) == list("ABCDEFGHIJKLMNOPQRS")


def test_scenario_e_merged_bank_files_get_unique_traces_that_lead_back(site, tmp_path):
    for first in (1, 4):
        origin = type(site)(tmp_path / f"origin{first}")
        close_with(origin, payments(3, first=first))
        assert entries(origin.files()[0])[0].endswith("0000001")
        site.drop(f"{first}.ach", origin.files()[0].read_bytes(), MORNING)
    with site.editing("specs/payments.yaml") as spec:
        outbound = {key: spec["outbound"][key] for key in ("format", "nacha")}
    site.write("specs/payments.yaml", {"id": "payments", "format": "NACHA", "outbound": outbound})
    site.set_integration("inbox", filePattern="*.ach")
    site.set_window(deduplication={"lookback": "P1D"})
    site.tick(MORNING)
    site.tick(CUT_OFF)
    written = entries(site.files()[0])
    assert [int(entry[87:]) for entry in written] == [1, 2, 3, 4, 5, 6]
    pipeline = site.pipeline()
    with pipeline.ledger.read() as db:
        manifest = pa.Table.from_batches(
            segments.read(pipeline.store.path(DELIVERIES.get(db, DELIVERY).manifest))
        )
    (events,) = (site.root / ".state").rglob("*.events.arrows.zst")
    ids = pa.Table.from_batches(segments.read(events))["individualId"].to_pylist()
    traced = {row["_trace"]: ids[row["_position"]] for row in manifest.to_pylist()}
    assert traced == {entry[79:]: entry[39:54].strip() for entry in written}


def test_scenario_h_names_become_ascii(site):
    rows = (
        'P1,CAFÉ ÑANDÚ,011000015,1,1.00,2026-03-03\nP2,"TWO\nLINES",011000015,2,1.00,2026-03-03\n'
    )
    close_with(site, HEADER + rows)
    (file,) = site.files()
    assert [entry[54:76].strip() for entry in entries(file)] == ["CAFE NANDU", "TWO LINES"]
    assert {len(line) for line in file.read_bytes().splitlines()} == {94}


@pytest.mark.parametrize("policy", ["SKIP", "GENERATE_EMPTY", "GENERATE_TRAILER"])
def test_scenario_f_an_empty_window(site, policy):
    notices = site.add_marker_chain("ON_EMPTY_CLOSE")
    site.set_action("send-to-bank", {"emptyFilePolicy": policy})
    for now in (MORNING, CUT_OFF, CUT_OFF):
        site.tick_on_dagster(now)
    site.operate(reprocess, WINDOW)
    assert len(site.files(notices)) == 1
    assert len(site.files()) == (policy != "SKIP")
    for file in site.files():
        header, control, *filler = file.read_text().splitlines()
        assert (header[0], control.rstrip(), filler) == (
            "1",
            "9000000000001" + "0" * 42,
            ["9" * 94] * 8,
        )


def test_without_auto_create_a_window_that_received_nothing_delivers_nothing(site):
    notices = site.add_marker_chain("ON_EMPTY_CLOSE")
    site.set_window(autoCreateDefaultWindow=False)
    site.set_action("send-to-bank", {"emptyFilePolicy": "GENERATE_EMPTY"})
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert (site.files(), len(site.files(notices))) == ([], 1)
    assert [r["status"] for r in site.results("final-sweep") + site.results("send-to-bank")] == [
        "SUCCESS",
        "SKIPPED",
    ]


def test_a_flush_followed_by_the_close_sends_only_the_rest(site):
    config = {"specId": "payments", "integrationId": "bank", "emptyFilePolicy": "GENERATE_EMPTY"}
    site.add_action("flush", "RECURRING_WHILE_OPEN", "EVENTS_TO_FILE", 2, config)
    site.tick(MORNING)
    site.drop("a.csv", payments(2))
    site.tick("2026-03-02T09:00-05:00")
    site.drop("b.csv", payments(3))
    site.tick(CUT_OFF)
    assert [len(entries(path)) for path in site.files()] == [0, 2, 1]


def test_a_foreign_file_is_never_overwritten(site):
    site.write("data/bank/ACH_20260302_1.ach", "theirs")
    close_with(site, payments(1))
    assert [path.read_text() for path in site.files()] == ["theirs"]
    assert "never overwritten" in site.window()["problems"][0]
    site.files()[0].unlink()
    site.operate(reprocess, WINDOW)
    assert site.paid() == ["P1"]


def collect_at_once(site, monkeypatch, then):
    """Make the bank take each file away as soon as it appears. Return what it took."""
    publish, taken = LocalChannel.publish, []

    def publish_and_collect(channel, name, token):
        publish(channel, name, token)
        if not name.endswith(".ach"):
            return
        taken.append((site.bank / name).read_bytes())
        (site.bank / name).unlink()
        if then and len(taken) == 1:
            raise then

    monkeypatch.setattr(LocalChannel, "publish", publish_and_collect)
    return taken


def test_scenario_m_a_file_that_is_collected_at_once_is_delivered(site, monkeypatch):
    taken = collect_at_once(site, monkeypatch, None)
    close_with(site, payments(5))
    assert (len(taken), delivery_states(site)) == (1, ["DELIVERED"])


@pytest.mark.parametrize(("delivered", "copies"), [(True, 1), (False, 2)])
def test_scenario_m_a_lost_reply_leaves_it_in_doubt_until_a_person_says(
    site, monkeypatch, delivered, copies
):
    alarms = site.add_marker_chain("ON_ERROR")
    with monkeypatch.context() as patch:
        taken = collect_at_once(site, patch, TransientError("the reply was lost"))
        close_with(site, payments(5))
        assert (delivery_states(site)[0], len(site.files(alarms))) == ("IN_DOUBT", 1)
        site.operate(reprocess, WINDOW)
        assert (len(taken), site.window()["state"]) == (1, "ERROR")
        site.operate(deliveries.resolve, DELIVERY, delivered=delivered)
    assert (len(taken), len(set(taken))) == (copies, 1)
    assert (site.window()["state"], site.window()["problems"]) == ("CLOSED", [])


def test_a_stalled_worker_cannot_publish_after_a_takeover(site, monkeypatch):
    publish = LocalChannel.publish

    def stall(channel, name, token):
        monkeypatch.setattr(LocalChannel, "publish", publish)
        with site.pipeline().ledger.write() as db:
            db.execute(schema.leases.update().values(expires_at=0))
            db.execute(
                schema.firings.update().where(schema.firings.c.watch_at > 0).values(watch_at=1)
            )
        site.tick(CUT_OFF)
        (site.bank / name).unlink()
        with pytest.raises(TransientError):
            publish(channel, name, token)
        raise Crash

    monkeypatch.setattr(LocalChannel, "publish", stall)
    with pytest.raises(Crash):
        close_with(site, payments(1))
    assert (site.files(), delivery_states(site)) == ([], ["DELIVERED"])


def test_scenario_c_a_file_sent_by_hand_is_not_sent_again(site, tmp_path):
    site.bank.write_text("a file where the folder should be")
    close_with(site, payments(300))
    _, exported = site.operate(deliveries.export, DELIVERY, tmp_path)
    assert (exported.name, len(entries(exported))) == ("ACH_20260302_1.ach", 300)
    site.bank.unlink()
    site.operate(reprocess, WINDOW)
    assert delivery_states(site) == ["IN_DOUBT"]
    site.operate(deliveries.resolve, DELIVERY, delivered=True)
    site.tick("2026-03-02T18:00-05:00")
    window = site.window()
    assert (window["state"], window["destinations"][0]["counts"]["delivered"]) == ("CLOSED", 300)
    assert site.files() == []


def test_only_resend_with_a_reason_sends_again(site):
    close_with(site, payments(2))
    (file,) = site.files()
    sent = file.read_bytes()
    with pytest.raises(WrongStateError, match="still there"):
        site.operate(reprocess, WINDOW, resend=True)
    file.unlink()
    site.operate(reprocess, WINDOW, latest_config=True)
    with pytest.raises(UsageError, match="reason"):
        site.operate(reprocess, WINDOW, resend=True, reason=" ")
    with pytest.raises(WrongStateError, match="nothing to resolve"):
        site.operate(deliveries.resolve, DELIVERY, delivered=False)
    assert site.files() == []
    site.operate(reprocess, WINDOW, resend=True, reason="the bank lost it")
    assert (file.read_bytes(), site.window()["problems"]) == (sent, [])
    assert site.window()["operations"][-1]["reason"] == "the bank lost it"


@pytest.mark.parametrize("stored", ["*.events.arrows.zst", "*.out.zst"])
def test_damaged_state_is_never_sent(site, stored):
    site.drop("a.csv", payments(50))
    site.tick(MORNING)
    site.bank.write_text("blocked")
    if stored == "*.out.zst":
        site.tick(CUT_OFF)
    site.bank.unlink()
    (path,) = (site.root / ".state").rglob(stored)
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    site.operate(reprocess, WINDOW)
    assert site.files() == []
    assert "Restore it from a backup" in site.window()["problems"][0]


def test_a_sensitive_amount_is_balanced_but_its_total_is_never_shown(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][4]["sensitive"] = True
    site.drop("a.csv", payments(1, amount="735.19"))
    site.tick(MORNING)
    instance = site.tick_on_dagster(CUT_OFF)
    shown = str(site.window()) + str(instance.all_logs(instance.get_runs()[0].run_id))
    assert ("735.19" in shown, "partition_row_count" in shown) == (False, True)
    assert (site.paid(), site.window()["problems"], list(site.inbox.iterdir())) == (["P1"], [], [])
