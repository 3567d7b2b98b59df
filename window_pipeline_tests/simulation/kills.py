"""`window-pipeline dev` on the real clock, between OpenSSH and MinIO, under SIGKILL.

One profile takes from SFTP and delivers to S3, and another the other way round. The bank collects
each file as soon as it sees it. Only processes that descend from this one are ever killed.
"""

import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from window_pipeline.ledger import leases
from window_pipeline.ledger.attention import ITEMS, AttentionKind
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.runtime import worker
from window_pipeline_tests.harness import ROOT, Site, payments
from window_pipeline_tests.servers import minio, sftp
from window_pipeline_tests.servers.programs import free_port

PATIENCE_SECONDS = 900
RECORDS = 20
KILLS_IN_A_ROUND = 10
LAST_VICTIMS = ("run", "tree")
"""A round kills actions' processes as they recover, and then a run's, or all of Dagster."""
STAGES = ("taking", "rendering", "sending", "sending")

_MARK = "WINDOW_PIPELINE_TORTURE"


@dataclass(frozen=True)
class Round:
    victim: str
    during: list[str]
    resumed: float
    """Seconds from the last kill until each profile had delivered another file."""
    drained: float
    """Until every payment that had been handed in was at the bank or IN_DOUBT."""
    lost: int
    doubled: int
    quiet: int
    """Payments in a delivery that is IN_DOUBT with no attention item."""
    in_doubt: int
    load: float


@contextmanager
def rig():
    with (
        tempfile.TemporaryDirectory() as folder,
        sftp.sftp_server() as ssh,
        minio.minio_server(Path(folder)) as s3,
    ):
        made = Rig(Path(folder), ssh, s3)
        try:
            made.start()
            yield made
        finally:
            made.kill_tree()


class Rig:
    def __init__(self, folder, ssh, s3):
        self._site, self._log = Site(folder / "project"), folder / "dev.log"
        self._s3, self._bucket = s3.client, s3.new_bucket()
        self._inbox, self._outbox = ssh.new_folder(), ssh.new_folder()
        self._write_project(ssh, s3)
        self._environment = os.environ | {
            _MARK: secrets.token_hex(),
            "PYTHONPATH": str(ROOT),
            "S3_KEY": f"{minio.ACCESS_KEY}:{s3.secret}",
            "SFTP_PASSWORD": ssh.password,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._pipeline = self._site.pipeline()
        self._dev = None
        self._owed, self._paid, self._doubted = set(), Counter(), {}
        self._written_off, self._stale = set(), set()

    def start(self):
        ports = [f"--port={free_port()}", f"--api-port={free_port()}"]
        with self._log.open("w") as log:
            self._dev = subprocess.Popen(
                [sys.executable, "-m", "window_pipeline", "dev", *ports],
                cwd=self._site.root,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill_tree(self):
        while processes := self._processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.05)
        if self._dev:
            self._dev.wait()

    def round(self, number):
        """Hand in payments, kill what works on them again and again, and see them through."""
        choices, victim = random.Random(number), LAST_VICTIMS[number % len(LAST_VICTIMS)]
        stages = sorted(choices.choices(STAGES, k=KILLS_IN_A_ROUND), key=STAGES.index)
        doubled, in_doubt = self._doubled(), len(self._doubted)
        during = []
        while len(during) < len(stages):
            is_last = len(during) == len(stages) - 1
            struck = self._strike(victim if is_last else "action", stages[len(during)], choices)
            during += filter(None, [struck])
        began, resumed = time.monotonic(), {}
        self._collect()
        # These show that work goes on, even if the kill left nothing half done.
        self._hand_in()
        while (unpaid := self._unpaid()) and time.monotonic() - began < PATIENCE_SECONDS:
            time.sleep(0.1)
            for server in self._collect():
                resumed.setdefault(server, time.monotonic() - began)
        drained = time.monotonic() - began
        self._written_off |= unpaid
        quiet = unpaid & {payment for ids in self._doubted.values() for payment in ids}
        doubled, in_doubt = self._doubled() - doubled, len(self._doubted) - in_doubt
        counts = len(unpaid - quiet), doubled, len(quiet), in_doubt
        slower = max(resumed.get(server, drained) for server in ("sftp", "s3"))
        return Round(victim, during, slower, drained, *counts, os.getloadavg()[0])

    def _strike(self, victim, stage, choices):
        """What was under way at the kill; None if the moment passed with nothing to kill."""
        self._hand_in()
        # What the last victim left behind does not show that a new one is at work.
        self._stale = {one.upload for one in self._unsent()}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while stage not in self._stages():
            if time.monotonic() > deadline or self._dev.poll() is not None:
                raise RuntimeError(f"No work began:\n{self._log.read_text()[-3000:]}")
            time.sleep(0.02)
            if self._collect() and not self._unpaid():
                return None
        time.sleep(choices.uniform(0, 0.15 if stage == "sending" else 0.8))
        during = "+".join(sorted(self._stages())) or "between steps"
        if victim == "tree":
            self.kill_tree()
            self.start()
            return during
        with suppress(psutil.NoSuchProcess):
            actions = [p for p in self._processes() if p.name() == worker.PROCESS_NAME]
            victims = actions if victim == "action" else [action.parent() for action in actions]
            victims = [process for process in self._processes() if process in victims]
            for process in victims:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            return during if victims else None
        return None

    def _processes(self):
        """By a mark in their environment, since a process outlives its killed parent."""
        ours = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self._environment[_MARK]:
                    ours.append(process)
        return ours

    def _stages(self):
        with self._pipeline.ledger.read() as db:
            held = leases.in_force(db)
        if not held:
            return set()
        stages = {"taking" if any(name.startswith("records") for name in held) else "rendering"}
        is_sending = any(one.upload and one.upload not in self._stale for one in self._unsent())
        return stages - {"rendering"} | {"sending"} if is_sending else stages

    def _unsent(self):
        with self._pipeline.ledger.read() as db:
            return DELIVERIES.all(db, delivered_at=None)

    def _hand_in(self):
        first = len(self._owed)
        self._owed.update(f"P{number}" for number in range(first, first + 2 * RECORDS))
        (self._inbox / ".next").write_text(payments(RECORDS, first))
        (self._inbox / ".next").rename(self._inbox / f"{first}.csv")
        body = payments(RECORDS, first + RECORDS).encode()
        self._s3.put_object(Bucket=self._bucket, Key=f"in/{first}.csv", Body=body)

    def _collect(self):
        """Return the servers that had a file."""
        files = []
        for path in self._outbox.glob("*.csv"):
            files.append(("sftp", path.read_text()))
            path.unlink()
        for item in self._s3.list_objects_v2(Bucket=self._bucket, Prefix="out/").get(
            "Contents", ()
        ):
            place = {"Bucket": self._bucket, "Key": item["Key"]}
            files.append(("s3", self._s3.get_object(**place)["Body"].read().decode()))
            self._s3.delete_object(**place)
        self._paid.update(payment for _, text in files for payment in _ids(text))
        return {server for server, _ in files}

    def _unpaid(self):
        with self._pipeline.ledger.read() as db:
            for delivery in DELIVERIES.all(db, state=DeliveryState.IN_DOUBT):
                self._doubted[delivery.id] = _ids(
                    self._pipeline.store.content(delivery.blob).decode()
                )
            told = {one.item.subject for one in ITEMS.all(db, kind=AttentionKind.IN_DOUBT)}
        excused = {
            payment for name, ids in self._doubted.items() if name in told for payment in ids
        }
        return self._owed - self._paid.keys() - excused - self._written_off

    def _doubled(self):
        return self._paid.total() - len(self._paid)

    def _write_project(self, ssh, s3):
        """Nothing is deduplicated, so a file that was taken twice would be paid twice."""
        site = self._site
        site.write("known_hosts", f"[127.0.0.1]:{ssh.port} {ssh.host_key()}\n")
        login = {"host": "127.0.0.1", "port": ssh.port, "username": sftp.USER}
        login |= {"credentialRef": "env:SFTP_PASSWORD", "knownHostsFile": "known_hosts"}
        folders = {"remoteInboundDirectory": str(self._inbox)}
        folders |= {"remoteOutboundDirectory": str(self._outbox)}
        bucket = {"bucketName": self._bucket, "endpoint": f"http://127.0.0.1:{s3.port}"}
        bucket |= {"region": "us-east-1", "credentialRef": "env:S3_KEY"}
        bucket |= {"inboundPrefix": "in", "outboundPrefix": "out"}
        common = {"filePattern": "*.csv", "minAgeSeconds": 0}
        site.write(
            "integrations/folders.yaml",
            [
                {"id": "sftp", "type": "SFTP", **login, **folders, **common},
                {"id": "s3", "type": "S3", **bucket, **common},
            ],
        )
        with site.editing("specs/payments.yaml") as spec:
            spec["outbound"] = {"format": "CSV", "fileNamingPattern": "{windowId}_{sequence}.csv"}
        site.open_all_year(recurring="PT1S")
        site.set_window(deduplication={"strategy": "NONE"})
        with site.editing("profiles/payroll.yaml") as profile:
            pass
        (site.root / "profiles/payroll.yaml").unlink()
        for source, destination in (("sftp", "s3"), ("s3", "sftp")):
            steps = (
                ("FILE_TO_EVENTS", {"integrationId": source}),
                ("EVENTS_TO_FILE", {"integrationId": destination, "batchSize": 5}),
            )
            actions = [
                {"id": f"{condition}-{order}".lower(), "condition": condition, "type": kind}
                | {"executionOrder": order, "config": {"specId": "payments", **config}}
                | {"retry": {"maxAttempts": 20, "backoffMs": 0}}
                for condition in ("RECURRING_WHILE_OPEN", "ON_CLOSING")
                for order, (kind, config) in enumerate(steps, 1)
            ]
            site.write(
                f"profiles/{source}.yaml", profile | {"id": f"from-{source}", "actions": actions}
            )


def _ids(text):
    return [row.partition(",")[0] for row in text.splitlines() if row[1:2].isdigit()]
