"""Fits our assets into someone else's graph: a key prefix, then their hook."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from window_pipeline.errors import UsageError
from window_pipeline.orchestration.products import Check, Product
from window_pipeline.orchestration.window_metadata import Facts, Metadata

SpecHook = Callable[[dg.AssetSpec], dg.AssetSpec]
_Move = Callable[[dg.AssetKey], dg.AssetKey]


class Translation:
    """Dependencies, checks and column lineage follow an asset to its new key."""

    def __init__(
        self,
        prefix: str | Sequence[str] = (),
        hook: SpecHook | None = None,
        specs: Iterable[dg.AssetSpec] = (),
    ) -> None:
        """`specs` are the whole project's, since a served profile may read another's table."""
        self._prefix = prefix.split("/") if isinstance(prefix, str) else list(prefix)
        if not all(self._prefix):
            raise UsageError(f"The key prefix {prefix!r} has an empty part. Write finance/ach.")
        self._hooked: dict[dg.AssetKey, dg.AssetSpec] = {}
        if hook:
            self._apply(hook, (_moved(spec, self._prefixed) for spec in specs))

    def key(self, own: dg.AssetKey) -> dg.AssetKey:
        return self._renamed(self._prefixed(own))

    def spec(self, own: dg.AssetSpec) -> dg.AssetSpec:
        if hooked := self._hooked.get(self._prefixed(own.key)):
            return _moved(hooked, self._renamed).replace_attributes(key=hooked.key)
        return _moved(own, self._prefixed) if self._prefix else own

    def product(self, own: Product) -> Product:
        def report(facts: Facts) -> Metadata | None:
            metadata = own.report(facts)
            return metadata and _with_moved_lineage(metadata, self.key)

        return Product(self.spec(own.spec), own.stage, report, own.spec.key)

    def check(self, own: Check) -> Check:
        key = dg.AssetCheckKey(self.key(own.spec.asset_key), own.spec.name)
        return own if key == own.spec.key else replace(own, spec=own.spec.replace_key(key))

    def _apply(self, hook: SpecHook, specs: Iterable[dg.AssetSpec]) -> None:
        origins: dict[dg.AssetKey, dg.AssetKey] = {}
        for spec in specs:
            hooked, name = hook(spec), spec.key.to_user_string()
            if not isinstance(hooked, dg.AssetSpec):
                raise UsageError(f"get_asset_spec gave no AssetSpec for {name}. Return one.")
            if hooked.partitions_def != spec.partitions_def:
                raise UsageError(f"get_asset_spec gave {name} partitions. Leave those as they are.")
            if (other := origins.setdefault(hooked.key, spec.key)) != spec.key:
                raise UsageError(
                    f"get_asset_spec gave {other.to_user_string()} and {name} the same key, "
                    f"{hooked.key.to_user_string()}. Give each its own."
                )
            self._hooked[spec.key] = hooked

    def _prefixed(self, key: dg.AssetKey) -> dg.AssetKey:
        return dg.AssetKey([*self._prefix, *key.path])

    def _renamed(self, key: dg.AssetKey) -> dg.AssetKey:
        return self._hooked[key].key if key in self._hooked else key


def _moved(spec: dg.AssetSpec, move: _Move) -> dg.AssetSpec:
    return spec.replace_attributes(
        key=move(spec.key),
        deps=[move(dep.asset_key) for dep in spec.deps],
        metadata=_with_moved_lineage(spec.metadata, move),
    )


def _with_moved_lineage(metadata: Mapping[str, Any], move: _Move) -> Metadata:
    def moved(value: Any) -> Any:
        if not isinstance(value, dg.TableColumnLineage):
            return value
        return dg.TableColumnLineage(
            {
                column: [dg.TableColumnDep(move(dep.asset_key), dep.column_name) for dep in deps]
                for column, deps in value.deps_by_column.items()
            }
        )

    return {name: moved(value) for name, value in metadata.items()}
