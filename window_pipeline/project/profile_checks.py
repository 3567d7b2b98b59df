"""The faults of a profile that show only beside its other parts, its specs and its integrations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta

from window_pipeline.actions.data.settings import WINDOW_RECORDS
from window_pipeline.channels.base import IntegrationType
from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config.action import ALARMS, WHILE_OPEN, Action, Condition, Link
from window_pipeline.config.base import Finding, Invalid, KeyPath
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Draft, Kind, Project
from window_pipeline.records.read.objects import as_objects
from window_pipeline.records.specs import (
    check_outbound,
    is_payment_output,
    output_columns,
    record_fields,
)
from window_pipeline.runtime.action_type import type_of
from window_pipeline.runtime.plan import added_fields, event_fields, source_specs
from window_pipeline.windows import schedule


def check_profile(draft: Draft, project: Project, profile: Profile) -> None:
    if draft.objects[Kind.PROFILE, profile.id].has_lost("window"):
        return
    checks = _ProfileChecks(draft, project, profile)
    findings = list(checks.feed() if profile.is_feed else checks.window())
    for index, name in enumerate(profile.integrations or ()):
        findings += checks.reference(Kind.INTEGRATION, name, ("integrations", index))
    for index, action in enumerate(profile.actions):
        findings += [finding.under("actions", index) for finding in checks.action(action, index)]
    draft.report(Kind.PROFILE, profile.id, findings)


class _ProfileChecks:
    def __init__(self, draft: Draft, project: Project, profile: Profile) -> None:
        self._draft = draft
        self._project = project
        self._profile = profile
        self._knows_fields = all(
            name in project.specs and (Kind.SPEC, name) not in draft.faulty
            for name in profile.spec_ids()
        )
        self._destinations = [
            (action, link)
            for action in profile.live_actions
            for link in action.config.destinations()
            if not action.sends_all
        ]

    def feed(self) -> Iterator[Finding]:
        for action in self._profile.live_actions:
            config = action.config
            moves_records = config.sources() or config.destinations() or config.precedes_seal
            if moves_records or action.condition not in (Condition.ON_CLOSING, *ALARMS):
                what = action.type if moves_records else action.condition
                cause = f"'window' is missing, and {what} in {action.id!r} needs one"
                yield Finding((), cause, "Add it. A profile without one is a feed of data actions")
                return

    def window(self) -> Iterator[Finding]:
        window = self._profile.window
        yield from (finding.under("window") for finding in schedule.check(window))
        interval = window.frequency.recurring_interval
        if interval and interval < timedelta(seconds=1):
            path = ("window", "frequency", "recurringInterval")
            yield Finding(path, "the interval is under a second", "Use PT1S or more")
        keys = window.deduplication.fields if window.deduplication.is_on else ()
        specs = source_specs(self._profile, self._project.specs) if self._knows_fields else []
        for spec in specs:
            names = [field.name for field in record_fields(spec)]
            for index, key in enumerate(keys):
                if key not in names:
                    path_to_key = ("window", "deduplication", "fields", index)
                    cause = f"spec {spec.id!r} has no field {key!r}"
                    yield Finding(path_to_key, cause, choose_from(key, names))
        known = [field.name for spec in specs for field in record_fields(spec)]
        for index, name in enumerate(window.deduplication.new_fields if specs else ()):
            if name not in known:
                path_to_name = ("window", "deduplication", "newFields", index)
                yield Finding(
                    path_to_name, f"no spec has a field {name!r}", choose_from(name, known)
                )
        payee = window.payee
        for key, names_given in (
            {"key": payee.key, "account": payee.account}.items() if payee and specs else ()
        ):
            for name in set(names_given) - {*known, *(f.name for f in added_fields(self._profile))}:
                yield Finding(
                    ("window", "payee", key),
                    f"no spec has a field {name!r}",
                    choose_from(name, known),
                )
        pays = any(
            is_payment_output(self._project.specs[link.spec_id])
            for _, link in self._destinations
            if link.spec_id and self._knows_fields
        )
        if pays and not (window.deduplication.is_on and window.deduplication.lookback):
            yield Finding(
                ("window", "deduplication"),
                "a payment that is sent again in a later window would be paid again",
                "Set `deduplication.lookback`, such as P30D, with the fields that identify one",
                is_warning=True,
            )

    def action(self, action: Action, index: int) -> Iterator[Finding]:
        earlier = self._profile.actions[:index]
        if any(other.id == action.id for other in earlier):
            yield Finding(("id",), f"action {action.id!r} is defined twice", "Give each its own id")
        if action.profile_id not in (None, self._profile.id):
            cause = f"this action belongs to {self._profile.id!r}, not {action.profile_id!r}"
            yield Finding(("profileId",), cause, "Remove `profileId`")
        if action not in self._profile.live_actions:
            return
        for other in () if self._profile.is_feed else self._profile.chain(action.condition):
            if other in earlier and other.execution_order == action.execution_order:
                cause = f"{other.id!r} and {action.id!r} have the same order in {action.condition}"
                yield Finding(("executionOrder",), cause, "Give each its own `executionOrder`")
        yield from () if self._profile.is_feed else self._placement(action)
        settings = type_of(action)
        findings = [
            *self._links(settings.sources(), lambda channel: channel.source_fault()),
            *self._links(settings.destinations(), lambda channel: channel.destination_fault()),
            *self._links(settings.calls(), lambda _: None),
            *self._outputs(action),
            *self._inputs(action),
        ]
        if self._knows_fields and not self._needs_faulty_data(action):
            findings += settings.check(action, self._profile, self._project)
        yield from (finding.under("config") for finding in findings)

    def _needs_faulty_data(self, action: Action) -> bool:
        """Whether it needs a data object whose own error, or whose file's, is reported already."""
        known = {*self._project.data_objects, *(() if self._profile.is_feed else WINDOW_RECORDS)}
        needed = {*action.config.reads(), *action.config.writes()}
        if needed - known and Kind.PROFILE in self._draft.unreadable:
            return True
        return any(
            ("dataObjects", name) in self._draft.objects[faulty].faulty_entries
            or (name not in known and name in self._draft.objects[faulty].declared)
            for faulty in self._draft.faulty
            for name in needed
        )

    def reference(self, kind: Kind, name: str, path: KeyPath) -> Iterator[Finding]:
        if (kind, name) in self._draft.retired:
            yield Finding(path, f"{kind} {name!r} is retired", f"Use another {kind}")
        elif not self._draft.may_define(kind, name):
            known = [other for other_kind, other in self._draft.objects if other_kind is kind]
            remedy = choose_from(name, known, f"Define it under {kind}s/")
            yield Finding(path, f"there is no {kind} {name!r}", remedy)

    def _placement(self, action: Action) -> Iterator[Finding]:
        window, condition = self._profile.window, action.condition
        if condition is Condition.RECURRING_WHILE_OPEN and not window.frequency.recurring_interval:
            cause = "this never fires: the window has no 'recurringInterval'"
            yield Finding(("condition",), cause, "Add one to `frequency`, such as PT15M")
        if condition is Condition.ON_THRESHOLD_REACHED and not window.thresholds:
            cause = "this never fires: the window has no 'thresholds'"
            yield Finding(("condition",), cause, "Add one, with its `eventCountThreshold`")
        after_seal = condition is Condition.ON_EMPTY_CLOSE or (
            condition is Condition.ON_CLOSING and action not in self._profile.before_seal
        )
        if action.config.sources() and after_seal:
            cause = f"{action.id!r} would take records after the window is sealed"
            remedy = "Put it first in ON_CLOSING, before every step that delivers or notifies"
            yield Finding(("executionOrder",), cause, remedy)
        if action.scope and not action.config.destinations():
            yield Finding(("scope",), f"{action.type} delivers no records", "Remove `scope`")

    def _links(
        self, links: tuple[Link, ...], fault_of: Callable[[IntegrationType], str | None]
    ) -> Iterator[Finding]:
        for link in links:
            name, path = link.integration_id, link.integration_path
            yield from self.reference(Kind.INTEGRATION, name, path)
            if link.spec_id:
                yield from self.reference(Kind.SPEC, link.spec_id, link.spec_path)
            integration = self._project.integrations.get(name)
            is_whole = (Kind.INTEGRATION, name) not in self._draft.faulty
            if not (isinstance(integration, IntegrationType) and is_whole):
                continue
            if remedy := fault_of(integration):
                yield Finding(path, f"integration {name!r} cannot be used for this", remedy)
            if self._profile.integrations is not None and name not in self._profile.integrations:
                cause = f"the profile's `integrations` do not include {name!r}"
                yield Finding(path, cause, "Add it there")

    def _check_record_target(self, target: RecordIntegration, names: Iterable[str]) -> None:
        self._draft.report(Kind.INTEGRATION, target.id, target.check_written(list(names)))
        if target.body_template is None:
            return
        from window_pipeline.actions.notify.request_templates import body_variables, check_json

        record = dict.fromkeys([*names, "eventId"], "0")
        try:
            check_json(target.body_template, body_variables("0", "0", [record, record]))
        except Invalid as error:
            self._draft.report(
                Kind.INTEGRATION, target.id, [error.finding.under("webhookBodyTemplate")]
            )

    def _inputs(self, action: Action) -> Iterator[Finding]:
        for link in action.config.sources() if self._knows_fields else ():
            if link.spec_id and not record_fields(self._project.specs[link.spec_id]):
                cause = f"spec {link.spec_id!r} has no fields, so it cannot read anything"
                yield Finding(link.spec_path, cause, "Give it `fields`")

    def _outputs(self, action: Action) -> Iterator[Finding]:
        for index, link in enumerate(action.config.destinations()):
            if link.spec_id and self._knows_fields:
                fields = event_fields(self._profile, self._project.specs)
                spec, target = (
                    self._project.specs[link.spec_id],
                    self._project.integrations.get(link.integration_id),
                )
                if isinstance(target, RecordIntegration):
                    spec = as_objects(spec)
                    self._check_record_target(target, output_columns(spec, fields))
                self._draft.report(Kind.SPEC, link.spec_id, check_outbound(spec, fields))
            routes = [(to.integration_id, to.spec_id) for to in action.config.destinations()]
            if routes.index((link.integration_id, link.spec_id)) != index:
                cause = f"two routes send the same spec to {link.integration_id!r}"
                yield Finding(
                    link.integration_path, cause, "Keep one, and join the filters with `or`"
                )
                continue
            if action.sends_all:
                continue
            sharing = [
                (other, to)
                for other, to in self._destinations
                if (to.integration_id, to.spec_id) == (link.integration_id, link.spec_id)
            ]
            if link.filter != sharing[0][1].filter:
                yield Finding(
                    link.integration_path,
                    f"{sharing[0][0].id!r} sends this spec to {link.integration_id!r} with another "
                    "filter, and a destination is offered each event only once",
                    "Use one filter for both (join them with `or`), or another spec",
                )
            in_chain = next(other for other, _ in sharing if other.condition is action.condition)
            if in_chain is not action:
                cause = (
                    f"{in_chain.id!r} and {action.id!r} share a destination, so one gets nothing"
                )
                yield Finding(link.integration_path, cause, "For a second copy, set `scope: ALL`")
            closes = any(other.condition is Condition.ON_CLOSING for other, _ in sharing)
            if action.condition in WHILE_OPEN and not closes:
                yield Finding(
                    link.integration_path,
                    f"records that arrive after the last flush never reach {link.integration_id!r}",
                    "Add the same delivery to ON_CLOSING",
                    is_warning=True,
                )
