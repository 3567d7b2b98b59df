"""Applies transformers, and follows each column back to the inputs that it is made from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from window_pipeline.actions.data import run_expressions, user_code
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.loads import Load
from window_pipeline.actions.data.python_code import UserPython
from window_pipeline.actions.data.settings import view_of
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.config.data import transformers as kinds
from window_pipeline.engines.frames import Frame, Frames, Source
from window_pipeline.errors import PipelineError
from window_pipeline.runtime.executor_files import Exchange

Origins = Mapping[str, set[tuple[str, str]]]
"""A column's name in lower case, to (data object, column)."""

_Code = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Traced:
    frame: Frame
    origins: Origins


def queried(frames: Frames, query: str, views: Mapping[str, Traced]) -> Traced:
    from window_pipeline.engines.dialect.lineage import origins

    frame = frames.sql(query, {name: view.frame for name, view in views.items()})
    known = {name.lower(): view.origins for name, view in views.items()}
    found = origins(query, {name: view.frame.schema.names for name, view in views.items()})
    return Traced(
        frame,
        {
            column: {origin for view, name in sources for origin in known[view].get(name, ())}
            for column, sources in found.items()
        },
    )


def with_constant(frames: Frames, given: Traced, name: str, value: pa.Scalar) -> Traced:
    row = pa.record_batch({name: pa.repeat(value, 1)})
    views = {"source": given.frame, "constant": frames.scan(Source(row.schema, [[row].copy]))}
    kept = [column for column in given.frame.schema.names if column.lower() != name.lower()]
    columns = ", ".join([*(f"source.{frames.quoted(column)}" for column in kept), "constant.*"])
    frame = frames.portable(f"SELECT {columns} FROM source CROSS JOIN constant", views)
    return Traced(frame, {**given.origins, name.lower(): set()})


def _pandas_on_an_executor(
    frames: Frames, exchange: Exchange, code: _Code, inputs: Mapping[str, Frame]
) -> dict[str, Frame]:
    """The code sees all rows at once, as on the embedded engine, so one executor gets them."""
    blobs = {name: frames.drain(frame, exchange.put_rows) for name, frame in inputs.items()}

    def work(_: object) -> dict[str, Source]:
        from window_pipeline.engines.pandas_frames import from_pandas, to_pandas

        tables = {name: exchange.rows(blob).read_all() for name, blob in blobs.items()}
        like, sources = [table.schema for table in tables.values()], {}
        for name, value in code({name: to_pandas(one) for name, one in tables.items()}).items():
            table = from_pandas(value, like)
            sources[name] = exchange.source(exchange.put_rows(table.to_reader()), table.schema)
        return sources

    return {name: frames.scan(source) for name, source in frames.each(work, [None], 1)[0].items()}


class Transforming:
    def __init__(self, data_step: DataStep, load: Load) -> None:
        self._data_step = data_step
        self._load = load
        self._frames = data_step.frames
        self._files = data_step.step.plan.files
        self._partitions = run_expressions.partitions(load.partition_values)

    def one(self, transformer: kinds.Transformer, name: str, given: Traced) -> Traced:
        if isinstance(transformer, kinds.Python):
            python, options = self._python(transformer), self._options(transformer)
            return self._call(
                transformer, lambda dfs: {name: python.one(dfs[name], name, options)}, {name: given}
            )[name]
        if isinstance(transformer, kinds.Scala):
            return self._scala(transformer, {name: given})[name]
        if isinstance(transformer, kinds.Sql):
            text = transformer.code or self._files[transformer.file or ""]
            return self._sql(transformer, text, {name: given})
        from window_pipeline.actions.data import builtin_transformers

        if isinstance(transformer, kinds.Repartitioning):
            return given
        if isinstance(transformer, kinds.EncryptColumns | kinds.DecryptColumns):
            return self._ciphered(transformer, given)
        if isinstance(transformer, kinds.Flatten):
            flatter = partial(
                builtin_transformers.one_level_flatter, explodes=transformer.enable_explode
            )
            while step := flatter(given.frame.schema):
                given = queried(self._frames, step, {builtin_transformers.VIEW: given})
            return given
        if isinstance(transformer, kinds.AdditionalColumns):
            for column, expression in transformer.additional_columns.items():
                value = self._value("additionalColumns", expression)
                given = with_constant(self._frames, given, column, value)
            for column, expression in transformer.additional_derived_columns.items():
                query = builtin_transformers.with_column(given.frame.schema, column, expression)
                given = queried(self._frames, query, {builtin_transformers.VIEW: given})
            return given
        key = self._data_step.project.data_objects[self._data_step.main_output].primary_key
        query = builtin_transformers.query_of(transformer, given.frame.schema, key)
        return queried(self._frames, query, {builtin_transformers.VIEW: given})

    def many(
        self,
        transformers: Sequence[kinds.ManyTransformer],
        inputs: Mapping[str, Traced],
        outputs: Sequence[str],
    ) -> dict[str, Traced]:
        known, made = dict(inputs), {}
        for transformer in transformers:
            made = self._many(transformer, known)
            known |= made
        by_view = {view_of(name): result for name, result in made.items()}
        if missing := [name for name in outputs if view_of(name) not in by_view]:
            raise PipelineError(
                f"The last transformer gave {', '.join(made) or 'nothing'}, and not {missing[0]}. "
                "It must give every output, by its id."
            )
        return {name: by_view[view_of(name)] for name in outputs}

    def _many(
        self, transformer: kinds.ManyTransformer, known: Mapping[str, Traced]
    ) -> dict[str, Traced]:
        if isinstance(transformer, kinds.Wrapper):
            names = transformer.sub_feeds_to_apply
            if unknown := [name for name in names if name not in known]:
                raise PipelineError(f"There is no frame {unknown[0]!r}. Correct subFeedsToApply.")
            return {**known, **{n: self.one(transformer.transformer, n, known[n]) for n in names}}
        if isinstance(transformer, kinds.ManyPython):
            many = partial(self._python(transformer).many, options=self._options(transformer))
            return self._call(transformer, many, known)
        if isinstance(transformer, kinds.ManyScala):
            return self._scala(transformer, known)
        if not isinstance(transformer, kinds.ManySql):
            raise TypeError(f"{transformer.type} has no implementation")
        texts = transformer.code | {n: self._files[file] for n, file in transformer.files.items()}
        made: dict[str, Traced] = {}
        for name, text in texts.items():
            made[name] = self._sql(transformer, text, {**known, **made})
        return made

    def _sql(
        self, transformer: kinds.WithOptions, text: str, known: Mapping[str, Traced]
    ) -> Traced:
        query = user_code.filled(
            text, list(known), transformer.options, self._computed(transformer)
        )
        views = {view: known[name] for name in known for view in user_code.views_of(name)}
        return queried(self._frames, query, views)

    def _ciphered(self, how: kinds.EncryptColumns | kinds.DecryptColumns, given: Traced) -> Traced:
        from window_pipeline.actions.data.builtin_transformers import VIEW, as_text
        from window_pipeline.actions.data.ciphers import ColumnCipher

        if isinstance(how, kinds.DecryptColumns):
            query, names = as_text(given.frame.schema, how.decrypt_columns, "decryptColumns")
        else:
            query, names = as_text(given.frame.schema, how.encrypt_columns, "encryptColumns")
        key = read_secret(how.key, self._data_step.project.root).encode()
        cipher = ColumnCipher(key, how.algorithm, names, isinstance(how, kinds.DecryptColumns))
        frames, texts = self._frames, queried(self._frames, query, {VIEW: given})
        schema = texts.frame.schema
        if frames.is_remote:
            exchange = self._data_step.exchange
            blob = frames.drain(texts.frame, lambda rows: exchange.put_rows(cipher.applied(rows)))
            return Traced(frames.scan(exchange.source(blob, schema)), texts.origins)
        rows = frames.drain(texts.frame, cipher.applied)
        return Traced(frames.scan(Source(schema, [lambda: rows])), texts.origins)

    def _python(self, code: kinds.PythonCode) -> UserPython:
        return UserPython.of(code, self._data_step.project, self._files)

    def _scala(
        self, transformer: kinds.Scala | kinds.ManyScala, inputs: Mapping[str, Traced]
    ) -> dict[str, Traced]:
        # SDLB gives these two by itself.
        options = {"isExec": str(not self._data_step.step.pipeline.is_dry_run).lower()}
        if len(outputs := self._data_step.action.writes()) == 1:
            options["outputDataObjectId"] = outputs[0]
        code = partial(
            self._data_step.scala(transformer).frames,
            options=options | self._options(transformer),
            partitions=self._load.partition_values,
        )
        return self._call(transformer, code, inputs)

    def _call(
        self, transformer: kinds.WithOptions, code: _Code, inputs: Mapping[str, Traced]
    ) -> dict[str, Traced]:
        """Code is opaque, so a column is taken to come from those of the same name."""
        frames, given = self._frames, {name: one.frame for name, one in inputs.items()}
        if (
            frames.is_remote
            and isinstance(transformer, kinds.FramePython)
            and user_code.frames_of(transformer, self._files) is kinds.FrameKind.PANDAS
        ):
            results = _pandas_on_an_executor(frames, self._data_step.exchange, code, given)
        else:
            like = [frame.schema for frame in given.values()]
            made = code({name: frames.to_python(frame) for name, frame in given.items()})
            results = {name: frames.from_python(value, like) for name, value in made.items()}

        def origins(column: str) -> set[tuple[str, str]]:
            return {origin for one in inputs.values() for origin in one.origins.get(column, ())}

        return {
            name: Traced(frame, {c.lower(): origins(c.lower()) for c in frame.schema.names})
            for name, frame in results.items()
        }

    def _options(self, transformer: kinds.WithOptions) -> dict[str, str]:
        return transformer.options | self._computed(transformer)

    def _computed(self, transformer: kinds.WithOptions) -> dict[str, str]:
        as_text = {
            name: self._value(f"runtimeOptions.{name}", f"CAST(({expression}\n) AS STRING)").as_py()
            for name, expression in transformer.runtime_options.items()
        }
        return {name: text for name, text in as_text.items() if text is not None}

    def _value(self, key: str, expression: str) -> pa.Scalar:
        return self._data_step.context.value(key, expression, partitionValues=self._partitions)
