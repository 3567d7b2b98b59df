"""A project together with its state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar, cast

from sqlalchemy import Connection

from window_pipeline.channels.base import Channel, IntegrationType
from window_pipeline.channels.files import FileChannel, FileIntegration
from window_pipeline.channels.files.originator_folders import OriginatorFolders
from window_pipeline.channels.streams import RecordSink
from window_pipeline.config.action import Link
from window_pipeline.config.data.connections import EMBEDDED
from window_pipeline.config.environment import expanded
from window_pipeline.config.integration import Integration
from window_pipeline.config.problems import ConfigError
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind, Project
from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger import chain, facts, windows
from window_pipeline.ledger.copying import State
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.identities import Identities
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime import encryption
from window_pipeline.runtime.engine_choice import window_engine
from window_pipeline.runtime.identity import copies, damage, environment
from window_pipeline.runtime.partial_project import PartialProject, names_used_by
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.shown import Shown
from window_pipeline.runtime.state_location import open_state, state_of

if TYPE_CHECKING:
    from window_pipeline.engines.frames import Frames

ChannelT = TypeVar("ChannelT", bound=Channel)


def has_state(project: Project) -> bool:
    return state_of(project).ledger.revision() is not None


def open_channel(project: Project, settings: IntegrationType) -> Channel:
    if not (isinstance(settings, FileIntegration) and settings.has_originator_folders):
        return settings.open(project.root)
    ids = [
        whose
        for profile in project.profiles.values()
        if any(link.integration_id == settings.id for link in profile.sources())
        for whose in profile.originators_by_id
    ]
    return OriginatorFolders(settings, project.root, list(dict.fromkeys(ids)))


class Pipeline:
    is_dry_run = False

    def __init__(self, project: Project, state: State | None = None) -> None:
        """Open the state, creating or upgrading it as needed. `state` is for a dry run's copy."""
        self.project = project
        self.state = state or open_state(project)
        self.ledger, self.store = self.state.ledger, self.state.store
        self._plans: dict[str, Plan] = {}
        try:
            with self.ledger.read() as db:
                self.ids = Identities(db, project)
                self.facts = facts.read(db)
                has_windows = windows.has_any(db)
        except TransientError:
            # An emptied ledger has no tables.
            if self.ledger.path:
                damage.require_whole(self.state)
            raise
        if project.settings.encryption or facts.KEYRING in self.facts:
            keyring = encryption.keyring_for_work(
                self.state, project, self.facts.get(facts.KEYRING)
            )
            self.state = encryption.under(keyring, self.state, project)
            self.store = self.state.store
        known_as = self.facts.get(facts.ENVIRONMENT)
        environment.check_and_remember(self.ledger, known_as, project.settings)
        if not self.is_dry_run:
            copies.check_on_opening(self.state, self.facts, has_windows=has_windows)
        self._check_identities()
        if self.facts.pop(facts.NEEDS_CHAIN, None):
            with self.ledger.write() as db:
                chain.take_in_earlier_rows(db)
        if renamed := self.ids.new_names():
            with self.ledger.write() as db:
                self.ids.remember(db, renamed)

    def compare_with_bucket(self) -> None:
        """Halt a shared ledger that is behind its bucket. Call it before `count_commit`'s write."""
        if self.ledger.path is None:
            copies.compare_with_store(self.state, self.facts)

    def count_commit(self, db: Connection) -> None:
        """Call it in a write that takes or sends, so that an older ledger can be told from this."""
        if not self.is_dry_run:
            copies.count_commit(db, self.state)

    def integration(self, integration_id: str) -> Integration:
        """The integration as it is configured now, given any id that it has had."""
        current = self.ids.required_id(Kind.INTEGRATION, integration_id)
        return expanded(self.project.integrations[current])

    def open(self, integration_id: str, kind: type[ChannelT]) -> ChannelT:
        settings = self.integration(integration_id)
        channel = (
            open_channel(self.project, settings) if isinstance(settings, IntegrationType) else None
        )
        if not isinstance(channel, kind):
            raise PipelineError(
                f"Integration {settings.id!r} is now of type {settings.type}, which does not fit "
                "this window's action. Reprocess the window with --latest-config."
            )
        return channel

    @contextmanager
    def executors(self) -> Iterator[Frames | None]:
        """Spark, if the settings have it do a window's work. It cannot reach a dry run's state."""
        engine = window_engine(self.project)
        if engine is EMBEDDED or self.is_dry_run:
            yield None
            return
        from window_pipeline.tables.warehouse.sessions import remote_frames

        with closing(remote_frames(engine, self.project.root)) as frames:
            yield frames

    def location_of(self, delivery: Delivery) -> str:
        """Where a delivery goes, or only its name if its integration cannot say."""
        try:
            with self.open(delivery.integration_key, Channel) as channel:
                if isinstance(channel, RecordSink):
                    return f"{delivery.records:,} records to {channel.location()}"
                return cast(FileChannel, channel).location(delivery.name)
        except PipelineError:
            return delivery.name

    def show(self, kind: Shown, title: str, body: bytes) -> None:
        """In a dry run, what would be sent goes here instead."""
        raise TypeError("only a dry run shows what it would send")

    def keys_of(self, link: Link) -> tuple[str, str]:
        spec_key = self.ids.key(Kind.SPEC, link.spec_id or "")
        return self.ids.key(Kind.INTEGRATION, link.integration_id), spec_key

    def key_of(self, profile: Profile) -> str:
        return self.ids.key(Kind.PROFILE, profile.id)

    def profile_of(self, window: WindowRow) -> Profile | None:
        """The window's profile as it is configured now; None if it is retired."""
        return self.project.profiles.get(
            self.ids.current_id(Kind.PROFILE, window.profile_key) or ""
        )

    def plan_of(self, db: Connection, window: WindowRow) -> Plan:
        return self.plan_with(db, window.plan)

    def plan_with(self, db: Connection, digest: str) -> Plan:
        if digest not in self._plans:
            self._plans[digest] = Plan.from_text(windows.read_plan(db, digest))
        return self._plans[digest]

    def plans_of(self, db: Connection, profile_key: str) -> list[Plan]:
        """All that the profile's windows run by, or ran by."""
        return [self.plan_with(db, digest) for digest in windows.plans_of(db, profile_key)]

    def freeze_plan(self, db: Connection, profile: Profile) -> str:
        """Store the profile as it is now. From here on, the ids that it uses have history."""
        self.ids.remember(db, names_used_by(profile))
        return windows.store_plan(db, Plan.of(self.project, profile).to_text())

    def _check_identities(self) -> None:
        problems = [
            self.project.problem(
                kind,
                None,
                f"{kind} {key!r} has history in the ledger, but is gone from the project",
                f"If it was renamed, give the new one `renamedFrom: {key}`; "
                f"if it is no longer used, keep `{{id: {key}, retired: true}}`",
            )
            for kind, key in PartialProject.of(self.project).really_gone(self.ids)
        ] + [
            self.project.problem(
                kind,
                object_id,
                f"{kind}s {object_id!r} and {other!r} would have to share one history",
                "Use an id that has never been used, and `renamedFrom` only for one that is gone",
            )
            for kind, object_id, other in self.ids.contested()
        ]
        if problems:
            raise ConfigError(problems)


def spec_by_key(pipeline: Pipeline, plan: Plan, spec_key: str) -> FileSpec | None:
    """None for an archive, and for a spec that the window's plan has since lost."""
    specs = plan.specs.values()
    return next((spec for spec in specs if pipeline.ids.key(Kind.SPEC, spec.id) == spec_key), None)
