"""Runs users' Python. It is the project's own code, and is trusted as that."""

from __future__ import annotations

import ast
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from window_pipeline.actions.data.user_code import unindented
from window_pipeline.config.data.transformers import PythonCode
from window_pipeline.config.project import Project
from window_pipeline.engines.query_errors import HIDDEN_MESSAGE
from window_pipeline.errors import DEBUG_VARIABLE, PipelineError

_INLINE = "the transformer's code"
_DEFAULT_FUNCTION = "transform"


def may_quote(project: Project) -> bool:
    """Whether the message of an exception in users' code can be shown."""
    is_wary = any(field.sensitive for spec in project.specs.values() for field in spec.fields)
    return not is_wary or bool(os.environ.get(DEBUG_VARIABLE))


@dataclass(frozen=True)
class UserPython:
    """It can be pickled, so that an executor can run it."""

    text: str | None
    origin: str
    function: str | None
    project_root: str
    may_quote: bool
    """Whether an exception's message, which may hold a record's value, can be shown."""

    @staticmethod
    def of(code: PythonCode, project: Project, files: Mapping[str, str]) -> UserPython:
        text = files[code.file] if code.file else code.code and unindented(code.code)
        origin, root = code.file or _INLINE, str(project.root)
        return UserPython(text, origin, code.function, root, may_quote(project))

    def one(self, frame: Any, name: str, options: dict[str, str]) -> Any:
        return self._frames(frame, options, "setOutputDf", inputDf=frame, dataObjectId=name)

    def many(self, frames: dict[str, Any], options: dict[str, str]) -> dict[str, Any]:
        results = self._frames(frames, options, "setOutputDfs", inputDfs=frames)
        if not isinstance(results, Mapping):
            raise PipelineError("The Python transformer must give a dict of frames, by their ids.")
        return dict(results)

    def file(self, options: dict[str, str], source: IO[bytes], target: IO[bytes]) -> str | None:
        """Return the error that the function returned, as text that may be shown."""
        with self._guarded():
            answer = self._callable(self._executed({}))(options, source, target)
        return self._told(answer) if isinstance(answer, Exception) else None

    def _frames(self, given: Any, options: dict[str, str], setter: str, **names: Any) -> Any:
        results: list[Any] = []
        first = next(iter(given.values())) if isinstance(given, dict) else given
        with self._guarded(), _functions_for(first):
            if hasattr(type(first), "sparkSession"):
                session = first.sparkSession
                # A session has what SQLContext had. Over Spark Connect there is no `sc`.
                names |= {"session": session, "sqlContext": session, "sc": vars(session).get("_sc")}
                self._send_modules_along()
            namespace = self._executed({**names, "options": options, setter: results.append})
            if not (results or self.function or _DEFAULT_FUNCTION in namespace):
                raise PipelineError(
                    f"The Python gave no result. Call {setter}(...), or define transform()."
                )
            return results[-1] if results else self._callable(namespace)(given, options)

    def _send_modules_along(self) -> None:
        """Executors cannot import the project's modules, so a UDF takes their code with it."""
        from pyspark import cloudpickle

        self._find_project()
        wanted = [module] if (module := (self.function or "").rpartition(":")[0]) else []
        for node in ast.walk(ast.parse(self.text or "")):
            if isinstance(node, ast.Import):
                wanted += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                wanted.append(node.module)
        for name in wanted:
            path = Path(self.project_root, name.partition(".")[0])
            if path.with_suffix(".py").is_file() or any(path.glob("*.py")):
                import_module(name)
        for loaded in list(sys.modules.values()):
            if self._is_users(getattr(loaded, "__dict__", {}).get("__file__") or ""):
                cloudpickle.register_pickle_by_value(loaded)  # type: ignore[no-untyped-call]

    def _is_users(self, file: str) -> bool:
        return file.startswith(f"{self.project_root}/") and "-packages" not in file

    def _find_project(self) -> None:
        if self.project_root not in sys.path:
            sys.path.append(self.project_root)

    def _executed(self, names: dict[str, Any]) -> dict[str, Any]:
        self._find_project()
        namespace = {"__name__": "transformer", **names}
        exec(compile(self.text or "", self.origin, "exec"), namespace)
        return namespace

    def _callable(self, namespace: Mapping[str, Any]) -> Any:
        name = self.function or _DEFAULT_FUNCTION
        if ":" in name:
            return resolve_name(name)
        if name not in namespace:
            raise PipelineError(f"There is no function {name} in {self.origin}. Define it.")
        return namespace[name]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except PipelineError:
            raise
        except (Exception, SystemExit) as error:
            theirs = [
                f" at line {frame.lineno} of {frame.filename.removeprefix(self.project_root + '/')}"
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename == self.origin or self._is_users(frame.filename)
            ]
            where = theirs[-1] if theirs else ""
            raise PipelineError(f"The Python failed{where}: {self._told(error)}") from None

    def _told(self, error: BaseException) -> str:
        if self.may_quote or isinstance(error, ImportError | NameError | AttributeError):
            return f"{type(error).__name__}: {error}"
        return f"{type(error).__name__}. {HIDDEN_MESSAGE}"


@contextmanager
def _functions_for(frame: Any) -> Iterator[None]:
    """`pyspark.sql.functions` works over Spark Connect only while this variable is set."""
    name = "SPARK_CONNECT_MODE_ENABLED"
    is_needed = type(frame).__module__.startswith("pyspark.sql.connect") and name not in os.environ
    if is_needed:
        os.environ[name] = "1"
    try:
        yield
    finally:
        if is_needed:
            os.environ.pop(name, None)
