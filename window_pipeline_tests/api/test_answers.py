from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.api.test_api import client
from window_pipeline_tests.bank import FILE, Bank, bai2, pay
from window_pipeline_tests.harness import WINDOW

NOW = "2026-03-04T07:30-05:00"
WHY = {"reason": "the bank rang"}


def test_payments_are_listed_matched_and_reversed(site):
    site.set_window(returns={"blockOn": ["R02"]})
    bank = Bank(site, "bai2", "ach")
    pay(site, ("P1", "10.00"), ("P2", "20.00"), ("P3", "30.00"))
    bank.sends(bai2(("-19.00", "P2")), ("ach", returned(sent_entries(site)[0], "R02")))
    api = client(site, NOW)

    def items(path):
        return api.get(path).raise_for_status().json()["items"]

    page = api.get("/outstanding?limit=1&offset=1&profile=payroll").json()
    assert ([one["key"] for one in page["items"]], page["hasMore"]) == (["paymentId=P3"], False)
    assert api.get("/outstanding?limit=1").json()["hasMore"]
    assert api.get("/settled?profile=other").status_code == 404
    assert (len(items("/returns")), len(items("/returns?rates=true"))) == (1, 1)

    match = f"/unmatched/{items('/unmatched')[0]['id']}/match"
    body = WHY | {"delivery": FILE, "lines": [4]}
    assert api.post(match, json=body).status_code == 409
    assert api.post(match, json=body | {"force": True}).status_code == 200
    assert ([one["key"] for one in items("/settled")], items("/unmatched")) == (
        ["paymentId=P2"],
        [],
    )

    api.post(f"/blocks/{items('/blocks')[0]['id']}/lift", json=WHY).raise_for_status()
    assert items("/blocks") == []

    reverse = "/profiles/payroll/reverse"
    assert api.post(reverse, json=WHY | {"records": "paymentId=P1"}).status_code == 409
    assert api.post(reverse, json=WHY | {"records": "paymentId=P2"}).json()["reversals"] == [
        "rev-1"
    ]
    withdraw = "/profiles/payroll/reversals/rev-1/withdraw"
    assert [api.post(withdraw, json=WHY).status_code for _ in range(2)] == [200, 409]


def test_a_file_is_rejected_and_confirmed_after_all(site):
    bank = Bank(site, "bai2")
    pay(site, ("P1", "10.00"))
    api = client(site, NOW)
    assert api.post(f"/deliveries/{FILE}/reject", json=WHY).json()["problems"]
    assert api.post("/deliveries/none/reject", json=WHY).status_code == 404
    assert not api.post(f"/deliveries/{FILE}/confirm", json=WHY).json()["problems"]
    api.post(f"/deliveries/{FILE}/confirm", json=WHY | {"settled": True}).raise_for_status()
    assert bank.books() == {"settled": "P1"}


def test_a_file_that_cannot_be_made_anew_is_a_conflict_and_stays_rejected(site, monkeypatch):
    pay(site, ("P1", "10.00"))
    api = client(site, NOW)
    api.post(f"/deliveries/{FILE}/reject", json=WHY).raise_for_status()
    monkeypatch.setattr("window_pipeline.records.formats.nacha.writer._MODIFIERS", "")
    reply = api.post(f"/windows/{WINDOW}/reprocess", json=WHY)
    assert (reply.status_code, "reprocess tomorrow" in reply.json()["detail"]) == (409, True)
    assert [file["state"] for file in site.windows()[0]["deliveries"]] == ["REJECTED"]
