"""All the pages of a web service's answer, as one JSON array of their records."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from window_pipeline.channels.net.http import Response
from window_pipeline.channels.streams.rest_api import RestApi
from window_pipeline.channels.streams.rest_page import Page
from window_pipeline.channels.streams.rest_paging import Walk
from window_pipeline.channels.streams.rest_settings import Paging as Strategy
from window_pipeline.config.data.paging import Paging
from window_pipeline.errors import PipelineError
from window_pipeline.records.formats.rows import Number
from window_pipeline.tables.files.codecs.json import as_json


def write_pages(
    owner: str, paging: Paging, url: str, get: Callable[[str], Response], target: Path
) -> None:
    strategy = paging.pagination_strategy and Strategy(paging.pagination_strategy)
    keys: dict[str, Any] = dict(paging) | {"id": owner, "pagination_strategy": strategy}
    answers: dict[str, Response] = {}

    def fetch(address: str) -> Response:
        answers["last"] = get(address)
        return answers["last"]

    try:
        with target.open("w", encoding="utf-8", errors="backslashreplace") as file:
            before = "[\n"
            for records in Walk(RestApi.model_construct(**keys), url, fetch).pages():
                # The walk gives numbers as text, and the file must keep them as numbers.
                for record in _exact(answers["last"], paging) if records else ():
                    file.write(before + as_json(record))
                    before = ",\n"
            file.write("\n]\n" if before == ",\n" else "[]\n")
    except PipelineError as error:
        text = str(error).replace("feed of integration", "answer of web service")
        error.args = (text.replace("`pollEndpoint`", "`url`").replace("authType", "authMode"),)
        raise


def _exact(answer: Response, paging: Paging) -> list[object]:
    body = json.loads(answer.body, parse_float=Number, parse_int=Number)
    return Page(body, {}).records(paging.records_path) or []
