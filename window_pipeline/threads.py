"""Keeps a second core busy. Arrow, hashing and the disk all let go of the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
ResultT = TypeVar("ResultT")

MOST_THREADS = 4
"""Each holds a batch of its own, so this bounds memory."""


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, MOST_THREADS)


def ahead(items: Iterable[T], *, by: int = 1, is_worth_it: bool = True) -> Generator[T, None, None]:
    """Make the items on another thread, while the caller works on those before."""
    if not is_worth_it:
        yield from items
        return
    boxed = ([item] for item in items)
    try:
        with ThreadPoolExecutor(1) as pool:
            coming = deque(pool.submit(next, boxed, None) for _ in range(by))
            while box := coming.popleft().result():
                coming.append(pool.submit(next, boxed, None))
                yield box.pop()
    finally:
        boxed.close()


def map_ahead(work: Callable[[T], ResultT], items: Iterable[T]) -> Iterator[ResultT]:
    """In order, on all cores, and without taking many more items than are being worked on."""
    threads = usable_cores()
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[ResultT]] = deque()
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)


@contextmanager
def meanwhile(
    work: Callable[[], ResultT], *, is_worth_it: bool = True
) -> Iterator[Callable[[], ResultT]]:
    """Do `work` on another thread during the block. What is yielded waits for its result."""
    if not is_worth_it:
        yield work
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work).result


def map_at_once(
    work: Callable[[T], ResultT], items: Iterable[T], threads: int | None = None
) -> list[ResultT]:
    items = list(items)
    threads = min(threads or usable_cores(), len(items))
    if threads < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
