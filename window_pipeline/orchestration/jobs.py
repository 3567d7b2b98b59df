"""A job for each chain. The closing chain is also the graph behind the profile's assets."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

import dagster as dg

from window_pipeline.actions.data.graph import writers
from window_pipeline.config.action import Action, Condition
from window_pipeline.config.base import plain_name
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.orchestration import descriptions, names, ops
from window_pipeline.orchestration.assets import ProfileAssets
from window_pipeline.orchestration.attention_check import attention_spec
from window_pipeline.orchestration.settlement_assets import settlement_specs
from window_pipeline.orchestration.translation import Translation
from window_pipeline.runtime.chain import Stage, stages

_RESERVED = {
    *keyword.kwlist,
    *("context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict"),
    *("int", "str", "float", "bool", "input", "output", "type"),
}


def own_specs(project: Project) -> Iterator[dg.AssetSpec]:
    """Every asset of the project, before any translation."""
    written = writers(project)
    for profile in project.profiles.values():
        assets = ProfileAssets(project, profile, Translation())
        yield from (*assets.external(written), *(product.spec for product in assets.products))
        yield from settlement_specs(project, profile)
        yield attention_spec(profile.id, profile.owners)


def compile_profile(
    project: Project, profile: Profile, hook: dg.HookDefinition, translation: Translation
) -> tuple[list[Any], dict[Condition, Any]]:
    """The profile's assets, and the job of each of its chains."""
    assets = ProfileAssets(project, profile, translation)
    chains = {
        condition: closing_job(assets)
        if condition is Condition.ON_CLOSING and assets.products
        else chain_job(assets, condition, hook)
        for condition in names.conditions_with_jobs(profile)
    }
    executable = [closing_assets(assets, hook)] if assets.products else []
    return [*assets.external(writers(project) if profile.data_objects else ()), *executable], chains


def chain_job(
    assets: ProfileAssets, condition: Condition, hook: dg.HookDefinition
) -> dg.JobDefinition:
    profile = assets.profile
    return _graph(assets, condition, hook, names.job_name(profile, condition), []).to_job(
        description=descriptions.of_job(profile, condition),
        partitions_def=None if profile.is_feed else assets.partitions,
        executor_def=dg.in_process_executor,
    )


def closing_job(assets: ProfileAssets) -> Any:
    profile = assets.profile
    return dg.define_asset_job(
        names.job_name(profile, Condition.ON_CLOSING),
        [product.spec.key for product in assets.products],
        description=descriptions.of_job(profile, Condition.ON_CLOSING),
        executor_def=dg.in_process_executor,
    )


def closing_assets(assets: ProfileAssets, hook: dg.HookDefinition) -> dg.AssetsDefinition:
    specs = {product.output_name: product.spec for product in assets.products}
    by_key = {spec.key: spec for spec in specs.values()}
    needed = {dep.asset_key for spec in specs.values() for dep in spec.deps} - set(by_key)
    sources = {re.sub(r"\W", "_", f"from_{'__'.join(key.path)}"): key for key in sorted(needed)}
    definition = dg.AssetsDefinition.from_graph(
        _graph(assets, Condition.ON_CLOSING, hook, names.graph_name(assets.profile), list(sources)),
        keys_by_input_name=sources,
        keys_by_output_name={output: spec.key for output, spec in specs.items()},
        internal_asset_deps={
            output: {dep.asset_key for dep in spec.deps} for output, spec in specs.items()
        },
        partitions_def=assets.partitions,
        check_specs=[check.spec for check in assets.checks],
        can_subset=True,
    )

    def described(spec: dg.AssetSpec) -> dg.AssetSpec:
        own = by_key[spec.key]
        return spec.replace_attributes(
            description=own.description,
            group_name=own.group_name,
            owners=own.owners,
            code_version=own.code_version,
            freshness_policy=own.freshness_policy,
            automation_condition=own.automation_condition,
        ).merge_attributes(metadata=own.metadata, tags=own.tags)

    return definition.map_asset_specs(described)


def _graph(
    assets: ProfileAssets,
    condition: Condition,
    hook: dg.HookDefinition,
    name: str,
    sources: list[str],
) -> dg.GraphDefinition:
    """A straight line of ops. The hook is on each op, since a job's hooks miss UI launches."""
    profile = assets.profile
    nodes: list[dg.OpDefinition] = []
    dependencies: dict[Any, Any] = {}
    outputs: list[dg.OutputMapping] = []
    aliases: list[str] = []
    for stage in stages(profile, condition, profile.chain(condition)):
        alias = _alias(stage, aliases)
        op = ops.stage_op(assets, condition, stage, alias, [ops.AFTER] if aliases else sources)
        after = {ops.AFTER: dg.DependencyDefinition(aliases[-1], ops.DONE)} if aliases else {}
        dependencies[dg.NodeInvocation(op.name, alias, hook_defs={hook})] = after
        nodes.append(op)
        aliases.append(alias)
        if condition is Condition.ON_CLOSING:
            produced = [item.output_name for item in ops.outputs_of(assets, stage)]
            outputs += [dg.OutputMapping(output, alias, output) for output in produced]
    return dg.GraphDefinition(
        name,
        description=descriptions.of_job(profile, condition),
        node_defs=nodes,
        dependencies=dependencies,
        input_mappings=[
            dg.InputMapping(
                graph_input_name=source, mapped_node_name=aliases[0], mapped_node_input_name=source
            )
            for source in sources
        ],
        output_mappings=outputs,
    )


def _alias(stage: Stage | Action, taken: list[str]) -> str:
    if isinstance(stage, Stage):
        return stage.name.lower()
    unavailable = {*taken, *_RESERVED, *(own.name.lower() for own in Stage)}
    plain = plain_name(stage.id)
    candidates = (plain if number == 1 else f"{plain}_{number}" for number in count(1))
    return next(name for name in candidates if name not in unavailable)
