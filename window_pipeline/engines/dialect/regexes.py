"""Spark's functions on regular expressions, which DuckDB runs on RE2."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa

from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.java_regex import LINE_BREAKS, Regex, translate
from window_pipeline.engines.dialect.values import (
    BOOLEAN,
    INT,
    STRING,
    Value,
    braced,
    failing,
    filled,
    stopping,
    text,
    typed,
    unsupported,
)
from window_pipeline.engines.query_errors import QueryError

_TEXTS = pa.list_(STRING)
_FOREIGN_LETTER = r"'[^\x00-\x7f\pP\pS\pZ\pC]'"
# Computed patterns are not translated, so they may use only what both libraries read alike.
_SHARED_SYNTAX = sql.literal(
    r"(\(\?:|\(|[^\\\[(*+?{]|\\[dDwWsSnt[:punct:] ]|\[\^?([^\\\[\]&]|\\[dws[:punct:]])+\]"
    r"|([*+?]|\{\d+,?\d*\})\??($|[^\\\[*+?{]|\\[dDwWsSnt[:punct:] ]"
    r"|\[\^?([^\\\[\]&]|\\[dws[:punct:]])+\]))*"
)


def _regex(pattern: Value) -> Regex | None:
    return translate(pattern.constant) if isinstance(pattern.constant, str) else None


def _search(code: str, kind: pa.DataType, value: Value, pattern: Value, *rest: object) -> Value:
    """`code` has the text as {0} and the pattern as {1}. It stops where Java might differ."""
    regex, doubts = _regex(pattern), {}
    if regex is None:
        doubts["a computed pattern with more than plain classes, groups and repeats"] = (
            "NOT regexp_full_match({1}, " + braced(_SHARED_SYNTAX) + ")"
        )
        doubts["a computed pattern on text with line breaks"] = (
            r"regexp_matches({0}, '[\x0b-\r\x85\x{{2028}}\x{{2029}}]|\n$') "
            r"AND regexp_matches({1}, '[.$]|\\[sS]')"
        )
        if kind != BOOLEAN:
            doubts["a computed pattern that matches no text"] = "regexp_matches('', {1})"
    else:
        doubts = _doubts(regex, is_test=kind == BOOLEAN)
    stops = "".join(f"WHEN {test} THEN {stopping(what)} " for what, test in doubts.items())
    written = cast(pattern, STRING) if regex is None else sql.literal(regex.re2)
    if regex and kind == BOOLEAN:
        written = sql.literal(regex.with_final_break)
    code = f"CASE {stops}ELSE {code} END" if stops else code
    return typed(filled(code, cast(value, STRING), written, *rest), kind)


def _doubts(regex: Regex, *, is_test: bool) -> dict[str, str]:
    """Tests for the texts on which the two libraries may differ, by what to call the case."""
    doubts, re2 = {}, braced(sql.literal(regex.re2))
    if regex.is_multiline:
        odd = f"[{LINE_BREAKS}]".replace(r"\n", "") + r"|\n\z|\A\z"
        doubts["(?m) on text that is empty or has such line breaks"] = (
            f"regexp_matches({{0}}, {braced(sql.literal(odd))})"
        )
    elif regex.final_break_groups:
        marked = braced(sql.literal(regex.with_final_break))
        breaks = braced(sql.literal(r"\r\n\z" if is_test else f"[{LINE_BREAKS}]\\z"))
        taken = " OR ".join(
            f"list_max(regexp_extract_all({{0}}, {marked}, {group})) "
            + ("= chr(10)" if is_test else "<> ''")
            for group in regex.final_break_groups
        )
        doubts[r"`$` before a final line break (write \z instead)"] = (
            f"regexp_matches({{0}}, {breaks}) AND ({taken})"
        )
    if regex.has_boundary:
        as_words = f"regexp_replace({{0}}, {_FOREIGN_LETTER}, 'ǁ', 'g')"
        marks = [
            f"replace(regexp_replace({one}, {re2}, chr(1), 'g'), 'ǁ', '_')"
            for one in (as_words, f"replace({as_words}, 'ǁ', '_')")
        ]
        matters = " <> ".join(marks) if regex.is_ascii else "true"
        doubts[r"\b beside a letter such as é, which Java's versions read differently"] = (
            f"regexp_matches({{0}}, {_FOREIGN_LETTER}) AND {matters}"
        )
    return doubts


def _refuse_empty_matches(pattern: Value) -> None:
    """After a match, Java finds an empty one at the same place, and RE2 does not."""
    if (regex := _regex(pattern)) and regex.may_be_empty:
        raise unsupported("every match of a pattern that may match no text", "Write + for *")


def _replace(value: Value, pattern: Value, replacement: Value) -> Value:
    if not isinstance(replacement.constant, str):
        raise unsupported("a replacement that is computed", "Write it as a literal")
    regex, written = _regex(pattern), ""
    if replacement.constant and not (regex and (regex.is_at_start or regex.is_only_anchors)):
        _refuse_empty_matches(pattern)
    code, groups = "regexp_replace({0}, {1}, {2}, 'g')", regex.groups if regex else 9
    for found in re.finditer(r"(?s)\$(\d)|\\(.)|([^$\\])|.", replacement.constant):
        if found[0] == "$" and replacement.constant[found.end() :].startswith("{"):
            raise unsupported("a group's name in a replacement", "Write its number: $1")
        if found.lastindex is None or int(found[1] or 0) > groups:
            wrong = failing(r"A replacement names a group that is not there. Write \\$ for a $.")
            code = f"CASE WHEN regexp_matches({{0}}, {{1}}) THEN {wrong} ELSE {{0}} END"
        elif found[1] and groups > 9:
            raise unsupported("a replacement with over nine groups", "Write (?:...) for some")
        else:
            written += f"\\{found[1]}" if found[1] else found[0][-1].replace("\\", "\\\\")
    return _search(code, STRING, value, pattern, sql.literal(written))


def _extract(value: Value, pattern: Value, group: Value | None = None, *, every: bool) -> Value:
    regex, group = _regex(pattern), group or Value("1", INT, 1)
    code = "regexp_extract({0}, {1}, {2})"
    if every:
        _refuse_empty_matches(pattern)
        code = "list_transform(regexp_extract_all({0}, {1}, {2}), lambda hit: coalesce(hit, ''))"
    if group.type != pa.null() and not (isinstance(group.constant, int) and group.constant < 10):
        raise unsupported("this group's number", "Write one up to 9, as a literal")
    if regex and isinstance(group.constant, int) and not 0 <= group.constant <= regex.groups:
        wrong = failing("A pattern has no group of that number. Write 0 for the whole match.")
        code = f"CASE regexp_matches({{0}}, {{1}}) WHEN true THEN {wrong} WHEN false THEN "
        code += "[] END" if every else "'' END"
    code = code.replace("{2}", str(cast(group, INT)))
    return _search(code, _TEXTS if every else STRING, value, pattern)


def _count(value: Value, pattern: Value) -> Value:
    _refuse_empty_matches(pattern)
    return _search("len(regexp_extract_all({0}, {1}))", INT, value, pattern)


def _position(value: Value, pattern: Value) -> Value:
    before = "regexp_extract({0}, '\\A((?s:.*?))(?:' || {1} || ')', 1)"
    code = f"CASE regexp_matches({{0}}, {{1}}) WHEN true THEN length({before}) + 1 WHEN false "
    # Java counts a character beyond the basic plane twice.
    wide = f"length(regexp_replace({before}, '[\\x00-\\x{{{{ffff}}}}]', '', 'g'))"
    return _search(code.replace("+ 1", f"+ 1 + {wide}") + "THEN 0 END", INT, value, pattern)


def split(value: Value, pattern: Value, limit: Value | None = None) -> Value:
    if limit and not isinstance(limit.constant, int):
        raise unsupported("a limit that is computed", "Write it as a literal")
    most = int(limit.constant or 0) if limit else 0
    if pattern.constant == "" and most <= 0:
        return typed(f"string_split({cast(value, STRING)}, '')", _TEXTS)
    _refuse_empty_matches(pattern)
    # Marked by one pass, so that ^ and \b see the whole text. The marks are not characters.
    code = "string_split(regexp_replace({0}, {1}, chr(65535), 'g'), chr(65535))"
    if most > 0:
        marked = "regexp_replace({0}, {1}, chr(65535) || '\\0' || chr(65534), 'g')"
        pieces = f"regexp_split_to_array({marked}, '[\\x{{{{fffe}}}}\\x{{{{ffff}}}}]')"
        rest = f"array_to_string({pieces}[{2 * most - 1}:], '')"
        code = (
            f"CASE WHEN len({code}) > {most} THEN {code}[:{most - 1}] || [{rest}] ELSE {code} END"
        )
    odd = "contains({0}, chr(65535)) OR contains({0}, chr(65534))"
    code = f"CASE WHEN {odd} THEN {stopping('text that holds U+FFFF')} ELSE {code} END"
    return _search(code, _TEXTS, value, pattern)


def _to_map(value: Value, between: Value | None = None, within: Value | None = None) -> Value:
    if within and within.constant is None:
        raise QueryError("str_to_map needs its separators written as literals.")
    pair = split(Value("pair", STRING), within or text(":"), Value("2", INT, 2))
    pairs = f"list_transform({split(value, between or text(','))}, lambda pair: {pair})"
    code = f"map_from_entries(list_transform({pairs}, lambda pair: (pair[1], pair[2])))"
    return Value(code, pa.map_(STRING, STRING))


def checked_like(value: Value, pattern: Value, escape: Value) -> Value:
    """DuckDB lets any character be escaped, and Spark fails."""
    mark = escape.constant
    if not isinstance(mark, str) or mark not in str(pattern.constant or mark):
        return pattern
    sound = sql.literal("({0}[%_{0}]|[^{0}])*".format(re.escape(mark)))
    is_wrong = f"NOT regexp_full_match({pattern}, {sound}) AND {value} IS NOT NULL"
    wrong = failing("In LIKE, only %, _ and the escape character itself can be escaped.")
    return Value(f"CASE WHEN {is_wrong} THEN {wrong} ELSE {pattern} END", STRING)


REGEX_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(
        ("rlike", "regexp", "regexp_like"),
        lambda value, pattern: _search("regexp_matches({0}, {1})", BOOLEAN, value, pattern),
    ),
    "regexp_substr": lambda value, pattern: _search(
        "nullif(regexp_extract({0}, {1}, 0), '')", STRING, value, pattern
    ),
    "regexp_replace": _replace,
    "regexp_extract": partial(_extract, every=False),
    "regexp_extract_all": partial(_extract, every=True),
    "regexp_count": _count,
    "regexp_instr": _position,
    "split": split,
    "str_to_map": _to_map,
}
