"""One op for each stage of a chain. Its body is one call into `actions`."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import dagster as dg

from window_pipeline.actions.data.refresh import require_refreshable
from window_pipeline.config.action import Action, Condition, Retry
from window_pipeline.config.base import plain_name
from window_pipeline.config.project import Project
from window_pipeline.errors import HaltedError, PipelineError, TransientError, WrongStateError
from window_pipeline.ledger.states import WindowState
from window_pipeline.orchestration import descriptions, feed_days, names
from window_pipeline.orchestration.assets import ProfileAssets
from window_pipeline.orchestration.delete_runs import delete_empty_polls
from window_pipeline.orchestration.products import Check, Product
from window_pipeline.orchestration.run_state import InstanceView
from window_pipeline.orchestration.window_metadata import Facts
from window_pipeline.runtime import feeds, head_start, launcher, worker
from window_pipeline.runtime.chain import Chain, ChainFailedError, RetryLaterError, Stage
from window_pipeline.runtime.launcher import Launch, Run
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline.windows.naming import opening_of, split_window_id

AFTER = "after"
DONE = "done"

_PARTITIONS = dg.Field(
    [str],
    default_value=[],
    description="The data objects' partitions to run, such as year=2026/month=03. "
    "With none, each action's execution mode chooses.",
)
_FULL_REFRESH = dg.Field(
    bool,
    default_value=False,
    description="Read all of each input, and replace all of each output, as `run --full-refresh`.",
)


class _Interrupted(dg.Failure):
    """Ends the run without a retry. The clock then tells a cancellation from a shutdown."""


class _Refused(dg.Failure):
    """The run may not do its work now, and nothing has gone wrong."""


def _cancel(context: dg.OpExecutionContext, why: PipelineError) -> _Refused:
    """The run then ends CANCELED. A failed one would turn its partition red, and be retried."""
    context.instance.add_run_tags(context.run_id, {names.REFUSED_TAG: "true"})
    context.instance.report_run_canceling(context.run, str(why))
    return _Refused(str(why), allow_retries=False)


def outputs_of(assets: ProfileAssets, stage: Stage | Action) -> list[Product | Check]:
    name = stage.id if isinstance(stage, Action) else stage
    candidates: list[Product | Check] = [*assets.products, *assets.checks]
    return [item for item in candidates if item.stage == name]


def failure_hook(project: Project) -> dg.HookDefinition:
    @dg.failure_hook(name="fire_on_error")
    def fire_on_error(context: dg.HookContext) -> None:
        if not isinstance(context.op_exception, _Interrupted | _Refused):
            error = f"{context.op.name} failed: {context.op_exception}"
            now, feed_id = Clock().now(), context.op.tags.get(names.FEED_TAG)
            launcher.report_failure(Pipeline(project), context.run_id, error, now, feed_id)

    return fire_on_error


def stage_op(
    assets: ProfileAssets, condition: Condition, stage: Stage | Action, name: str, inputs: list[str]
) -> dg.OpDefinition:
    is_closing = condition is Condition.ON_CLOSING
    outputs = outputs_of(assets, stage) if is_closing else []
    action = stage if isinstance(stage, Action) else None
    retry = action.retry_rule if action else Retry()
    profile = assets.profile
    tags = {names.FEED_TAG: profile.id} if profile.is_feed else {}
    # On an op that makes an asset, it would hide the asset's own kinds.
    if action and not any(isinstance(item, Product) for item in outputs):
        tags["dagster/compute_kind"] = action.type
    tags |= {"window_pipeline/tags": ", ".join(action.tags)} if action and action.tags else {}

    has_form = profile.is_feed and is_closing and stage is Stage.BEGIN

    @dg.op(
        name=f"{plain_name(profile.id)}__{condition.lower()}__{name}",
        description=descriptions.of_stage(assets.project, profile, stage),
        config_schema={"partitions": _PARTITIONS, "full_refresh": _FULL_REFRESH}
        if has_form
        else None,
        ins={input_name: dg.In(dg.Nothing) for input_name in inputs},
        out={
            output: dg.Out(dg.Nothing, is_required=False)
            for output in (*(item.output_name for item in outputs), DONE)
        },
        retry_policy=dg.RetryPolicy(retry.max_attempts - 1, retry.seconds_after(1)),
        tags=tags,
    )
    def run_stage(context) -> Iterator[Any]:  # type: ignore[no-untyped-def]
        try:
            facts, failure = _advance(context, assets, condition, stage)
        except RetryLaterError as later:
            # The ledger counts the attempts, and the pause follows the action's own backoff.
            context.log.warning(f"{later} Trying again in {later.seconds:g} s.")
            raise dg.RetryRequested(context.retry_number + 1, later.seconds) from None
        except dg.DagsterExecutionInterruptedError:
            raise _Interrupted("The run was interrupted.", allow_retries=False) from None
        except HaltedError as error:
            raise _cancel(context, error) from None
        except TransientError:
            raise
        except PipelineError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        has_window = not profile.is_feed
        # A chain that waits for approval reaches its end, and yet has not closed the window.
        is_complete = stage is not Stage.FINISH or facts.balance.window.state is WindowState.CLOSED
        for item in outputs:
            if isinstance(item, Check) or (is_complete and not failure):
                yield from _report(context, item, facts)
        if profile.daily_partitions and action and not failure:
            made = [item for item in outputs if isinstance(item, Product)]
            feed_days.mark_loaded(context, profile.daily_partitions, made, facts)
        if has_window and (failure or (stage is Stage.FINISH and not (is_closing and is_complete))):
            _observe(context, assets.products[-1:] if failure else assets.products, facts)
        if stage is Stage.FINISH and condition is Condition.RECURRING_WHILE_OPEN:
            delete_empty_polls(context.instance, facts.pipeline, facts.firing.id, context.log.log)
        if failure:
            raise dg.Failure(
                f"{failure}\n\n{descriptions.remedy(facts, profile)}", allow_retries=False
            )
        if action and (result := facts.results.get(action.id)):
            why = f", since {result.details.skipped}" if result.details.skipped else ""
            context.log.info(f"{action.id}: {result.status}{why}. Records: {result.records:,}.")
        for product in assets.side_products if action else ():
            if action and product.stage == action.id and (metadata := product.report(facts)):
                context.log_event(dg.AssetMaterialization(product.spec.key, metadata=metadata))
        if DONE in context.selected_output_names:
            yield dg.Output(None, DONE)
        elif is_closing and has_window and stage is not Stage.FINISH:
            _end_part(context, assets, facts)

    return run_stage


def _advance(
    context: dg.OpExecutionContext,
    assets: ProfileAssets,
    condition: Condition,
    stage: Stage | Action,
) -> tuple[Facts, str | None]:
    pipeline, clock = Pipeline(assets.project), _clock(context.run)
    with pipeline.ledger.kept_open():
        run = _run(context, assets, condition)
        try:
            firing = launcher.join(pipeline, run, clock.now())
        except WrongStateError as error:
            if run.is_by_person:
                raise _cancel(context, error) from None
            raise
        chain = Chain(
            pipeline,
            firing.id,
            clock,
            worker.perform_in_worker,
            context.log.log,
            worker.keep_up_in_worker,
        )
        failure, until = None, stage.id if isinstance(stage, Action) else stage
        try:
            if not head_start.follow(context.run_id, until, context.log.log):
                chain.advance(until)
        except ChainFailedError as error:
            failure = str(error)
        return Facts.read(pipeline, firing), failure


def _end_part(context: dg.OpExecutionContext, assets: ProfileAssets, facts: Facts) -> None:
    view = InstanceView(context.instance, assets.project.settings, trusts_queue=True)
    launch, now = (
        Launch(assets.profile, facts.balance.window, facts.firing),
        _clock(context.run).now(),
    )
    launcher.end_part(facts.pipeline, launch, context.run_id, now, view.is_stopped)


def _clock(run: dg.DagsterRun) -> Clock:
    """A re-execution inherits the tags of its parent, but happens now."""
    fixed = None if run.parent_run_id else run.tags.get(names.NOW_TAG)
    clock = Clock(datetime.fromisoformat(fixed) if fixed else None)
    if clock.now() > clock.real_now():
        raise PipelineError(f"The tag {names.NOW_TAG} is in the future. Remove it.")
    return clock


def _run(context: dg.OpExecutionContext, assets: ProfileAssets, condition: Condition) -> Run:
    run, profile = context.run, assets.profile
    if profile.is_feed:
        return _run_of_feed(context, assets, condition)
    if not context.has_partition_key:
        raise PipelineError("A run works on one window. Choose one partition, or start a backfill.")
    opens_at, tag = opening_of(context.partition_key), run.tags.get(names.FIRING_TAG)
    if tag is None:
        return Run(run.run_id, profile, condition, opens_at, run.root_run_id, True)
    tagged, _, key = tag.partition(":")
    return Run(run.run_id, profile, Condition(tagged), opens_at, key, run.parent_run_id is not None)


def _run_of_feed(
    context: dg.OpExecutionContext, assets: ProfileAssets, condition: Condition
) -> Run:
    run, feed = context.run, assets.profile
    if window_id := run.tags.get(names.WINDOW_TAG):
        tagged, _, key = run.tags[names.FIRING_TAG].partition(":")
        opens_at, is_again = split_window_id(window_id)[1], run.parent_run_id is not None
        return Run(run.run_id, feed, Condition(tagged), opens_at, key, is_again)
    actions = None
    if context.has_assets_def:
        keys, key_of = context.selected_asset_keys, assets.translation.key
        actions = [
            action.id
            for action in feed.chain(condition)
            if any(key_of(names.data_key(name)) in keys for name in action.config.writes())
        ]
        if not actions:
            raise PipelineError("An expectation is checked with each load. Materialize its asset.")
    typed = (context.op_config or {}).get("partitions")
    partitions = feeds.partition_values(typed or run.tags.get(names.PARTITIONS_TAG, "").split())
    days = feed_days.chosen(context, feed.daily_partitions)
    if days and partitions:
        raise PipelineError("This run is for a day already. Leave `partitions` empty.")
    is_refresh = bool((context.op_config or {}).get("full_refresh"))
    if is_refresh and (days or partitions):
        raise PipelineError(
            "`full_refresh` rebuilds every partition, and this run is for some. "
            f"Use: window-pipeline run {feed.id} --full-refresh"
        )
    if is_refresh:
        require_refreshable(assets.project, {feed.id: actions})
    request = feeds.Request(actions, days or partitions, is_refresh)
    return Run(run.run_id, feed, condition, None, run.root_run_id, True, request)


def _report(context: dg.OpExecutionContext, item: Product | Check, facts: Facts) -> Iterator[Any]:
    is_selected = item.output_name in context.selected_output_names
    if isinstance(item, Check):
        if is_selected and (verdict := item.judge(facts)):
            yield dg.AssetCheckResult(
                asset_key=item.spec.asset_key, check_name=item.spec.name, **vars(verdict)
            )
    elif (metadata := item.report(facts)) is not None:
        if is_selected:
            yield dg.Output(None, item.output_name, metadata=metadata)
        elif context.has_partition_key and not context.op.tags.get(names.FEED_TAG):
            key, partition = item.spec.key, context.partition_key
            context.log_event(dg.AssetMaterialization(key, metadata=metadata, partition=partition))


def _observe(context: dg.OpExecutionContext, products: list[Product], facts: Facts) -> None:
    """Progress shows on the assets, which turn green only with the close."""
    for product in products:
        if (metadata := product.report(facts)) is not None:
            key, partition = product.spec.key, context.partition_key
            context.log_event(dg.AssetObservation(key, metadata=metadata, partition=partition))
