"""Walks a REST feed to its end. Where that may not be the end, it fails rather than stops."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from window_pipeline.channels.net.http import Response
from window_pipeline.channels.streams import read_json
from window_pipeline.channels.streams.rest_page import ABSENT, Page, is_token
from window_pipeline.channels.streams.rest_settings import Paging, RestApiSettings
from window_pipeline.errors import PipelineError, TransientError

MAX_PAGE_BYTES = 64 * 2**20
MAX_PAGES = 100_000
MAX_EMPTY_PAGES = 1_000

_PARAMETERS = {Paging.PAGE_NUMBER: "page", Paging.OFFSET: "offset"}
_CURSOR_KEYS = ("nextCursor", "next_cursor")
_NO_SUCH_PAGE = (404, 416)
_BAD_PAGE_NUMBER = (400, 422)
_BUSY = (408, 429, 502, 503, 504)
_NOT_READY, _PARTIAL = 202, 206
_ID = re.compile(r"(?i:(?:^|[_-])(?:uu)?id)$|I[dD]$")


def bad_feed(
    settings: RestApiSettings, fault: str, remedy: str, kind: type[PipelineError] = PipelineError
) -> PipelineError:
    return kind(f"The feed of integration {settings.id!r} {fault}, so nothing was taken. {remedy}.")


class Walk:
    """One reading of a feed."""

    def __init__(
        self, settings: RestApiSettings, url: str, fetch: Callable[[str], Response]
    ) -> None:
        self._settings = settings
        self._fetch = fetch
        self._paging = paging = settings.pagination_strategy
        self._first = httpx.URL(url)
        self._is_numbered = paging in _PARAMETERS
        self._parameter = settings.page_parameter or _PARAMETERS.get(
            paging or Paging.CURSOR, "cursor"
        )
        usual = "1" if paging is Paging.PAGE_NUMBER else "0"
        self._start = self._first.params.get(self._parameter, usual)
        # The totals that it states also count what lies before a later start.
        self._has_totals = settings.check_totals and self._start in (usual, "0")
        self._may_have_page_zero = (
            paging is Paging.PAGE_NUMBER and self._parameter not in self._first.params
        )
        self._pages = self._records = self._repeats = 0
        self._seen: set[int] = set()

    def pages(self) -> Iterator[list[Any]]:
        first: list[Any] | None = None
        last: list[Any] = []
        for records in self._pages_from_start():
            first, last = records if first is None else first, records or last
            yield records
        if self._may_have_page_zero:
            self._refuse_page_zero(first or [], last)

    def _refuse_page_zero(self, first: list[Any], last: list[Any]) -> None:
        """A service that counts from 1 fails on page 0, or gives none, its first, last or all."""
        response = self._fetch(str(self._first.copy_set_param(self._parameter, 0)))
        if response.status in _BUSY:
            raise response.error("")
        try:
            _, records = self._read(response)
        except PipelineError:
            return
        if records and records != last and not (first and records[: len(first)] == first):
            name = self._parameter
            remedy = f"Put `{name}=0` in `pollEndpoint`, or `{name}=1` if that is its first page"
            # It may have changed while it was read.
            raise self._bad("has other records on a page 0", remedy, TransientError)

    def _pages_from_start(self) -> Iterator[list[Any]]:
        url = self._numbered() if self._is_numbered else self._first
        seen, empty = {url}, 0
        last: Page | None = None
        previous: list[Any] = []
        while self._pages < MAX_PAGES:
            response = self._fetch(str(url))
            if last and self._is_past_the_end(last, response.status):
                return
            page, records = self._read(response)
            if last and records and records == previous:
                if self._is_numbered and self._is_complete(last):
                    return
                raise self._bad("gives the same page again", "Check `pageParameter`")
            yield records
            self._count_repeats(page, records)
            if records:
                self._pages, self._records, empty = self._pages + 1, self._records + len(records), 0
            elif (empty := empty + 1) > MAX_EMPTY_PAGES:
                raise self._bad("goes on and on with empty pages", "Narrow `pollEndpoint`")
            if self._is_complete(page):
                self._may_have_page_zero = False
            if self._paging is Paging.NONE:
                return
            following = self._after(page, url, has_records=bool(records), is_first=last is None)
            if following in seen and (records or page.has_more()):
                raise self._bad("leads back to an earlier page", "Ask the service's owner")
            if following is None or following in seen:
                self._require_all(page if records or last is None else last, page)
                return
            seen.add(url := following)
            last, previous = page, records
        raise self._bad(f"has over {MAX_PAGES:,} pages", "Narrow `pollEndpoint`")

    def _read(self, response: Response) -> tuple[Page, list[Any]]:
        if not response.is_success:
            raise response.error("Check `pollEndpoint`, `authType` and the credential")
        if response.status == _NOT_READY:
            raise self._bad("is not ready (status 202)", "Try again", TransientError)
        if response.is_cut:
            raise self._bad(f"has a page over {MAX_PAGE_BYTES:,} bytes", "Ask for smaller pages")
        try:
            body = [] if response.status == 204 else read_json(response.body)
        except ValueError as error:
            raise self._bad(str(error), "Check `pollEndpoint`") from None
        page = Page(body, response.headers, is_partial=response.status == _PARTIAL)
        path = self._settings.records_path
        records = page.records(path)
        if records is None and not (self._pages and page.is_blank(path)):
            raise self._bad("has no one list of records", "Say where it is with `recordsPath`")
        if page.reports_error():
            raise self._bad("reports an error in a page's body", "See its log", TransientError)
        return page, records or []

    def _count_repeats(self, page: Page, records: list[Any]) -> None:
        """A list that shifts between two pages gives one record twice, and may skip another.

        Equal records without an id may both be real.
        """
        if self._has_totals and page.stated_records() is not None:
            own = {
                hash(repr(r)) for r in records if isinstance(r, dict) and any(map(_ID.search, r))
            }
            self._repeats += len(own & self._seen)
            self._seen |= own

    def _after(
        self, page: Page, here: httpx.URL, *, has_records: bool, is_first: bool
    ) -> httpx.URL | None:
        """The next page's address, or None if this one is the last."""
        if page.has_more() is False:
            return None
        if self._is_numbered:
            if not has_records and page.has_more():
                raise self._bad("has an empty page before its end", "Try again", TransientError)
            return self._numbered() if has_records else None
        if self._paging is Paging.CURSOR:
            return self._by_cursor(page, here, is_unproven=is_first and has_records)
        path = self._settings.next_link_path
        link = page.at(path) if path else page.link()
        if link and is_token(link):
            return self._on_our_host(here, link)
        is_part = page.is_partial and is_first and page.stated_records() != self._records
        if is_part or page.points_on() or (is_first and has_records and page.has_position()):
            remedy = "Set `paginationStrategy` or `nextLinkPath`. If it has only one, set NONE"
            raise self._bad("has further pages", remedy)
        return None

    def _numbered(self) -> httpx.URL:
        if not self._start.isdecimal():
            raise self._bad(f"starts at a {self._parameter} that is no number", "Correct it")
        step = self._pages if self._paging is Paging.PAGE_NUMBER else self._records
        return self._first.copy_set_param(self._parameter, int(self._start) + step)

    def _by_cursor(self, page: Page, here: httpx.URL, *, is_unproven: bool) -> httpx.URL | None:
        """`is_unproven` says that no page has shown yet that the cursor is sought where it is."""
        path = self._settings.cursor_path
        found = [page.at(one) for one in ([path] if path else _CURSOR_KEYS)]
        if cursor := next(filter(is_token, found), None):
            if re.match("https?://", cursor):
                return self._on_our_host(here, cursor)
            return self._first.copy_set_param(self._parameter, cursor)
        # Taking an unknown name for "no more pages" would lose the rest in silence.
        is_absent = all(value is ABSENT for value in found)
        is_mistaken = is_unproven and (not path or page.has_position())
        is_no_text = any(value and isinstance(value, dict | list) for value in found)
        if page.has_more() or is_no_text or (is_absent and (is_mistaken or page.points_on())):
            raise self._bad("has no cursor where it is sought", "Check `cursorPath`")
        return None

    def _is_past_the_end(self, last: Page, status: int) -> bool:
        """A page that the one before it promised is missing, and no end."""
        if not self._is_numbered:
            return False
        if status in _NO_SUCH_PAGE and not last.points_on():
            self._require_all(last)
            return True
        return status in (*_NO_SUCH_PAGE, *_BAD_PAGE_NUMBER) and self._is_complete(last)

    def _is_complete(self, page: Page) -> bool:
        """Whether its totals prove it. Some services count only the page, so that proves none."""
        records, pages = page.stated_records(), page.stated_pages()
        is_all = (
            self._pages > 1 and records == self._records - self._repeats
        ) or pages == self._pages
        return self._has_totals and is_all

    def _require_all(self, *last_pages: Page) -> None:
        for page in last_pages if self._has_totals else ():
            # An empty feed may call itself one page.
            for noun, stated, read in (
                ("records", page.stated_records(), self._records - self._repeats),
                ("records", self._records + (page.remaining() or 0), self._records),
                ("pages", page.stated_pages(), max(self._pages, 1)),
            ):
                if stated is not None and stated > read:
                    raise self._bad(
                        f"counts {stated:,} {noun} and gave {read:,}",
                        "Check `paginationStrategy`. If that figure means something else, "
                        "set `checkTotals: false`",
                        # It may have grown while it was read.
                        TransientError,
                    )

    def _on_our_host(self, here: httpx.URL, link: str) -> httpx.URL:
        try:
            there = here.join(link)
        except httpx.InvalidURL:
            there = httpx.URL()
        if (there.scheme, there.host, there.port) != (here.scheme, here.host, here.port):
            raise self._bad("links to a next page on another host", "Use that host as `baseUrl`")
        return there

    def _bad(
        self, fault: str, remedy: str, kind: type[PipelineError] = PipelineError
    ) -> PipelineError:
        return bad_feed(self._settings, fault, remedy, kind)
