"""How a web service's answer goes on over several pages. The keys are those of REST_API."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import model_validator

from window_pipeline.config.base import Invalid, Model


class Paging(Model):
    pagination_strategy: Literal["CURSOR", "PAGE_NUMBER", "OFFSET", "LINK_HEADER"] | None = None
    page_parameter: str | None = None
    records_path: str | None = None
    cursor_path: str | None = None
    next_link_path: str | None = None
    check_totals: bool = True

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if self.next_link_path and self.pagination_strategy:
            cause = f"{self.pagination_strategy} does not use this"
            raise Invalid(cause, "Remove it, or `paginationStrategy`", "nextLinkPath")
        return self
