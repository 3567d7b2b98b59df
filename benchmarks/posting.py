"""Events posted to `serve`: beside a handler that only stores them, and after many others."""

from __future__ import annotations

import http.client
import json
import os
import random
import secrets
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import workloads
from measuring import COMMAND, Goal
from projects import new_project, require, scratch

from window_pipeline_tests.runtime.register.support import event

CLIENTS, EVENTS, REQUESTS = 8, 100, 1_000
EARLIER_POSTS, COMPARED_POSTS = 30_000, 256
TOKEN = secrets.token_hex()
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
    """8 clients post 100 events a request."""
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


def many_posts(_runs: int) -> Iterator[Goal]:
    """One client, so that each post is a commit. Each has ten new events and one repeat."""
    choices = random.Random(1)

    def timed(connection: http.client.HTTPConnection, number: int) -> float:
        numbers = [*range(10 * number, 10 * number + 10), choices.randrange(10 * number + 10)]
        body = json.dumps([event(n, amount=f"{1 + n * 37 % 9_973}.25") for n in numbers]).encode()
        began = time.perf_counter()
        counts = _post(connection, body)
        seconds = time.perf_counter() - began
        require("The reply", counts, {"accepted": 10, "duplicates": 1})
        return seconds

    with (
        scratch() as new_root,
        scratch() as old_root,
        _serving([*COMMAND, "serve"], new_project(new_root)) as connect_new,
        _serving([*COMMAND, "serve"], new_project(old_root)) as connect_old,
        closing(connect_new()) as new,
        closing(connect_old()) as old,
    ):
        for number in range(EARLIER_POSTS):
            timed(old, number)
        # The very first loads libraries. Means, so that they include the upkeep that some posts do.
        timed(new, 0)
        turns = [(timed(new, 1 + n), timed(old, EARLIER_POSTS + n)) for n in range(COMPARED_POSTS)]
        files = sum(path.is_file() for path in (old_root / ".state").rglob("*"))
    first, last = map(statistics.mean, zip(*turns, strict=True))
    print(f"\nMilliseconds a post, mean of {COMPARED_POSTS}")
    print(f"{'the first':30}{first * 1000:8.1f}\n{f'after {EARLIER_POSTS:,}':30}{last * 1000:8.1f}")
    yield Goal(f"a post after {EARLIER_POSTS:,}: times the first", last / first, 1.3)
    yield Goal(f"files in the state after {EARLIER_POSTS:,} posts", files, 499)


def _flood(command: list[str], root: Path, bodies: list[bytes]) -> tuple[float, Counter[str]]:
    def client(own: list[bytes]) -> Counter[str]:
        counts: Counter[str] = Counter()
        with closing(connect()) as connection:
            for body in own:
                counts.update(_post(connection, body))
        return counts

    with _serving(command, root) as connect:
        began = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            counts = sum(pool.map(client, (bodies[n::CLIENTS] for n in range(CLIENTS))), Counter())
        return time.perf_counter() - began, counts


def _post(connection: http.client.HTTPConnection, body: bytes) -> dict[str, int]:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    connection.request("POST", ROUTE, body, headers)
    return json.loads(connection.getresponse().read())["counts"]


@contextmanager
def _serving(command: list[str], root: Path) -> Iterator[Callable[[], http.client.HTTPConnection]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"WINDOW_PIPELINE_API_TOKEN": TOKEN}
    options = {"cwd": root, "env": environment, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", str(port)], **options) as server:
        try:
            _await_answer(server, port)
            yield partial(http.client.HTTPConnection, "127.0.0.1", port)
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
