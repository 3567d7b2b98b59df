"""An asset or a check, with the stage of the chain that reports it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from window_pipeline.orchestration.window_metadata import Facts, Metadata, Verdict
from window_pipeline.runtime.chain import Stage


@dataclass(frozen=True)
class Product:
    spec: dg.AssetSpec
    stage: Stage | str
    report: Callable[[Facts], Metadata | None]
    """None while the asset is not complete."""
    former_key: dg.AssetKey | None = None
    """Ours, if the spec has been translated."""

    @property
    def output_name(self) -> str:
        first, *rest = (self.former_key or self.spec.key).path
        return "asset_" + "__".join(rest) if rest else f"written_{first}"


@dataclass(frozen=True)
class Check:
    spec: dg.AssetCheckSpec
    stage: Stage | str
    judge: Callable[[Facts], Verdict | None]

    @property
    def output_name(self) -> str:
        return self.spec.get_python_identifier()
