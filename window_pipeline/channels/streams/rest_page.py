"""One answer of a REST feed: its records, and what it says of those that may follow."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from window_pipeline.channels.streams import Json

ABSENT = object()

_RECORD_KEYS = ("data", "items", "results", "records", "events")
_DEEPEST = 5
_FAILURES = {
    *((name, "false") for name in ("success", "ok")),
    *(("status", word) for word in ("error", "fail", "failed", "failure", "partial")),
    *((name, "true") for name in ("partial", "timedout", "incompleteresults")),
}


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|\.)(?:{pattern})$")


# These match the end of a value's path, in lower case and with only its letters and dots.
_NEXT = "(?:odata)?next(?:page|records|results)?"
_LINK = _ending(rf"{_NEXT}\.?(?:link|url|uri|href)|links?\.next")
_LINK_OR_CURSOR = _ending(_NEXT)
_GOES_ON = _ending("has(?:more|next)[a-z]*|more(?:results|records|available)?")
_IS_LAST = _ending("islast(?:page)?|endofstream")
# These words may mean something else, so they never end a feed.
_IS_CUT, _IS_DONE = _ending("(?:is)?truncated"), _ending("last|done")
_POINTER = _ending(
    r"(?:odata)?next[a-z.]*(?<!date)(?<!time)(?<!at)|[a-z]*continuation[a-z]*|lastevaluated[a-z.]*"
)
# A last page may have these too.
_POSITION = _ending("(?:after|end)?cursor|after|pagetoken|scrollid|marker|bookmark")
_RECORD_COUNT = _ending(
    "(?:wp)?total|(?:odata)?count|total(?:count|size|items|records|results|elements|entries|rows)"
)
_REMAINING = _ending("remaining(?:count|items|records|results)?|(?:items|records|results)remaining")
_PAGE_COUNT = _ending("(?:wp)?totalpages|pagecount|lastpage")
# Elsewhere, a total or a flag is about something else than the list.
_ABOUT_THE_LIST = re.compile(r"(?:(?:meta|pag|header|links|response|result|data|info)[a-z]*\.)*\w+")


class Page:
    def __init__(self, body: Json, headers: Mapping[str, str], *, is_partial: bool = False) -> None:
        self.body = body
        self.is_partial = is_partial
        self._link_header = headers.get("link", "")
        own = {name[2:]: text for name, text in headers.items() if name.lower().startswith("x-")}
        if counted := re.fullmatch(r"(?!bytes).*/([0-9]+)", headers.get("content-range", "")):
            own["total-records"] = counted[1]
        self._notes = [*_scalars(body), *_scalars({"header": own})]

    def records(self, path: str | None) -> list[Any] | None:
        """None unless there is just one list where records are sought."""
        found = [self.body, *(self.at(one) for one in ([path] if path else _RECORD_KEYS))]
        lists = [one for one in found if isinstance(one, list)]
        if not (lists or path):
            # As in OData, and in HAL.
            embedded = self.at("_embedded")
            found = [self.at("value"), *(embedded.values() if isinstance(embedded, dict) else ())]
            lists = [one for one in found if isinstance(one, list)]
        return lists[0] if len(lists) == 1 else None

    def is_blank(self, path: str | None) -> bool:
        """Whether it has null or nothing for its list, as some services do after the last page."""
        if self.reports_error():
            return False
        return not self.body or None in map(self.at, [path] if path else _RECORD_KEYS)

    def reports_error(self) -> bool:
        """Whether its body says that the request failed, wholly or in part."""
        for key, value in self.body.items() if isinstance(self.body, dict) else ():
            name, word = re.sub("[^a-z]", "", key.lower()), str(value)[:20].lower()
            if name in ("error", "errors", "errormessage", "errormessages") and _is_told(value):
                return True
            if (name, word) in _FAILURES:
                return True
        return False

    def at(self, path: str) -> Json:
        """A key may itself hold a dot, as `@odata.nextLink` does."""
        value, rest = self.body, path.removeprefix("$.")
        while isinstance(value, dict):
            if rest in value:
                return value[rest]
            key, dot, rest = rest.partition(".")
            value = value.get(key) if dot else None
        return ABSENT

    def link(self) -> str | None:
        """The next page's address, from the `Link` header or a usual place in the body."""
        for target, parameters in re.findall(r"<([^>]*)>([^<]*)", self._link_header):
            relation = re.search(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', parameters, re.I)
            if relation and "next" in (relation[1] or relation[2] or "").lower().split():
                return str(target)
        for path, value in self._notes:
            if isinstance(value, str) and value and _is_link(path, value):
                return value
        return None

    def has_more(self) -> bool | None:
        """What its flags say, if it has any."""
        if self._flags(_GOES_ON, True) or self._flags(_IS_LAST, False):
            return True
        if self._flags(_GOES_ON, False) or self._flags(_IS_LAST, True):
            return False
        return self._flags(_IS_CUT, True) or self._flags(_IS_DONE, False) or None

    def points_on(self) -> bool:
        """Whether it promises another page, by a flag, a link or a token."""
        offset = self.at("offset")
        is_opaque = is_token(offset) and not offset.isdecimal()
        return bool(self.has_more() or self.link() or self._has(_POINTER) or is_opaque)

    def has_position(self) -> bool:
        """Whether it has a cursor of a kind that does not tell if more follows."""
        return self._has(_POSITION)

    def stated_records(self) -> int | None:
        return self._largest(_RECORD_COUNT)

    def remaining(self) -> int | None:
        return self._largest(_REMAINING)

    def stated_pages(self) -> int | None:
        return self._largest(_PAGE_COUNT)

    def _flags(self, pattern: re.Pattern[str], wanted: bool) -> bool:
        return any(
            str(value).lower() == str(wanted).lower()
            for path, value in self._notes
            if pattern.search(path) and _ABOUT_THE_LIST.fullmatch(path)
        )

    def _has(self, pattern: re.Pattern[str]) -> bool:
        return any(
            (value is True or is_token(value)) and pattern.search(path)
            for path, value in self._notes
        )

    def _largest(self, pattern: re.Pattern[str]) -> int | None:
        numbers = [
            int(value)
            for path, value in self._notes
            if pattern.search(path) and _ABOUT_THE_LIST.fullmatch(path)
            if isinstance(value, str) and re.fullmatch("[0-9]{1,15}", value)
        ]
        return max(numbers, default=None)


def is_token(value: Json) -> bool:
    """Some services end with a cursor of 0 or -1. Numbers come here as text."""
    return isinstance(value, str) and value not in ("", "0", "-1")


def _is_told(error: Json) -> bool:
    """Some services always send the key, with a value that stands for no error."""
    if isinstance(error, dict):
        return error.get("code") != "0" and any(map(_is_told, error.values()))
    return bool(error) and str(error).lower() not in ("0", "false", "none", "null", "ok")


def _is_link(path: str, text: str) -> bool:
    if _LINK.search(path):
        return bool(re.search("[/?]", text))
    # A cursor in base64 may start with a slash too.
    is_address = re.match(r"https?://|[\w./-]*\?\S*=|/[a-z0-9_-]+(/[a-z0-9_-]+)+/?$", text)
    return bool(is_address and _LINK_OR_CURSOR.search(path))


def _scalars(value: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Json]]:
    """All that stands beside the records, by its path. Lists are left out, but for links."""
    if isinstance(value, dict):
        for key, inner in value.items() if len(path) < _DEEPEST else ():
            yield from _scalars(inner, (*path, re.sub("[^a-z]", "", key.lower())))
    elif not isinstance(value, list):
        yield ".".join(path), value
    elif path[-1:] in (("link",), ("links",)):
        for link in value:
            if isinstance(link, dict) and "next" in (link.get("rel"), link.get("relation")):
                yield "links.next", link.get("href") or link.get("url") or link.get("uri")
