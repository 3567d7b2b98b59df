from window_pipeline.actions.ingest.posted_events import Posting, PostingDesk
from window_pipeline.ledger.register import REGISTER_FILES
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.reports.audit import audit_state
from window_pipeline.reports.trace import trace_records
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import MORNING, at


def event(number, **others):
    return {
        "paymentId": f"P{number}",
        "name": f"Payee {number}",
        "routingNumber": "011000015",
        "accountNumber": str(100000 + number),
        "amount": "10.00",
        "effectiveDate": "2026-03-03",
    } | others


def desk_of(site):
    pipeline = site.pipeline()
    return PostingDesk(pipeline, pipeline.project.profile("payroll"), lambda _: None)


def post(desk, events, now=MORNING, key=None):
    return desk.post(Posting(events, idempotency_key=key), Clock(at(now)))


def rows(site, table, **equal):
    with site.pipeline().ledger.read() as db:
        return table.all(db, **equal)


def register_paths(site):
    return [site.root / ".state/segments" / one.blob.key for one in rows(site, REGISTER_FILES)]


def stored_segments(site, **equal):
    return rows(site, SEGMENTS, **equal)


def findings(site):
    return [one.message for one in audit_state(site.pipeline()).findings]


def traced(site, value, field="paymentId"):
    pipeline = site.pipeline()
    return list(trace_records(pipeline, pipeline.project.profile("payroll"), field, value))
