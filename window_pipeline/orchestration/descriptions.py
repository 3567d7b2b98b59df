"""What the UI says of jobs and steps, and of their failures. It reads descriptions as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable

from window_pipeline.config.action import Action, Condition, Link
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.orchestration.window_metadata import Facts
from window_pipeline.runtime.chain import Stage

# An underscore within a word is no markup, and ids are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>~|&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\d)[.)](?= )")

_STAGES = {
    Stage.BEGIN: "Finds the window, and refuses if it is not yet time.",
    Stage.SEAL: "Fixes the window's records. Later arrivals wait for the next window.",
    Stage.FINISH: "Records that the chain is complete.",
}
_FEED_STAGES = _STAGES | {
    Stage.BEGIN: "Records a run of the feed, for the assets that were selected.",
    Stage.SEAL: "Does nothing in a feed, which has no records of its own.",
}
_CHAINS = {
    Condition.ON_OPEN: "opens a window",
    Condition.RECURRING_WHILE_OPEN: "runs at each interval while a window is open",
    Condition.ON_THRESHOLD_REACHED: "runs when a window's count reaches a threshold",
    Condition.ON_DUPLICATE_DETECTED: "runs when duplicates arrive",
    Condition.ON_MANUAL_TRIGGER: "runs when a person asks",
    Condition.ON_CLOSING: "closes one window, or finishes closing it",
    Condition.ON_EMPTY_CLOSE: "runs when a window closes with nothing accepted",
    Condition.ON_ERROR: "runs when a chain fails or a deadline passes",
    Condition.ON_ATTENTION: "runs when something begins to need a person",
    Condition.ON_RETURN: "runs when payments that a window sent are returned or corrected",
}


def as_text(text: str) -> str:
    """Markdown that shows `text` as it is, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def as_paragraphs(text: str) -> str:
    """As `as_text`, with a paragraph for each line. A code block would not wrap."""
    return "\n\n".join(map(as_text, text.splitlines()))


def of_job(profile: Profile, condition: Condition) -> str:
    is_feed = profile.is_feed and condition is Condition.ON_CLOSING
    does = "runs the feed" if is_feed else _CHAINS[condition]
    return as_text(f"{profile.name or profile.id}: {does}.")


def of_stage(project: Project, profile: Profile, stage: Stage | Action) -> str:
    """Made from what the action declares, so that a plug-in's type is described too."""
    if isinstance(stage, Stage):
        return (_FEED_STAGES if profile.is_feed else _STAGES)[stage]

    def place(link: Link) -> str:
        return f"{link.integration_id} ({project.integrations[link.integration_id].type})"

    def table(name: str) -> str:
        found = project.data_objects.get(name)
        return f"{name} ({found.type})" if found else f"the window's {name}"

    config = stage.config
    sentences = [
        *(f"Takes {link.spec_id} from {place(link)}." for link in config.sources()),
        *(f"Sends {d.spec_id or 'an archive'} to {place(d)}." for d in config.destinations()),
        _listed("Calls", map(place, config.calls())),
        _listed("Reads", map(table, config.reads())),
        _listed("Writes", map(table, config.writes())),
    ]
    summary = (type(config).__doc__ or "").strip().partition("\n")[0]
    goes_on = "The chain goes on if it fails." if stage.continue_on_failure else ""
    return as_text(" ".join([f"{stage.type}:", summary, *sentences, goes_on]).strip(": "))


def of_column(origins: Iterable[str]) -> str | None:
    """Only Dagster+ draws column lineage, so each column's description says it too."""
    return as_text(_listed("From", origins)) or None


def remedy(facts: Facts, profile: Profile) -> str:
    """What to press or type, now that the chain has failed."""
    window_id = facts.balance.window.id
    doubtful = [d.id for d in facts.balance.deliveries if d.state is DeliveryState.IN_DOUBT]
    if doubtful:
        return "\n".join(
            f"Ask the receiver. Then launch the job operator_resolve with `delivery: {name}`, "
            f"or run: window-pipeline resolve {name} --delivered|--resend"
            for name in doubtful
        )
    again = "Once that is mended, press Re-execute"
    if facts.firing.condition is not Condition.ON_CLOSING:
        return f"{again}. To see the window: window-pipeline status {window_id}"
    lines = [
        f"{again}, or run: window-pipeline reprocess {window_id}",
        "What is done stays done, and nothing is sent twice.",
        "If you mend it by editing an action or a spec, add --latest-config to that command.",
    ]
    lines += [
        f"To pass the check all the same, add: --override {action.id} --reason WHY"
        for action in profile.chain(Condition.ON_CLOSING)
        if getattr(action.config, "is_check", False)
        and (result := facts.results.get(action.id))
        and result.status.is_failure
    ]
    return "\n".join(lines)


def _listed(verb: str, names: Iterable[str]) -> str:
    text = ", ".join(dict.fromkeys(names))
    return f"{verb} {text}." if text else ""
