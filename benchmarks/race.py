"""Two workers race through a backlog of windows, while one of them is killed again and again.

Each is `window-pipeline tick` with a project folder, a temporary folder and a host name of its own.
They share only PostgreSQL and MinIO, which this starts. The killed one comes back as a new host on
an empty disk. The verdict comes from the bank's bucket, which keeps every version of every file.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import psutil
import yaml

from window_pipeline_tests.harness import HEADER, SAMPLE
from window_pipeline_tests.servers import minio, postgres
from window_pipeline_tests.shared_state import Places

FIRST_DAY = date(2026, 3, 2)
PAYMENTS = 20
"""Good ones in each window, beside one duplicate and one reject."""
PAUSE_SECONDS = 2.0
PATIENCE_SECONDS = 300
"""For the next window to close."""


class Host:
    def __init__(self, name: str, project: Path, places: Places) -> None:
        self.name, self.disk = name, project.parent / name
        self.process: subprocess.Popen[bytes] | None = None
        self._ran_at = -PAUSE_SECONDS
        self._log = project.parent / f"{name}.log"
        shutil.copytree(project, self.disk / "project")
        (self.disk / "tmp").mkdir()
        own = {"WINDOW_PIPELINE_HOST": name, "TMPDIR": str(self.disk / "tmp")}
        self._environment = os.environ | places.secrets | own | {"HOME": str(self.disk)}
        self._given = set(self.disk.rglob("*"))

    def ask(self, *arguments: str) -> str:
        done = self._start(arguments, subprocess.PIPE)
        answer = done.communicate()[0].decode()
        if done.returncode:
            sys.exit(f"{arguments} failed:\n{answer[-2000:]}\n{self.output()}")
        return answer

    def keep_ticking(self, now: str) -> None:
        if self.process and self.process.poll() is None:
            self._ran_at = time.monotonic()
        elif time.monotonic() - self._ran_at > PAUSE_SECONDS:
            with self._log.open("ab") as log:
                self.process = self._start(("tick", "--now", now), log)

    def kill(self) -> None:
        if self.process and self.process.poll() is None:
            for member in [self.process, *psutil.Process(self.process.pid).children(True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            self.process.wait()

    def kept(self) -> list[str]:
        return sorted(str(path) for path in set(self.disk.rglob("*")) - self._given)

    def output(self) -> str:
        return self._log.read_text()[-2000:]

    def _start(self, arguments: tuple[str, ...], output: object) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "window_pipeline", *arguments],
                cwd=self.disk / "project",
                env=self._environment,
                stdout=output,
                stderr=log,
            )


class Race:
    def __init__(self, folder: Path, places: Places, profiles: int, days: int) -> None:
        self._places, self._s3, self._project = places, places.minio.client, folder / "project"
        self._inbox, self._bank = places.minio.new_bucket(), places.minio.new_bucket()
        versioned = {"Status": "Enabled"}
        self._s3.put_bucket_versioning(Bucket=self._bank, VersioningConfiguration=versioned)
        self._now = f"{FIRST_DAY + timedelta(days - 1)}T18:00:00Z"
        self._owed: dict[str, dict[str, int]] = {}
        self._write_project([f"client{number}" for number in range(profiles)], days)
        self.figures: Counter[str] = Counter()

    def run(self, seed: int, kills: int, *, skips_waits: bool = False) -> list[str]:
        """Return the faults. `skips_waits` ends a dead host's leases at once, not after 30 s."""
        chance, steady = random.Random(seed), self._host("steady")
        steady.ask("move-state")
        steady.ask("tick", "--now", f"{FIRST_DAY}T00:00:00Z")
        victim, closed, since = self._host("victim-0"), 0, time.monotonic()
        started = since
        with self._places.connect() as db:
            try:
                while closed < len(self._owed):
                    time.sleep(0.05)
                    victim.keep_ticking(self._now)
                    # A head start, so that even a short race has work left for the victim.
                    if self.figures["kills"] or not kills:
                        steady.keep_ticking(self._now)
                    if (
                        self.figures["kills"] < kills
                        and db.execute(_AT_WORK, [victim.name]).fetchone()
                    ):
                        time.sleep(chance.uniform(0, 3 if self.figures["kills"] else 0.3))
                        victim = self._replace(victim, db, skips_waits)
                    self._resolve_doubts(steady, db)
                    if failed := db.execute(_FAILED).fetchall():
                        return [f"a step failed: {error}" for (error,) in failed]
                    if (count := db.execute(_CLOSED).fetchone()[0]) > closed:
                        closed, since = count, time.monotonic()
                        print(f"{closed} closed after {since - started:.0f} s", file=sys.stderr)
                    elif time.monotonic() - since > PATIENCE_SECONDS:
                        return [f"stuck at {closed} windows: {steady.output()}"]
                self.figures["seconds"] = round(time.monotonic() - started)
                for host in (victim, steady):
                    if host.process:
                        host.process.wait(PATIENCE_SECONDS)
            finally:
                victim.kill()
                steady.kill()
            self.figures["chains taken over"] = db.execute(_TAKEN_OVER).fetchone()[0]
        windows = json.loads(steady.ask("status", "--all", "--json"))["windows"]
        kept = [f"{path} was left on a disk" for host in (steady, victim) for path in host.kept()]
        return self._faults(windows) + kept

    def _host(self, name: str) -> Host:
        return Host(name, self._project, self._places)

    def _replace(self, victim: Host, db, skips_waits: bool) -> Host:
        victim.kill()
        self.figures["kills"] += 1
        self.figures["kills inside an action"] += bool(
            db.execute(_ACTING, [victim.name]).fetchone()
        )
        if skips_waits:
            db.execute(f"UPDATE leases SET expires_at = 0 WHERE {_OWNED}", [victim.name])
            db.execute(f"UPDATE firings SET watch_at = 1 WHERE {_OWNED}", [victim.name])
        shutil.rmtree(victim.disk)
        return self._host(f"victim-{self.figures['kills']}")

    def _resolve_doubts(self, host: Host, db) -> None:
        """As an operator would: ask the bank, and say what it answered."""
        for delivery, window_id, name in db.execute(_IN_DOUBT).fetchall():
            key = f"{window_id.partition('_')[0]}/{name}"
            has_it = self._s3.list_objects_v2(Bucket=self._bank, Prefix=key)["KeyCount"]
            answer = "--delivered" if has_it else "--resend"
            host.ask("resolve", delivery, answer, "--reason", "asked the bank")
            self.figures["deliveries in doubt, and resolved"] += 1

    def _faults(self, windows: list[dict]) -> list[str]:
        arrivals: Counter[str] = Counter()
        paid: dict[str, list[tuple[str, int]]] = {}
        for page in self._s3.get_paginator("list_object_versions").paginate(Bucket=self._bank):
            for version in page.get("Versions", ()):
                key = version["Key"]
                file = self._s3.get_object(
                    Bucket=self._bank, Key=key, VersionId=version["VersionId"]
                )
                lines = file["Body"].read().decode("ascii").splitlines()
                arrivals[key] += 1
                paid[key] = [(e[39:54].strip(), int(e[29:39])) for e in lines if e[0] == "6"]
        self.figures["windows"], self.figures["files"] = len(windows), arrivals.total()
        self.figures["payments"] = sum(map(len, paid.values()))
        faults = [f"{key} arrived {count} times" for key, count in arrivals.items() if count > 1]
        counts = {"received": PAYMENTS + 2, "accepted": PAYMENTS, "rejected": 1, "duplicates": 1}
        by_id = {window["id"]: window for window in windows}
        for window_id, owed in self._owed.items():
            window = by_id.pop(window_id)
            if (window["state"], window["counts"], window["problems"]) != ("CLOSED", counts, []):
                faults.append(f"{window_id} does not balance: {window}")
            keys = [f"{window['profileId']}/{sent['name']}" for sent in window["deliveries"]]
            if sorted(entry for key in keys for entry in paid.pop(key, [])) != sorted(owed.items()):
                faults.append(f"the bank does not have exactly the payments of {window_id}")
        return faults + [f"nobody asked for {name}" for name in (*paid, *by_id)]

    def _write_project(self, names: list[str], days: int) -> None:
        profiles, specs, integrations = [], [], []
        for number, name in enumerate(names):
            # A bank takes only 36 files a day from one origin.
            spec = yaml.safe_load((SAMPLE / "specs" / "payments.yaml").read_text())
            spec["outbound"]["nacha"]["immediateOrigin"] = f"1{number:09}"
            specs.append(spec | {"id": name})
            profile = yaml.safe_load((SAMPLE / "profiles" / "payroll.yaml").read_text())
            crons = {"startCronExpression": "0 8 * * *", "endCronExpression": "0 17 * * *"}
            profile["window"] |= {"timezone": "UTC", "calendar": [], "catchUp": "ALL"}
            profile["window"] |= {"frequency": crons, "startDate": FIRST_DAY}
            profile |= {"id": name, "actions": profile["actions"][1:]}
            for action in profile["actions"]:
                action["config"]["integrationId"] += f"-{name}"
                action["config"]["specId"] = name
            profiles.append(profile)
            inbox = {"inboundPrefix": name, "filePattern": "{windowId}.csv", "minAgeSeconds": 0}
            integrations += [
                {"id": f"inbox-{name}", "type": "S3", **inbox, **self._places.at(self._inbox)},
                {"id": f"bank-{name}", "type": "S3", "outboundPrefix": name}
                | self._places.at(self._bank),
            ]
            for day in range(days):
                self._drop(name, f"{name}_{FIRST_DAY + timedelta(day):%Y%m%d}T080000Z")
        for file, content in (
            ("profiles/all.yaml", profiles),
            ("specs/all.yaml", specs),
            ("integrations/all.yaml", integrations),
            ("settings.yaml", self._places.settings),
        ):
            (self._project / file).parent.mkdir(parents=True, exist_ok=True)
            (self._project / file).write_text(yaml.safe_dump(content))

    def _drop(self, profile_id: str, window_id: str) -> None:
        first = len(self._owed) * PAYMENTS
        self._owed[window_id] = owed = {f"P{n}": 100 + n for n in range(first, first + PAYMENTS)}
        rows = [(key, f"{cents // 100}.{cents % 100:02}") for key, cents in owed.items()]
        rows += [rows[0], (f"X{first}", "n/a")]
        text = "".join(f"{key},Payee,011000015,12345,{amount},2026-03-03\n" for key, amount in rows)
        key = f"{profile_id}/{window_id}.csv"
        self._s3.put_object(Bucket=self._inbox, Key=key, Body=(HEADER + text).encode())


_OWNED = "strpos(owner, '@' || %s || '.') > 0"
_AT_WORK = f"SELECT 1 FROM firings WHERE status = 'RUNNING' AND {_OWNED}"
_ACTING = (
    "SELECT 1 FROM results JOIN firings ON firings.id = firing_id "
    f"WHERE results.status = 'RUNNING' AND {_OWNED}"
)
_CLOSED = "SELECT count(*) FROM windows WHERE state = 'CLOSED'"
_TAKEN_OVER = "SELECT count(*) FROM firings WHERE launches > 1"
_FAILED = (
    "SELECT cause->>'failure' FROM firings WHERE status = 'FAILED' "
    "AND window_id NOT IN (SELECT window_id FROM deliveries WHERE state = 'IN_DOUBT')"
)
_IN_DOUBT = (
    "SELECT deliveries.id, window_id, name FROM deliveries JOIN windows ON windows.id = window_id "
    "WHERE deliveries.state = 'IN_DOUBT' AND windows.state = 'ERROR'"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profiles", type=int, default=10)
    parser.add_argument("--days", type=int, default=20)
    parser.add_argument("--kills", type=int, default=30, help="At most.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres.postgres_server() as database,
        minio.minio_server(Path(scratch)) as store,
    ):
        race = Race(Path(scratch), Places.on(database, store), options.profiles, options.days)
        faults = race.run(options.seed, options.kills)
    for name, figure in race.figures.items():
        print(f"{name:36}{figure:8,}")
    if faults:
        sys.exit("\n".join(faults))
    print("Every window balances, every file arrived once, and no worker kept a file.")


if __name__ == "__main__":
    main()
