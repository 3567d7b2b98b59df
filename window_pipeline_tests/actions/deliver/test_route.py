import pytest

from window_pipeline.actions.deliver import transform_and_route
from window_pipeline.errors import PipelineError, TimedOutError
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.runtime import chain
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, WINDOW, entries, payments


def add_routes(site, routes, **config):
    site.write("specs/copy.yaml", {"id": "copy", "format": "CSV"})
    for name in ("one", "two", "three"):
        site.set_integration(name, outboundDirectory=f"data/{name}")
    site.set_action("send-to-bank", enabled=False)
    config = {"specId": "payments", "routes": routes, **config}
    site.add_action("fan", "ON_CLOSING", "TRANSFORM_AND_ROUTE", 3, config, retry={"backoffMs": 1})
    site.drop("a.csv", payments(2) + payments(1, first=3, amount="2000.00").removeprefix(HEADER))


def file_counts(site):
    return [len(site.files(site.root / "data" / name)) for name in ("one", "two", "three")]


def test_filters_and_spec_overrides(site):
    add_routes(
        site,
        [
            {"integrationId": "one", "filter": "amount > 1000 and name matches 'PAYEE.*'"},
            {
                "integrationId": "two",
                "filter": "#record['paymentId'] != 'P3'",
                "specIdOverride": "copy",
            },
            {"integrationId": "three", "filter": "amount < 0"},
        ],
    )
    site.tick(MORNING)
    site.tick_on_dagster(CUT_OFF)
    (nacha,), (csv,) = (site.files(site.root / "data" / name) for name in ("one", "two"))
    assert [entry[39:41] for entry in entries(nacha)] == ["P3"]
    assert [line[:2] for line in csv.read_text().splitlines()[1:]] == ["P1", "P2"]
    window = site.window()
    assert [item["counts"]["filtered"] for item in window["destinations"]] == [2, 1, 3]
    assert window["destinations"][1]["totals"]["filtered"] == {"amount": "2000.00"}
    assert (window["problems"], site.attention()) == ([], [])


@pytest.mark.parametrize(("upper", "unrouted"), [("amount > 2000", 1), ("amount > 5", 0)])
def test_a_record_that_matches_no_route_is_an_item_despite_a_confirmation(site, upper, unrouted):
    routes = {"one": "amount < 2000", "two": upper}
    add_routes(site, [{"integrationId": to, "filter": text} for to, text in routes.items()])
    to_client = {"specId": "copy", "integrationId": "three"}
    site.add_action("confirm", "ON_CLOSING", "EVENTS_TO_FILE", 4, to_client)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    told = [item["message"].partition(".")[0] for item in site.attention("UNROUTED")]
    assert told == ["Records that match no route, and are not sent: 1"] * unrouted


@pytest.mark.parametrize(
    ("strategy", "state", "files"),
    [
        (None, "ERROR", [1, 0, 1]),
        ("SEQUENTIAL", "ERROR", [1, 0, 0]),
        ("BEST_EFFORT", "CLOSED", [1, 0, 1]),
    ],
)
def test_strategies_and_that_a_retry_repeats_only_what_failed(site, strategy, state, files):
    add_routes(
        site, [{"integrationId": name} for name in ("one", "two", "three")], fanOutStrategy=strategy
    )
    blocker = site.root / "data" / "two"
    blocker.write_text("a file where the folder should be")
    site.tick(MORNING)
    site.tick_on_dagster(CUT_OFF)
    assert (site.window()["state"], file_counts(site)) == (state, files)
    assert (site.results("fan")[0]["retryCount"], len(site.window()["problems"])) == (2, 1)
    blocker.unlink()
    site.operate(reprocess, WINDOW)
    assert (file_counts(site), site.window()["problems"]) == ([1, 1, 1], [])
    written = [
        file for name in ("one", "two", "three") for file in site.files(site.root / "data" / name)
    ]
    assert len({entry[79:] for file in written for entry in entries(file)}) == 9


@pytest.mark.parametrize(
    ("routes", "complaint"),
    [
        ([{"integrationId": "one", "filter": "T(java.lang.Runtime).getRuntime()"}], "T("),
        ([{"integrationId": "one", "filter": "amont > 1"}], "amount"),
        (
            [{"integrationId": "one", "filter": "amount > 1"}, {"integrationId": "one"}],
            "two routes",
        ),
        ([{"integrationId": "one", "specIdOverride": "nope"}], "no spec 'nope'"),
    ],
)
def test_validate_refuses(site, routes, complaint):
    add_routes(site, routes)
    (problem,) = site.problems()
    assert complaint in problem


@pytest.mark.parametrize(
    ("other", "status"), [(TimedOutError, "TIMEOUT"), (PipelineError, "FAILED")]
)
def test_a_routes_error_keeps_its_retry_after_and_its_timeout(site, monkeypatch, other, status):
    def follow(step, settings, link):
        if link.integration_id == "two":
            return other("no answer")
        slow = TimedOutError("no answer")
        slow.retry_after = 7
        return slow

    pauses = []
    monkeypatch.setattr(transform_and_route, "_follow", follow)
    monkeypatch.setattr(
        chain.RetryLaterError, "__init__", lambda _, reason, seconds: pauses.append(seconds)
    )
    monkeypatch.setattr(chain.RetryLaterError, "seconds", 0, raising=False)
    add_routes(site, [{"integrationId": "one"}, {"integrationId": "two"}])
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert (pauses, site.results("fan")[0]["status"]) == ([7, 7], status)
