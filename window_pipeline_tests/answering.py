"""A bank that answers payments, and a profile that reads its answers."""

from window_pipeline_tests.harness import entries

ANSWERS = "answers_20260304T130000Z"
WEDNESDAY, WEDNESDAY_CLOSE = "2026-03-04T08:20-05:00", "2026-03-04T17:00-05:00"


def read_answers(site, format_name="NACHA", **profile_keys):
    lax = {"controlRecord": {"required": False}} if format_name == "NACHA" else {}
    site.write("specs/answers.yaml", {"id": "answers", "format": format_name, **lax})
    site.set_integration("mailbox", inboundDirectory="data/mailbox", filePattern="*.txt")
    site.set_integration("mailbox", archiveDirectory="data/read", minAgeSeconds=0)
    (site.root / "data/mailbox").mkdir(exist_ok=True)
    frequency = {"startCronExpression": "0 0 8 4 * ?", "endCronExpression": "0 0 17 4 * ?"}
    window = {"timezone": "America/New_York", "frequency": frequency}
    take = {"id": "take", "condition": "ON_CLOSING", "type": "FILE_TO_EVENTS", "executionOrder": 1}
    take["config"] = {"specId": "answers", "integrationId": "mailbox"}
    profile = {"id": "answers", "window": window, "actions": [take], **profile_keys}
    site.write("profiles/answers.yaml", profile)


def answer(site, text):
    """Have the text read, in the window ANSWERS. Return what it holds as returns."""
    site.write("data/mailbox/answer.txt", text)
    site.tick(WEDNESDAY)
    site.tick(WEDNESDAY_CLOSE)
    return site.window(ANSWERS)["returns"]


def sent_entries(site):
    return [entry for path in site.files() for entry in entries(path)]


def returned(entry, code="R01", *, number=1, cents=None, trace=None, account=None):
    """An entry of ours as it comes back, with the addenda of a return or a change."""
    is_change, own = code.startswith("C"), f"09100001{number:07}"
    amount = entry[29:39] if cents is None and not is_change else f"{cents or 0:010}"
    held_at = entry[12:29] if account is None else f"{account:<17}"
    addenda = f"7{98 if is_change else 99}{code}{trace or entry[79:]}      {entry[3:11]}"
    corrected = "77665544" if is_change else ""
    return f"621{entry[3:12]}{held_at}{amount}{entry[39:78]}1{own}\n{addenda}{corrected:<44}{own}\n"
