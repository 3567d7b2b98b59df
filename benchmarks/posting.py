"""Events posted by 8 clients, 100 a request: to `serve`, and to a handler that only stores them."""

from __future__ import annotations

import http.client
import json
import os
import secrets
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import workloads
from measuring import COMMAND, Goal
from projects import new_project, require, scratch

CLIENTS, EVENTS, REQUESTS = 8, 100, 1_000
ROUTE = "/profiles/payroll/events"
BARE = """
import json, sqlite3, sys, threading
import fastapi, uvicorn
from fastapi.concurrency import run_in_threadpool

db = sqlite3.connect("events.sqlite", check_same_thread=False)
db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (body)")
app, turn = fastapi.FastAPI(), threading.Lock()

def store(body):
    rows = [(json.dumps(event),) for event in json.loads(body)]
    with turn, db:
        db.executemany("INSERT INTO events VALUES (?)", rows)
    return {"counts": {"received": len(rows)}}

@app.post("/profiles/payroll/events")
async def post(request: fastapi.Request):
    return await run_in_threadpool(store, await request.body())

uvicorn.run(app, port=int(sys.argv[2]), log_level="warning")
"""


def posting(runs: int) -> Iterator[Goal]:
    workload = workloads.payments(EVENTS * REQUESTS, 1)
    events = [dict(zip(workloads.FIELDS, row.split(","), strict=True)) for row in workload.lines()]
    bodies = [json.dumps(events[n : n + EVENTS]).encode() for n in range(0, len(events), EVENTS)]
    expected = {name: workload.totals[name] for name in ("accepted", "rejected", "duplicates")}
    bare, ours = [], []
    for _ in range(runs):
        with scratch() as root:
            seconds, _ = _flood([sys.executable, "-c", BARE], root, bodies)
            with closing(sqlite3.connect(root / "events.sqlite")) as db:
                (stored,) = db.execute("SELECT count(*) FROM events").fetchone()
            require("The bare handler", {"events": stored}, {"events": len(events)})
            bare.append(len(events) / seconds)
        with scratch() as root:
            seconds, counts = _flood([*COMMAND, "serve"], new_project(root), bodies)
            require("The replies", counts, expected)
            status = json.loads(subprocess.check_output([*COMMAND, "status", "--json"], cwd=root))
            require("The ledger", status["windows"][-1]["counts"], expected)
            ours.append(len(events) / seconds)
    theirs, own = statistics.median(bare), statistics.median(ours)
    print(f"\nEvents a second, over {REQUESTS:,} requests, median of {runs}")
    print(f"{'a bare handler':30}{theirs:8,.0f}\n{'window-pipeline serve':30}{own:8,.0f}")
    yield Goal("posted events: share of a bare handler's rate", own / theirs, 1 / 3, True)


def _flood(command: list[str], root: Path, bodies: list[bytes]) -> tuple[float, Counter[str]]:
    token = secrets.token_hex()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def client(own: list[bytes]) -> Counter[str]:
        counts: Counter[str] = Counter()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            for body in own:
                connection.request("POST", ROUTE, body, headers)
                counts.update(json.loads(connection.getresponse().read())["counts"])
        return counts

    environment = os.environ | {"WINDOW_PIPELINE_API_TOKEN": token}
    options = {"cwd": root, "env": environment, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", str(port)], **options) as server:
        try:
            _await_answer(server, port)
            began = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                counts = sum(
                    pool.map(client, (bodies[n::CLIENTS] for n in range(CLIENTS))), Counter()
                )
            return time.perf_counter() - began, counts
        finally:
            server.terminate()


def _await_answer(server: subprocess.Popen[bytes], port: int) -> None:
    while server.poll() is None:
        with suppress(ConnectionError), closing(http.client.HTTPConnection("127.0.0.1", port)) as c:
            c.request("GET", "/healthz")
            c.getresponse()
            return
        time.sleep(0.1)
    sys.exit("The server did not start.")
