"""What someone who has signed in can see. No `sensitive` value is among it."""

from collections.abc import Callable
from contextlib import closing
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from window_pipeline.actions.answers.payment_rows import Scope
from window_pipeline.api.page.rendering import Paged, page
from window_pipeline.api.page.sessions import Visit
from window_pipeline.config.roles import Role
from window_pipeline.errors import UsageError
from window_pipeline.ledger import holds
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.settlements import OUTSTANDING
from window_pipeline.ledger.states import HoldState
from window_pipeline.reports import answers, attention, status
from window_pipeline.reports.find_records import hidden_fields
from window_pipeline.reports.problem_records import ProblemRecords
from window_pipeline.reports.review import FINDINGS, MISSING, TITLES, Comparison, Review
from window_pipeline.reports.trace import trace_records
from window_pipeline.reports.trace_story import story_of
from window_pipeline.runtime.approvers import Approvals
from window_pipeline.runtime.plan import event_fields

LATEST_WINDOWS = 20
ALL = "all"

PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**9)]
Text = Annotated[str, Query(max_length=1000)]

_COMPARISONS_KEPT = 4


def add_views(router: APIRouter, visit_of: Callable[..., Visit]) -> None:
    Visiting = Annotated[Visit, Depends(visit_of)]
    comparisons: dict[object, Comparison] = {}

    @router.get("/")
    def home(visit: Visiting, number: PageNumber = 1) -> Response:
        pipeline, settings = visit.pipeline, visit.pipeline.project.settings
        with pipeline.ledger.read() as db:
            window_ids = dict.fromkeys(
                one.window_id for one in HOLDS.all(db, state=HoldState.WAITING)
            )
            waiting = [
                (
                    file,
                    HOLDS.get(db, file.id).why,
                    Review(db, pipeline, file.id).contents,
                    Approvals.of(db, settings, file),
                )
                for window_id in window_ids
                for file in holds.waiting(db, window_id)
            ]
        items = [one for one in attention.listed(pipeline) if one["kind"] != "WAITING_FOR_APPROVAL"]
        windows = status.overview(pipeline)[::-1][:LATEST_WINDOWS]
        listed = Paged.of(items, number, len(items))
        return page("home", visit, waiting=waiting, items=listed, windows=windows)

    @router.get("/files/{delivery_id}")
    def file(
        visit: Visiting, delivery_id: str, show: Text = "", number: PageNumber = 1
    ) -> Response:
        with visit.pipeline.ledger.read() as db:
            review = Review(db, visit.pipeline, delivery_id)
            known = comparisons.get(review.basis) or review.comparison
            review.comparison = comparisons[review.basis] = known
            for basis in list(comparisons)[:-_COMPARISONS_KEPT]:
                comparisons.pop(basis, None)
            summary, part = review.summary(), Paged.part(number)
            counts = {**(summary["counts"] or {}), ALL: review.file.records}
            if show not in counts:
                show = next((name for name in FINDINGS if counts.get(name)), ALL)
            if show == MISSING:
                rows = review.missing_payees(part)
            else:
                rows = review.payments(
                    (known.payments if show == ALL else review.flagged(show))[part]
                )
        refusal = None if visit.role is Role.APPROVER else f"{visit.person.name} is no approver"
        return page(
            "file",
            visit,
            review=review,
            file=summary,
            show=show,
            tabs={
                name: (TITLES.get(name, "All payments"), count) for name, count in counts.items()
            },
            listed=Paged(rows, number, part.stop < counts[show], counts[show]),
            refusal=review.approvals.why_not(visit.person) if review.approvals else refusal,
        )

    @router.get("/windows/{window_id}")
    def window(
        visit: Visiting,
        window_id: str,
        show: Literal["rejected", "duplicates", "withheld"] | None = None,
        number: PageNumber = 1,
    ) -> Response:
        (report,) = status.overview(visit.pipeline, window_id)
        counts = {name: report["counts"][name] for name in ("rejected", "duplicates")}
        counts["withheld"] = sum(one["counts"]["withheld"] for one in report["destinations"])
        shown: str = show or _first_with_any(counts)
        with visit.pipeline.ledger.read() as db:
            notes = getattr(ProblemRecords(db, visit.pipeline, report["id"]), shown)()
            listed = Paged.of(notes, number, counts[shown])
        tabs = {name: (name.capitalize(), count) for name, count in counts.items()}
        return page("window", visit, window=report, show=shown, tabs=tabs, listed=listed)

    @router.get("/search")
    def search(
        visit: Visiting, by: Text = "", value: Text = "", number: PageNumber = 1
    ) -> Response:
        """`by` is a profile's id, a slash and a field."""
        pipeline, project = visit.pipeline, visit.pipeline.project
        choices: dict[str, list[str]] = {}
        with pipeline.ledger.read() as db:
            for one in (one for one in project.profiles.values() if not one.is_feed):
                names = [
                    *one.window.deduplication.fields,
                    *(f.name for f in event_fields(one, project.specs)),
                ]
                hidden = hidden_fields(db, pipeline, one)
                choices[one.id] = [name for name in dict.fromkeys(names) if name not in hidden]
        profile_id, _, field = by.partition("/")
        listed = None
        if value.strip():
            # A search by a sensitive field would tell whose a guessed value is.
            if field not in choices.get(profile_id, ()):
                raise UsageError("That field cannot be searched here. Choose one from the list.")
            with closing(
                trace_records(pipeline, project.profile(profile_id), field, value)
            ) as found:
                listed = Paged.of(((one, list(story_of(one))) for one in found), number)
        return page("search", visit, choices=choices, by=by, value=value, listed=listed)

    @router.get("/outstanding")
    def outstanding(visit: Visiting, number: PageNumber = 1) -> Response:
        with closing(answers.payments(visit.pipeline, OUTSTANDING, Scope())) as rows:
            return page("outstanding", visit, listed=Paged.of(rows, number))


def _first_with_any(counts: dict[str, int]) -> str:
    return next((name for name in counts if counts[name]), next(iter(counts)))
