from window_pipeline import build_definitions
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import MORNING, WINDOW, at, entries, payments


def test_every_operation_is_a_job_that_records_who_and_why(site, monkeypatch):
    monkeypatch.setattr(Clock, "real_now", lambda _: at(MORNING))
    triggered = site.add_marker_chain("ON_MANUAL_TRIGGER")
    site.bank.write_text("blocked")
    site.drop("a.csv", payments(1) + payments(1).partition("\n")[2], MORNING)
    site.tick(MORNING)
    definitions = build_definitions(site.root)

    def launch(name, **config):
        run_config = {"ops": {name: {"config": {"who": "ops", "reason": "why", **config}}}}
        job = definitions.resolve_job_def(f"operator_{name}")
        result = job.execute_in_process(run_config, raise_on_error=False)
        site.tick(MORNING)
        return result.success

    assert not launch("reprocess", window=WINDOW)
    assert launch("trigger", window=WINDOW)
    assert launch("release", window=WINDOW, lines=[3])
    assert not launch("close", window=WINDOW, who=" ")
    assert launch("close", window="2026-03-02T08:00-0500")
    assert launch("reprocess", window=WINDOW)
    assert launch("export", delivery=f"{WINDOW}-2", output="by-hand.ach")
    assert not launch("resolve", delivery=f"{WINDOW}-2")
    assert launch("resolve", delivery=f"{WINDOW}-2", delivered=True)
    window = site.window()
    assert (window["state"], len(site.files(triggered))) == ("CLOSED", 1)
    assert len(entries(site.root / "by-hand.ach")) == 2
    assert [(entry["who"], entry["reason"]) for entry in window["operations"]] == [
        ("ops (UI)", "why")
    ] * 6
