"""Projects with many profiles, or with a long history."""

import shutil
from datetime import timedelta

import yaml

from window_pipeline.ledger import schema
from window_pipeline.windows.naming import window_id
from window_pipeline_tests.harness import SAMPLE

_ZONES = ("America/New_York", "America/Chicago", "America/Toronto")


def write_profiles(root, count, groups=1):
    """The sample's profile, each time with its own folders and hours, as `groupG-N`."""
    shutil.copytree(SAMPLE / "specs", root / "specs")
    profile = yaml.safe_load((SAMPLE / "profiles" / "payroll.yaml").read_text())
    for number in range(count):
        name = f"group{number % groups}-{number}"
        profile["id"], profile["window"]["timezone"] = name, _ZONES[number % len(_ZONES)]
        profile["window"]["frequency"] = {
            "startCronExpression": f"0 {number % 60} 8 * * MON-FRI",
            "endCronExpression": f"0 {number // 60 % 60} 17 * * MON-FRI",
            "recurringInterval": "PT6H",
        }
        for action in profile["actions"]:
            end = "inbox" if action["type"] == "FILE_TO_EVENTS" else "bank"
            action["config"]["integrationId"] = f"{name}-{end}"
        inbox = {"id": f"{name}-inbox", "inboundDirectory": f"{name}/inbox", "minAgeSeconds": 0}
        bank = {"id": f"{name}-bank", "outboundDirectory": f"{name}/bank"}
        folders = [{"type": "LOCAL", **keys} for keys in (inbox, bank)]
        for kind, content in (("profiles", profile), ("integrations", folders)):
            (root / kind).mkdir(exist_ok=True)
            (root / kind / f"{name}.yaml").write_text(yaml.safe_dump(content))
        (root / name / "inbox").mkdir(parents=True)


def add_history(pipeline, count, until):
    """Closed windows of the one profile, each with its opening and its closing firing."""
    with pipeline.ledger.write() as db:
        window = db.execute(schema.windows.select()).mappings().first()
        firing = dict(db.execute(schema.firings.select()).mappings().first())
        del firing["id"]
        windows, firings = [], []
        for number in range(count):
            at = until - timedelta(hours=number)
            name = window_id(window["profile_key"], at)
            moments = ("opens_at", "closes_at", "planned_close", "sealed_at", "closed_at")
            windows.append({**window, **dict.fromkeys(moments, at), "id": name, "state": "CLOSED"})
            for condition in ("ON_OPEN", "ON_CLOSING"):
                firings.append(firing | {"window_id": name, "condition": condition})
        db.execute(schema.windows.insert(), windows)
        db.execute(schema.firings.insert(), firings)
