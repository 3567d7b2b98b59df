"""What the tests of cancelled and waiting payments share."""

from window_pipeline.operations.cancel import cancel as cancel_operation
from window_pipeline.reports.audit import audit_state
from window_pipeline.reports.trace import trace_records
from window_pipeline_tests.harness import HEADER, MORNING, entries

NOON = "2026-03-02T12:00-05:00"
HOLD = {"holdUntil": {"field": "effectiveDate"}}


def rows(*payments):
    """Each is an id, an amount and a date in March, or no date."""
    lines = (
        f"{name},Payee,011000015,12345,{amount},{f'2026-03-{day:02}' if day else ''}\n"
        for name, amount, day in payments
    )
    return HEADER + "".join(lines)


def close(site, *days):
    """Opens and closes the windows of these days of March 2026."""
    for day in days:
        offset = "-05:00" if day < 8 else "-04:00"
        site.tick(f"2026-03-{day:02}T08:20{offset}")
        site.tick(f"2026-03-{day:02}T17:00{offset}")


def take(site, name, content, now=MORNING):
    if not (site.root / ".state").exists():
        site.tick("2026-03-02T08:00-05:00")
    site.drop(name, content)
    site.tick(now)


def cancel(site, records=None, file=None, now=NOON, **options):
    profile = site.pipeline().project.profile("payroll")
    return site.operate(cancel_operation, profile, records, file, now=now, **options)


def trace(site, payment, **options):
    pipeline = site.pipeline()
    return list(
        trace_records(
            pipeline, pipeline.project.profile("payroll"), "paymentId", payment, **options
        )
    )


def amounts(site):
    """The id and cents of each entry that the bank has."""
    return [(one[39:54].strip(), int(one[29:39])) for path in site.files() for one in entries(path)]


def to_bank(site, window_id):
    counts = site.window(window_id)["destinations"][0]["counts"]
    return {name: count for name, count in counts.items() if count}


def findings(site):
    return [one.message for one in audit_state(site.pipeline()).findings]


def confirm(site):
    """Adds a plain copy for the client after the bank's file. Returns a way to read its ids."""
    site.set_integration("client", outboundDirectory="data/client")
    site.write("specs/ids.yaml", {"id": "ids", "format": "CSV", "fields": [{"name": "paymentId"}]})
    site.add_action(
        "confirm", "ON_CLOSING", "EVENTS_TO_FILE", 3, {"specId": "ids", "integrationId": "client"}
    )
    return lambda: [
        one for f in site.files(site.root / "data/client") for one in f.read_text().split()[1:]
    ]


def allow_undated(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][-1]["required"] = False
