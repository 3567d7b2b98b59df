"""Compiles Scala with the compiler that Spark ships. It needs Java, and no session."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote, unquote

from window_pipeline.disk import make_folder, sha256_of, sync
from window_pipeline.engines.query_errors import QueryError
from window_pipeline.errors import PipelineError

PACKAGE = "windowpipeline"
USERS_FILE = r"user-([^\s():]+)\.scala:(\d+)"
"""How the compiler and stack traces name a line of users' code. See `place`."""

_OURS = ("Traits.scala", "Bridge.scala")
# The compiler's run is too short to gain from more.
_JAVA_OPTIONS = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xss8m")
_TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Program:
    sources: Mapping[str, str]
    """Each text, by the name that messages give it."""
    libraries: Sequence[Path] = ()


class CompileError(QueryError):
    def __init__(self, origin: str, line: int, message: str) -> None:
        super().__init__(f"Line {line} of {origin} does not compile: {message}", "Correct it.")
        self.origin = origin
        self.message = message


def place(found: re.Match[str]) -> tuple[str, int]:
    """The origin and the line in a match of USERS_FILE."""
    return unquote(found[1]), int(found[2])


def compiled(program: Program, cache: Path) -> Path:
    """The program's jar, which is made unless `cache` has it."""
    from pyspark.find_spark_home import _find_spark_home

    jars = Path(_find_spark_home(), "jars")
    files = {name: Path(__file__).with_name(name).read_text() for name in _OURS}
    files |= {f"user-{quote(name, safe='')}.scala": text for name, text in program.sources.items()}
    against = [*sorted(os.listdir(jars)), *map(sha256_of, program.libraries)]  # noqa: PTH208
    jar = cache / f"{sha256(repr((files, against)).encode()).hexdigest()[:32]}.jar"
    if not jar.exists():
        make_folder(cache)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text, "utf-8")
            _scalac([jars / "*", *program.libraries], ["-d", jar.name, *files], folder)
            sync(Path(folder, jar.name))
            Path(folder, jar.name).replace(jar)
    return jar


def _scalac(classpath: Sequence[Path], arguments: Sequence[str], folder: str) -> None:
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which("java", path=home and f"{home}/bin")):
        raise PipelineError("Scala needs Java 17 or later. Install it, or correct JAVA_HOME.")
    command = [java, *_JAVA_OPTIONS, "-cp", os.pathsep.join(map(str, classpath))]
    command += ["scala.tools.nsc.Main", "-usejavacp", "-nowarn", "-encoding", "UTF-8", *arguments]
    try:
        ended = subprocess.run(
            command, cwd=folder, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise PipelineError("Scala's compiler did not end. Check the machine's load.") from None
    if ended.returncode:
        raise _first_error((ended.stdout + ended.stderr).decode(errors="replace"))


def _first_error(output: str) -> PipelineError:
    # A message ends with the line at fault, and a caret below that.
    if found := re.search(rf"(?s){USERS_FILE}: error: (.*?)\n[^\n]*\n[ \t]*\^", output):
        return CompileError(*place(found), " ".join(found[3].split()).rstrip("."))
    return PipelineError(f"Scala's compiler failed. It needs Spark 4. {output.strip()[:500]}")
