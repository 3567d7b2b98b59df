"""Carries what matters of Dagster's own state from this disk to the shared storage."""

from __future__ import annotations

import dagster as dg

from window_pipeline.config.project import Project
from window_pipeline.orchestration import names
from window_pipeline.orchestration.instance_home import SETTINGS, local_home
from window_pipeline.orchestration.local_runner import open_instance

_CHUNK = 5_000


def carry_over(project: Project) -> None:
    """Create the tables, then copy the partitions and all that is stopped. It can be repeated."""
    with open_instance(project) as new:
        if not (local_home(project) / SETTINGS).is_file():
            return
        with dg.DagsterInstance.from_config(str(local_home(project))) as old:
            _carry_stops(old, new)
            for profile in project.profiles.values():
                name = names.partitions_name(profile)
                keys = old.get_dynamic_partitions(name)
                for index in range(0, len(keys), _CHUNK):
                    new.add_dynamic_partitions(name, keys[index : index + _CHUNK])


def _carry_stops(old: dg.DagsterInstance, new: dg.DagsterInstance) -> None:
    for state in old.all_instigator_state():
        is_known = new.get_instigator_state(state.instigator_origin_id, state.selector_id)
        if state.status.value == "STOPPED" or is_known:
            if state.instigator_type.value == "SENSOR" and state.instigator_data:
                # A cursor counts the old storage's events.
                state = state.with_data(state.instigator_data._replace(cursor=None))  # type: ignore[call-arg]
            (new.update_instigator_state if is_known else new.add_instigator_state)(state)
