"""Users' Scala as text: which files a class needs, and the program that an action compiles."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from window_pipeline.config.base import Finding, KeyPath
from window_pipeline.config.data import transformers as kinds
from window_pipeline.config.environment import expanded
from window_pipeline.config.project import Project
from window_pipeline.decoding import to_source
from window_pipeline.engines.scala.compiler import PACKAGE, CompileError, Program, compiled

SOURCES = "src/main/scala"
LIBRARIES = "lib"

_COMMENT = re.compile(r'(?s)("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/')
_DEFINITION = re.compile(r"\b(?:class|object|trait)\s+(\w+)")

Scalas = Mapping[KeyPath, kinds.ScalaCode]
"""An action's Scala transformers, each by its place in the action's `config`."""


def scalas_of(action: object) -> Scalas:
    found: dict[KeyPath, object] = {}
    for index, step in enumerate(getattr(action, "steps", ())):
        if isinstance(step, kinds.Wrapper):
            found["transformers", index, "transformer"] = step.transformer
        else:
            found["transformers", index] = step
    if isinstance(of_files := getattr(action, "transformer", None), kinds.FileTransformer):
        found["transformer",] = of_files.scala
    return {path: one for path, one in found.items() if isinstance(one, kinds.ScalaCode)}


def files_needed(scala: kinds.ScalaCode, project: Project) -> dict[str, str]:
    """Its own `file`, and the sources that it uses."""
    paths = [*sorted((project.root / SOURCES).rglob("*.scala"))]
    paths += [project.root / scala.file] if scala.file else []
    texts = {path: to_source(path.read_bytes()) for path in paths if path.is_file()}
    own = {scala.file: texts.pop(project.root / scala.file, "")} if scala.file else {}
    sources = {path.relative_to(project.root).as_posix(): text for path, text in texts.items()}
    return own | _used_by(_text_of(scala, own), sources)


def check_scala(scala: kinds.ScalaCode, project: Project) -> Iterator[Finding]:
    """What shows without the compiler, which takes seconds."""
    if scala.class_name and not (_libraries(project) or files_needed(scala, project)):
        cause = f"no file in {SOURCES} defines {scala.class_name}"
        yield Finding((), cause, f"Put its source there, or its jar in {LIBRARIES}/")


def compile_errors(action: object, project: Project, files: Mapping[str, str]) -> Iterator[Finding]:
    # As a run will have them, so that it finds this jar.
    scalas = {path: expanded(one, keep_unset=True) for path, one in scalas_of(action).items()}
    if not scalas:
        return
    with tempfile.TemporaryDirectory() as scratch:
        # `validate` leaves no state in a project that has none.
        cache = _cache(project) if project.state_folder.is_dir() else Path(scratch)
        try:
            compiled(_program(scalas, project, files), cache)
        except CompileError as error:
            yield _finding(error, scalas, files)


def jars_of(action: object, project: Project, files: Mapping[str, str]) -> tuple[Path, ...]:
    """Empty if it has no Scala."""
    if not (scalas := scalas_of(action)):
        return ()
    program = _program(scalas, project, files)
    return *program.libraries, compiled(program, _cache(project))


def entry_of(action: object, scala: kinds.ScalaCode) -> str:
    """The class in the action's jar that calls this transformer."""
    return f"{PACKAGE}.user.Transformer{_number_of(scala, scalas_of(action))}"


def _number_of(scala: kinds.ScalaCode, scalas: Scalas) -> int:
    """Transformers that differ only in their options share one class."""
    sources = [(one.shape, one.code, one.file, one.class_name) for one in (*scalas.values(), scala)]
    return sources.index(sources[-1])


def _program(scalas: Scalas, project: Project, files: Mapping[str, str]) -> Program:
    sources: dict[str, str] = {}
    for number, (path, scala) in enumerate(scalas.items()):
        if number != _number_of(scala, scalas):
            continue
        text = _text_of(scala, files)
        sources |= _sources_for(scala, files)
        made = f"fromClass(new _root_.{text})" if scala.class_name else f"fromCode(Code{number}())"
        base = f"_root_.{PACKAGE}.{scala.shape}Entry"
        # All before the user's text is on its first line, so that the lines keep their numbers.
        entry = f"class Transformer{number} extends {base} {{ def transformer = {made} }}"
        if not scala.class_name:
            # In an object, a closure holds nothing that cannot be sent to an executor.
            entry += f"; object Code{number} {{ def apply(): {base}.Code = {{ {text}\n}} }}"
        sources[_origin(path, scala)] = f"package {PACKAGE}.user; {entry}\n"
    return Program(sources, _libraries(project))


def _finding(error: CompileError, scalas: Scalas, files: Mapping[str, str]) -> Finding:
    path, scala = next(
        (path, scala)
        for path, scala in scalas.items()
        if error.origin in (_origin(path, scala), *_sources_for(scala, files))
    )
    if scala.class_name and error.origin == _origin(path, scala):
        remedy = f"It must be a class that extends {scala.traits}, and takes no parameters"
        if "fromClass" in error.message or "type mismatch" in error.message:
            return Finding(path, f"{scala.class_name} is not that kind of transformer", remedy)
        return Finding(path, f"{scala.class_name} cannot be made: {error.message}", remedy)
    return Finding(path, error.cause[0].lower() + error.cause[1:], "Correct it")


def _origin(path: KeyPath, scala: kinds.ScalaCode) -> str:
    """What messages call its text."""
    owner = f"transformer {int(path[1]) + 1}" if path[1:] else "the transformer"
    return scala.file or f"{owner}'s {'code' if scala.code else 'className'}"


def _text_of(scala: kinds.ScalaCode, files: Mapping[str, str]) -> str:
    return files[scala.file] if scala.file else scala.code or scala.class_name or ""


def _sources_for(scala: kinds.ScalaCode, files: Mapping[str, str]) -> dict[str, str]:
    sources = {name: text for name, text in files.items() if name.startswith(f"{SOURCES}/")}
    sources.pop(scala.file or "", None)
    return _used_by(_text_of(scala, files), sources)


def _used_by(text: str, sources: Mapping[str, str]) -> dict[str, str]:
    """The sources that define a name in `text`, and so on.

    The others are left alone, since a project may also have classes for parts of SDLB that are not
    here.
    """
    unused = {name: _COMMENT.sub(r"\1", source) for name, source in sources.items()}
    waiting = [_COMMENT.sub(r"\1", text)]
    while waiting:
        words = set(re.findall(r"\w+", waiting.pop()))
        used = [name for name, code in unused.items() if words & set(_DEFINITION.findall(code))]
        waiting += map(unused.pop, used)
    return {name: source for name, source in sources.items() if name not in unused}


def _libraries(project: Project) -> list[Path]:
    return sorted((project.root / LIBRARIES).glob("*.jar"))


def _cache(project: Project) -> Path:
    return project.state_folder / "scala"
