"""A Java regular expression as one for RE2. What is not known to mean the same is refused."""

from __future__ import annotations

import re
import string
from dataclasses import dataclass, field

from window_pipeline.engines.dialect.values import unsupported
from window_pipeline.engines.query_errors import QueryError

LINE_BREAKS = r"\n\r\x85\x{2028}\x{2029}"

_ESCAPE = r"\\(?:[pP]\{\w+\}|[pP]\w|x[\da-fA-F]{2}|x\{[\da-fA-F]+\}|u[\da-fA-F]{4}|.)"
_TOKEN = re.compile(
    rf"(?P<repeat>(?:[*+?]|\{{\d+(?:,\d*)?\}})[?+]?)|(?P<flags>\(\?[a-zA-Z-]*[:)])"
    rf"|(?P<group>\((?:\?<[a-zA-Z][a-zA-Z\d]*>|(?!\?)))"
    r"|(?P<both>\[(?P<among>[\w-]+)&&\[(?P<but>\^?)(?P<other>[\w-]+)\]\])|(?P<set>\[\^?+\]?+(?:\\.|[^\]\\])*\])"
    rf"|\(\?<?.|{_ESCAPE}|.",
    re.DOTALL,
)
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_ANCHORS = ("^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B")
_ASCII_SETS = "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space"
_CATEGORIES = "L Lu Ll Lt Lm Lo M Mn Mc N Nd P Pd Ps Pe Po S Sm Sc So Z Zs Cc Cf"
_SETS = {
    **{f"\\{letter}": f"\\{letter}" for letter in "dDwW"},
    r"\s": "[:space:]",
    r"\S": "[:^space:]",
    r"\h": r" \t\xa0\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}",
    r"\v": LINE_BREAKS + r"\x0b\f",
    **{f"\\p{{{name}}}": f"[:{name.lower()}:]" for name in _ASCII_SETS.split()},
    **{f"\\P{{{name}}}": f"[:^{name.lower()}:]" for name in _ASCII_SETS.split()},
    **{f"\\{p}{{{name}}}": f"\\{p}{{{name}}}" for name in _CATEGORIES.split() for p in "pP"},
    **{f"\\{p}{name}": f"\\{p}{name}" for name in "LMNPSZ" for p in "pP"},
}


@dataclass(frozen=True)
class Regex:
    re2: str
    """Its `$` matches only at the very end."""
    with_final_break: str
    """Its `$` also takes a final line break, before which Java's matches, as a group."""
    final_break_groups: tuple[int, ...]
    groups: int
    may_be_empty: bool
    is_at_start: bool
    is_only_anchors: bool
    is_multiline: bool
    has_boundary: bool
    is_ascii: bool
    """No part of it names or leaves out particular letters beyond ASCII."""


@dataclass
class _Group:
    flags: frozenset[str]
    branches: list[list[bool]] = field(default_factory=lambda: [[]])
    """For each piece of each alternative, whether it may match no text."""

    @property
    def may_be_empty(self) -> bool:
        return any(all(branch) for branch in self.branches)


def translate(pattern: str) -> Regex:
    unquoted = re.sub(
        r"(?s)\\Q(.*?)(?:\\E|\Z)|\\.",
        lambda found: found[0] if found[1] is None else "".join(map(_escaped, found[1])),
        pattern,
    )
    tokens = list(_TOKEN.finditer(unquoted))
    stack, pieces, previous = [_Group(frozenset())], [], "|"
    for token in tokens:
        if previous in ("$", r"\Z") and token[0] not in ")|" and "m" not in stack[-1].flags:
            raise unsupported("`$` in the middle of a regular expression", r"Write \\$ for a $")
        pieces.append(_piece(token, stack, previous))
        previous = previous if token[0] == ")" and previous == "$" else token.lastgroup or token[0]
    if len(stack) > 1:
        raise _wrong("leaves a bracket open")
    opened = [p for t, p in zip(tokens, pieces, strict=True) if t.lastgroup == "group" or p == "$"]
    written = [token[0] for token in tokens if token.lastgroup != "flags" or ":" in token[0]]
    is_multiline = any(piece.startswith("(?m") for piece in pieces)
    return Regex(
        re2="".join(pieces),
        with_final_break="".join(
            f"(\\r\\n|[{LINE_BREAKS}])?$" if piece == "$" else piece for piece in pieces
        ),
        final_break_groups=tuple(n for n, piece in enumerate(opened, 1) if piece == "$"),
        groups=opened.count("("),
        may_be_empty=stack[0].may_be_empty,
        is_at_start=written[:1] == ["^"] and len(stack[0].branches) == 1 and not is_multiline,
        is_only_anchors=set(written) <= {"^", "$"},
        is_multiline=is_multiline,
        has_boundary=r"\b" in written or r"\B" in written,
        is_ascii=pattern.isascii() and not re.search(r"\\[pPWux]|\[\^", pattern),
    )


def _piece(token: re.Match[str], stack: list[_Group], previous: str) -> str:
    text, group = token[0], stack[-1]
    branch = group.branches[-1]
    if token.lastgroup == "repeat":
        return _repeat(text, branch, previous)
    if token.lastgroup == "flags":
        if not re.fullmatch(r"[ism]*(-[ism]+)?", text[2:-1]):
            raise unsupported(f"`{text}` in a regular expression", "Use only i, s and m")
        on, _, off = text[2:-1].partition("-")
        flags = group.flags.union(on).difference(off)
        if text.endswith(":"):
            stack.append(_Group(flags))
            return "(?:"
        group.flags = flags
        return ""
    if token.lastgroup == "group":
        stack.append(_Group(group.flags))
        return "("
    if text == ")":
        if len(stack) == 1:
            raise _wrong("closes a bracket that is not open")
        inner = stack.pop()
        stack[-1].branches[-1].append(inner.may_be_empty)
        return text
    if text == "|":
        group.branches.append([])
        return text
    branch.append(text in _ANCHORS)
    if text in ("^", "$") and "m" in group.flags:
        return f"(?m:{text})"
    return text.replace(r"\Z", "$") if text in _ANCHORS else _atom(token, group.flags)


def _repeat(text: str, branch: list[bool], previous: str) -> str:
    if not branch and text[0] != "{":
        raise _wrong(f"has a {text[0]} with nothing before it")
    counts = [int(n) for n in re.findall(r"\d+", text)]
    is_odd = not branch or previous in ("repeat", "flags") or max(counts, default=0) > 1000
    if is_odd or text[1:].endswith("+") or (branch[-1] and text != "?"):
        remedy = "Do without possessive repeats, and repeats of what may be empty"
        raise unsupported(f"this `{text}` in a regular expression", remedy)
    branch[-1] |= text[0] in "*?" or counts[:1] == [0]
    return text


def _atom(token: re.Match[str], flags: frozenset[str]) -> str:
    text = token[0]
    if text == ".":
        return "(?s:.)" if "s" in flags else f"[^{LINE_BREAKS}]"
    if text in ("{", "[", "\\"):
        raise _wrong(f"has a stray {text}")
    if token.lastgroup == "both" and "i" not in flags:
        among, other = (_listed(token[name]) for name in ("among", "other"))
        if kept := among - other if token["but"] else among & other:
            return f"[{''.join(map(_escaped, sorted(kept)))}]"
    if token.lastgroup not in ("set", "both"):
        return f"[{_members(text, None, flags)}]"
    negation = "^" if text[1] == "^" else ""
    body = text[1 + len(negation) : -1]
    if re.search(r"\[|&&", re.sub(r"(?s)\\.", "x", body)):
        remedy = r"List the characters in one class, and write a bracket in it as \["
        raise unsupported("nested or intersected character classes", remedy)
    members = (_members(found[1], found[2], flags) for found in _MEMBER.finditer(body))
    return f"[{negation}{''.join(members)}]"


def _listed(members: str) -> set[str]:
    """The characters of a class that has only letters, digits and ranges."""
    ranges = (range(ord(one[1]), ord(one[2] or one[1]) + 1) for one in _MEMBER.finditer(members))
    return {chr(code) for codes in ranges for code in codes}


def _members(first: str, last: str | None, flags: frozenset[str]) -> str:
    """A character, a range or a named set, for use within brackets."""
    if first in _SETS:
        if "i" in flags and re.search("Lower|Upper|L[ult]", first):
            raise unsupported(f"`{first}` with (?i)", r"Write \p{L}")
        return _SETS[first] + (r"\-" + _members(last, None, flags) if last else "")
    low, high = _character(first), _character(last or first)
    if low > high:
        raise _wrong("has a range that runs backwards")
    # Java ignores the case of ASCII letters only.
    others = [c.swapcase() for c in string.ascii_letters if "i" in flags and low <= c <= high]
    return _escaped(low) + (f"-{_escaped(high)}" if last else "") + "".join(others)


def _character(text: str) -> str:
    if len(text) == 1:
        return text
    if text[0] == "\\" and text[1] in "xu" and text[2:]:
        code = int(text[2:].strip("{}"), 16)
        if code < 0xD800 or 0xDFFF < code <= 0x10FFFF:
            return chr(code)
    elif text[0] == "\\" and (text[1] in _CONTROLS or not re.match("[a-zA-Z0-9]", text[1])):
        return _CONTROLS.get(text[1], text[1])
    remedy = "Do without look-around and back references"
    raise unsupported(f"`{text}` in a regular expression", remedy)


def _escaped(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


def _wrong(fault: str) -> QueryError:
    return QueryError(f"A regular expression {fault}", "Correct it.")
