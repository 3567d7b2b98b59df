"""A traced record in sentences, for the command and for the review page."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

WAITS_FOR = {
    "DATE": "its date",
    "SAME_DAY_LIMIT": "a cut-off that is not same-day",
    "DAILY_LIMIT": "room in the daily limit",
}


def story_of(record: dict[str, Any]) -> Iterator[str]:
    from window_pipeline.actions.answers.listing import sentence

    yield f"{record['file']}:{record['line']} in {record['windowId']}: {_fate(record)}"
    yield ", ".join(f"{k}={value}" for k, value in record["record"].items() if value is not None)
    if record["corrections"] is None:
        yield "Corrections: not recorded"
    for one in record["corrections"] or ():
        yield f"Corrected {one['field']}: {one['before']!r} to {one['after']!r}"
    if record["warning"]:
        yield f"Warning: {record['warning']}"
    yield from map(sentence, record["answers"])
    if record["carriedFrom"]:
        yield f"It waited in {record['carriedFrom']}"
    if record["journal"]:
        yield _entry(record["journal"])
    for place in record["destinations"]:
        text = f"To {place['integrationId']}: {place['fate']}"
        if place["file"]:
            line = f":{place['line']}" if place["line"] else ""
            text += f" as {place['file']}{line} ({place['deliveryId']})"
        if place["place"]:
            text += f" in {place['place']}"
        if place["traceNumber"]:
            text += f", trace {place['traceNumber']}"
        yield text + _reason(place)
        yield from (f"  {line}" for line in _at_the_bank(place))


def _at_the_bank(place: dict[str, Any]) -> Iterator[str]:
    for one in place["rejectedIn"]:
        yield f"First sent in {one['file']} ({one['deliveryId']}), which was rejected"
    for one in place["changes"]:
        fields = " and ".join(one["fields"])
        yield f"Corrected {fields} by {one['code']} ({one['id']}), which answered {one['payment']}"
    for one in place["answers"]:
        word = " ".join(filter(None, (one["word"], one["code"])))
        yield f"Its file is {word}, says {one['source'] or one['who']}"
    for one in place["bookings"]:
        day = f" on {one['bookedOn']}" if one["bookedOn"] else ""
        yield f"Booked{day}, says {one['file'] or one['who']}"
    yield from map(_return, place["returns"])
    if place["standing"]:
        yield f"It is {place['standing']}"
    if one := place["reversal"]:
        sent = f" as {one['file']}:{one['line']} ({one['deliveryId']})" if one["file"] else ""
        by = ": ".join(filter(None, (one["who"], one["reason"])))
        yield f"Its reversal {one['id']} is {one['state']}{sent}. Asked for by {by}"
        yield from (f"  {_return(back)}" for back in one["returns"])


def _return(one: dict[str, Any]) -> str:
    what = " ".join(filter(None, (one["kind"], one["code"])))
    again = ", again" if one["state"] == "REPEATED" else ""
    return f"{what} in {one['file']}:{one['line']} of {one['windowId']}{again}"


def _entry(entry: dict[str, Any]) -> str:
    if entry["carriedTo"]:
        return f"It fell due on {entry['dueOn']}, and {entry['carriedTo']} took it on"
    if entry["kind"] == "WAITING":
        return f"It waits for {WAITS_FOR[entry['why']]}, and falls due on {entry['dueOn']}"
    text = (
        f"{entry['who']} cancelled {'its file' if entry['why'] == 'FILE' else 'it'} at "
        f"{entry['at']}"
    )
    return ": ".join(filter(None, (text, entry["reason"])))


def _fate(record: dict[str, Any]) -> str:
    text: str = record["fate"] + _reason(record)
    if first := record["original"]:
        place = f"{first['file']}:{first['line']} in {first['windowId']}"
        text += f" of {place if first['file'] else 'a record that has been pruned'}"
        text += ", with other values" * first["isConflict"]
    return text + ("; released, and received anew" if record["releasedInto"] else "")


def _reason(holder: dict[str, Any]) -> str:
    why = ": ".join(filter(None, (holder["field"], holder["reason"])))
    return f" ({why})" if why else ""
