"""The path and the JSON body of a request. A value can change the structure of neither."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NoReturn
from urllib.parse import quote, unquote

from window_pipeline.actions.notify import handlebars
from window_pipeline.config.base import Invalid
from window_pipeline.errors import PipelineError

_PLACEHOLDER = re.compile(r"(?<![${])\{([^{}]*)\}")
_VARIABLE = re.compile(r"\$\{\w+\}")
_URL_PUNCTUATION = "/?&=%:@!$'()*+,;"
_NOTHING = "\0"


def render_path(template: str, variables: Mapping[str, Any]) -> str:
    """Both `{name}` and Handlebars work in a path."""
    marked = "".join(
        quote(part, _URL_PUNCTUATION) if isinstance(part, str) else quote(str(part), "") or _NOTHING
        for part in handlebars.render(_as_handlebars(template), variables)
    )
    # Servers resolve these even when they are percent-encoded, and so reach another resource.
    for segment in marked.partition("?")[0].split("/"):
        if segment and unquote(segment.replace(_NOTHING, "")) in ("", ".", ".."):
            raise PipelineError("A part of the path is empty, '.' or '..', so nothing was sent.")
    return marked.replace(_NOTHING, "")


def shown_path(as_typed: str, variables: Mapping[str, Any]) -> str:
    """The path with `${NAME}` left standing, since its value may be a secret."""
    return re.sub(r"\$%7B(\w+)%7D", r"${\1}", render_path(as_typed, variables))


def check_path(template: str, example: Mapping[str, Any]) -> None:
    if re.match(r"\w+://|//", template):
        raise Invalid("this must be a path, not an address", "Put the host in `baseUrl`")
    template = _VARIABLE.sub("0", template)
    handlebars.check(_as_handlebars(template), example)
    try:
        render_path(template, example)
    except PipelineError:
        raise Invalid("a part of this path is '.' or '..'", "Remove it") from None


def render_json(source: str, variables: Mapping[str, Any]) -> bytes:
    try:
        return _json_text(source, variables).encode(errors="replace")
    except Invalid as error:
        raise PipelineError(f"Nothing was sent, because {error}.") from None


def check_json(source: str, example: Mapping[str, Any]) -> None:
    source = _VARIABLE.sub("0", source)
    handlebars.check(source, example)
    _json_text(source, example)


def _as_handlebars(template: str) -> str:
    return _PLACEHOLDER.sub(r"{{\1}}", template)


def _json_text(source: str, variables: Mapping[str, Any]) -> str:
    """Between quotes a value is part of that string. Elsewhere it is one whole JSON value."""
    written, in_string, after_backslash = [], False, False
    for part in handlebars.render(source, variables):
        if isinstance(part, str):
            written.append(part)
            for character in part:
                in_string ^= character == '"' and not after_backslash
                after_backslash = character == "\\" and not after_backslash
        elif after_backslash:
            raise Invalid("a lone backslash stands before a value in the body", "Remove it")
        else:
            written.append(_json_of(str(part))[1:-1] if in_string else _json_of(part.value))
    text = "".join(written)
    try:
        json.loads(text, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        cause = f"the body is not JSON ({error.msg}, line {error.lineno} of the result)"
        raise Invalid(cause, "Check the template's quotes and commas") from None
    return text


def _refuse_constant(name: str) -> NoReturn:
    raise Invalid(f"the body has {name}, which is not JSON", "Put it in quotes")


def _json_of(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, list):
        return f"[{', '.join(map(_json_of, value))}]"
    if isinstance(value, dict):
        pairs = (f"{_json_of(name)}: {_json_of(item)}" for name, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False)


def body_variables(
    window_id: str, profile_id: str, records: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """What a `webhookBodyTemplate` may use."""
    return {
        "windowId": window_id,
        "profileId": profile_id,
        "records": records,
        "count": len(records),
    }
