"""Users' code as text: its files, its `%{options}`, and what `validate` can tell."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from window_pipeline.actions.data.scala_code import check_scala, files_needed
from window_pipeline.actions.data.settings import view_of
from window_pipeline.config.base import Finding, KeyPath
from window_pipeline.config.data import transformers as kinds
from window_pipeline.config.environment import has_variable
from window_pipeline.config.problems import choose_from
from window_pipeline.config.project import Project
from window_pipeline.decoding import to_source
from window_pipeline.engines.query_errors import QueryError

_OPTION = re.compile(r"%\{([^{}]+)\}")
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|\b[rR](?:'[^']*'|"[^"]*")"""
    r"""|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|%\{[^{}]+\}""",
    re.DOTALL,
)
_PYSPARK = re.compile(
    r"(?m)^[^#\n]*(?:(?:from|import) +pyspark\.sql(?:\.| +import .*)functions"
    r"|\.(?:withColumn\w*|selectExpr|groupBy|orderBy|dropDuplicates|unionByName|toDF)\("
    r"|\binputDfs?(?:\[.*?\])?\.select\(|\bsession\.(?:sql|createDataFrame)\()"
)
"""Each is PySpark's, and not pandas'."""


def views_of(name: str) -> tuple[str, str]:
    return view_of(name), f"{view_of(name)}_sdltemp"


def filled(
    query: str, inputs: Sequence[str], options: Mapping[str, str], computed: Mapping[str, str]
) -> str:
    """The author's `options` are SQL. A `computed` one may come from data, and stays a value."""
    views = {
        f"inputViewName_{spelt}": f"`{views_of(name)[1]}`"
        for name in inputs
        for spelt in (name, view_of(name))
    }
    views |= {"inputViewName": f"`{views_of(inputs[0])[1]}`"} if len(inputs) == 1 else {}
    known = {**views, **options, **computed}

    def value_of(name: str, quote: str) -> str:
        if name not in known:
            remedy = choose_from(name, known)
            raise QueryError(f"The SQL uses %{{{name}}}, which has no value", remedy)
        value = known[name]
        if quote == "`":
            return value.replace("`", "``")
        if quote.startswith(("r", "R")):
            # Nothing can be escaped in a raw string, so a quote would end it.
            if quote[1] in value:
                raise QueryError(f"%{{{name}}} holds a quote", "Take it out of the raw string.")
            return value
        escaped = re.sub(r"""['"\\]""", r"\\\g<0>", value)
        if quote or name not in computed:
            return escaped if quote else value
        return value if re.fullmatch(r"\d+(\.\d+)?|true|false", value) else f"'{escaped}'"

    def token(found: re.Match[str]) -> str:
        if found[0][0] in "-/":
            return found[0]
        quote = found[0][:2] if found[0][0] in "rR" else found[0][0].strip("%")
        return _OPTION.sub(lambda option: value_of(option[1], quote), found[0])

    return _TOKEN.sub(token, query)


def unindented(code: str) -> str:
    return textwrap.dedent(re.sub(r"(?m)^[ \t]*\|", "", code))


def files_of(transformers: Iterable[object], project: Project) -> dict[str, str]:
    files: dict[str, str] = {}
    for one in transformers:
        if isinstance(inner := unwrapped(one), kinds.ScalaCode):
            files |= files_needed(inner, project)
        else:
            files |= {n: to_source((project.root / n).read_bytes()) for n in _files_named(one)}
    return files


def unwrapped(transformer: object) -> object:
    return transformer.transformer if isinstance(transformer, kinds.Wrapper) else transformer


def frames_of(code: kinds.FramePython, files: Mapping[str, str]) -> kinds.FrameKind:
    """SDLB's Python has no `frames`, and is PySpark. That shows in what it calls."""
    text = code.code or files.get(code.file or "", "")
    is_pyspark = code.frames is kinds.FrameKind.PANDAS and _PYSPARK.search(text)
    return kinds.FrameKind.SPARK if is_pyspark else code.frames


def readable_files(transformer: object, project: Project) -> dict[str, str]:
    return {} if any(_missing_files(transformer, project)) else files_of([transformer], project)


def is_row_by_row(transformers: Iterable[object], project: Project) -> bool:
    """Whether each row of the result surely comes from one row of the input, and no other."""
    from window_pipeline.engines.dialect.parsing import looks_across_rows

    for transformer in transformers:
        texts: list[str] = []
        if isinstance(transformer, kinds.Sql) and not any(_missing_files(transformer, project)):
            text = transformer.code or files_of([transformer], project)[transformer.file or ""]
            texts = [_OPTION.sub(lambda found: transformer.options.get(found[1], "x"), text)]  # noqa: B023
        elif isinstance(transformer, kinds.Filter):
            texts = [f"SELECT ({transformer.filter_clause}\n)"]
        elif isinstance(transformer, kinds.AdditionalColumns):
            texts = [f"SELECT ({e}\n)" for e in transformer.additional_derived_columns.values()]
        elif isinstance(
            transformer,
            kinds.ManyTransformer | kinds.Sql | kinds.Python | kinds.Scala | kinds.Deduplicate,
        ):
            return False
        if any(map(looks_across_rows, texts)):
            return False
    return True


def filled_queries(transformers: Iterable[object], project: Project) -> Iterator[tuple[str, str]]:
    """Their SQL, with its options filled in, each after the id that it makes, if it names one."""
    for one in map(unwrapped, transformers):
        if isinstance(one, kinds.AdditionalColumns):
            yield from (("", f"SELECT ({e}\n)") for e in one.additional_derived_columns.values())
        if not isinstance(one, kinds.Sql | kinds.ManySql) or any(_missing_files(one, project)):
            continue
        for path, text in queries_of(one, files_of([one], project)).items():
            unknown = {key: key.removeprefix("inputViewName_") for key in _OPTION.findall(text)}
            made = str(path[1]) if isinstance(one, kinds.ManySql) else ""
            yield made, filled(text, (), {**unknown, **one.options}, {})


def check_transformers(
    transformers: Sequence[kinds.Transformer | kinds.ManyTransformer],
    inputs: Sequence[str],
    outputs: Sequence[str],
    project: Project,
) -> Iterator[Finding]:
    known, is_open = list(inputs), False
    for index, transformer in enumerate(transformers):
        found = list(_check(transformer, known, outputs, project, is_open=is_open))
        yield from (finding.under("transformers", index) for finding in found)
        # Only running code tells which frames it gives.
        is_open |= isinstance(transformer, kinds.ManyPython | kinds.ManyScala)
        if isinstance(transformer, kinds.ManySql):
            known += [*transformer.code, *transformer.files]
    if transformers and isinstance(last := transformers[-1], kinds.ManySql):
        given = [view_of(name) for name in (*last.code, *last.files)]
        for name in (name for name in outputs if view_of(name) not in given):
            cause = f"the last transformer does not give {name!r}"
            yield Finding(("transformers", len(transformers) - 1), cause, "Add a query by that id")


def check_code(code: kinds.PythonCode | kinds.ScalaCode, project: Project) -> Iterator[Finding]:
    if missing := list(_missing_files(code, project)):
        yield from missing
    elif isinstance(code, kinds.ScalaCode):
        yield from check_scala(code, project)
    elif code.code or code.file:
        text = unindented(code.code) if code.code else files_of([code], project)[code.file or ""]
        try:
            compile(text, "", "exec")
        except (SyntaxError, ValueError) as error:
            where = f"line {getattr(error, 'lineno', 1)} of {code.file or 'the code'}"
            cause = f"{where} is not Python: {error.args[0]}"
            yield Finding(("code" if code.code else "file",), cause, "Correct it")


def check_sql(query: str, views: Collection[str] | None, path: KeyPath) -> Iterator[Finding]:
    from window_pipeline.engines.dialect.parsing import parse_query

    try:
        if not has_variable(query):
            parse_query(query, views)
    except QueryError as error:
        yield as_finding(path, error)


def check_expression(expression: str, *path: str | int) -> Iterator[Finding]:
    return check_sql(f"SELECT ({expression}\n)", (), path)


def _check(
    transformer: object,
    known: Sequence[str],
    outputs: Sequence[str],
    project: Project,
    *,
    is_open: bool = False,
) -> Iterator[Finding]:
    match transformer:
        case kinds.PythonCode() | kinds.ScalaCode():
            yield from check_code(transformer, project)
        case kinds.Sql() | kinds.ManySql():
            yield from _check_queries(transformer, list(known), project, is_open=is_open)
        case kinds.Wrapper():
            for name in transformer.sub_feeds_to_apply:
                if name not in known and not is_open:
                    cause = f"there is no frame {name!r}"
                    yield Finding(("subFeedsToApply",), cause, choose_from(name, known))
                inner = _check(transformer.transformer, [name], outputs, project)
                yield from (finding.under("transformer") for finding in inner)
        case kinds.Filter():
            yield from check_expression(transformer.filter_clause, "filterClause")
        case kinds.AdditionalColumns():
            for name, expression in transformer.additional_columns.items():
                yield from check_expression(expression, "additionalColumns", name)
            for name, expression in transformer.additional_derived_columns.items():
                yield from check_expression(expression, "additionalDerivedColumns", name)
        case kinds.DataValidation():
            for index, rule in enumerate(transformer.rules):
                yield from check_expression(rule.condition, "rules", index, "condition")
        case kinds.Deduplicate() if not transformer.primary_key_columns:
            targets = [project.data_objects.get(name) for name in outputs]
            if len(targets) > 1 or (targets[0] and not targets[0].primary_key):
                cause = "it has no key, and cannot take one from the output"
                yield Finding((), cause, "Add `primaryKeyColumns`")


def queries_of(
    transformer: kinds.Sql | kinds.ManySql, files: Mapping[str, str]
) -> dict[KeyPath, str]:
    """By key. In those of a ManySql, the key's second part is the result's name."""
    if isinstance(transformer, kinds.ManySql):
        texts: dict[KeyPath, str] = {
            ("code", name): text for name, text in transformer.code.items()
        }
        return texts | {("files", name): files[file] for name, file in transformer.files.items()}
    if transformer.file:
        return {("file",): files[transformer.file]}
    return {("code",): transformer.code or ""}


def _check_queries(
    transformer: kinds.Sql | kinds.ManySql, known: list[str], project: Project, *, is_open: bool
) -> Iterator[Finding]:
    if missing := list(_missing_files(transformer, project)):
        yield from missing
        return
    texts = queries_of(transformer, files_of([transformer], project))
    for name, expression in transformer.runtime_options.items():
        yield from check_expression(expression, "runtimeOptions", name)
    computed = dict.fromkeys(transformer.runtime_options, "0")
    for path, text in texts.items():
        views = None if is_open else [view for name in known for view in views_of(name)]
        try:
            yield from check_sql(filled(text, known, transformer.options, computed), views, path)
        except QueryError as error:
            if not is_open:
                yield as_finding(path, error)
        known += map(str, path[1:])


def _files_named(transformer: object) -> list[str]:
    if isinstance(transformer, kinds.Wrapper):
        return _files_named(transformer.transformer)
    if isinstance(transformer, kinds.ManySql):
        return list(transformer.files.values())
    return [name] if (name := getattr(transformer, "file", None)) else []


def _missing_files(transformer: object, project: Project) -> Iterator[Finding]:
    for name in _files_named(transformer):
        if not (project.root / name).is_file():
            yield Finding(("file",), f"there is no file {name}", "Give its path from the project")


def as_finding(path: KeyPath, error: QueryError) -> Finding:
    return Finding(path, error.cause[0].lower() + error.cause[1:], error.remedy)
