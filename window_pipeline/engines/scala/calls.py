"""Calls compiled transformers in Spark's driver."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from py4j.java_collections import ListConverter, MapConverter  # type: ignore[import-untyped]
from pyspark.sql.classic.dataframe import DataFrame

from window_pipeline.engines.query_errors import HIDDEN_MESSAGE
from window_pipeline.engines.scala.compiler import PACKAGE
from window_pipeline.engines.spark_errors import failed_at, on_the_driver, our_error_in
from window_pipeline.errors import PipelineError

_MISUSE = f"{PACKAGE}.Misuse"


def add_jars(session: Any, jars: Sequence[Path]) -> None:
    """Put them on the class path of the session, and of the executors."""
    with on_the_driver():
        for jar in jars:
            session._jsparkSession.addArtifact(str(jar))


@dataclass(frozen=True)
class UserScala:
    session: Any
    entry: str
    """A subclass of the bridge's `Entry`, in a jar that the session has."""
    may_quote: bool
    """Whether an exception's message, which may hold a record's value, can be shown."""

    def frames(
        self,
        frames: Mapping[str, Any],
        options: Mapping[str, str],
        partitions: Sequence[Mapping[str, str]],
    ) -> dict[str, Any]:
        with on_the_driver():
            made = self._call(
                self.session._jsparkSession,
                self._map(options),
                self._map({name: frame._jdf for name, frame in frames.items()}),
                ListConverter().convert(map(self._map, partitions), self._client),
            )
            return {name: DataFrame(made[name], self.session) for name in made}

    def file(self, options: dict[str, str], source: IO[bytes], target: IO[bytes]) -> str | None:
        """Return the error that the transformer returned, as text that may be shown."""
        with on_the_driver():
            returned = self._call(self._map(options), source.name, target.name)
        return self._told(returned) if returned else None

    def _call(self, *arguments: Any) -> Any:
        loader = self.session._jsparkSession.artifactManager().classloader()
        entry, jvm = loader.loadClass(self.entry).newInstance(), self.session._jvm
        # Py4J remembers a method by its class's name, which an earlier jar may have had too.
        value, trace = jvm.org.apache.commons.lang3.reflect.MethodUtils.invokeMethod(
            entry, "call", ListConverter().convert(arguments, self._client).toArray()
        )
        if trace:
            raise our_error_in(trace) or PipelineError(
                f"The Scala failed{failed_at(trace)}: {self._told(trace)}"
            )
        return value

    def _told(self, trace: str) -> str:
        # Of a chain of exceptions, the last says most.
        first_line = trace.rpartition("\nCaused by: ")[2].partition("\n")[0]
        kind, _, message = first_line.partition(": ")
        if kind == _MISUSE:
            return f"{message}."
        kind, message = kind.rpartition(".")[2], re.sub(r" SQLSTATE.*", "", message)
        if self.may_quote or kind.endswith("AnalysisException"):
            return f"{kind}: {message}" if message else kind
        return f"{kind}. {HIDDEN_MESSAGE}"

    @property
    def _client(self) -> Any:
        return self.session._sc._gateway._gateway_client

    def _map(self, entries: Mapping[str, Any]) -> Any:
        return MapConverter().convert(entries, self._client)
