"""People with tokens, and a payroll whose files need two of them."""

from window_pipeline.config.roles import Role
from window_pipeline.ledger import people
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.users import add_user
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import HEADER

PAYEE = {"key": ["name"], "account": ["routingNumber", "accountNumber"]}
EVENING = "2026-03-02T17:30-05:00"


def add(site, name, role=Role.APPROVER):
    """Return their token."""
    return add_user(Operator(site.pipeline(), Clock(), "admin"), name, role)


def as_person(site, token, operation, *arguments, now=EVENING, **options):
    """Like `site.operate`, by the person with that token."""

    def proven(anyone):
        with anyone.pipeline.ledger.read() as db:
            person = people.with_token(db, token)
        operator = Operator.of(person, anyone.pipeline, anyone.clock, anyone.reason)
        return operation(operator, *arguments, **options)

    return site.operate(proven, now=now)


def wages(day, **payees):
    """For each name, an account and an amount."""
    rows = (
        f"{name.upper()}{day},{name},011000015,{account},{amount},2026-03-{day + 1:02}\n"
        for name, (account, amount) in payees.items()
    )
    return HEADER + "".join(rows)


def close_day(site, day, content=None, **payees):
    """Return the id of the window's first file."""
    site.tick(f"2026-03-{day:02}T08:20-05:00")
    site.drop(f"{day}.csv", content or wages(day, **payees))
    site.tick(f"2026-03-{day:02}T17:00-05:00")
    return f"payroll_202603{day:02}T130000Z-1"
