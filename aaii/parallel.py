"""Run independent pieces of work on local cores or on a Dask cluster.

Work is always cut into the same pieces and BLAS runs on one thread, so results do not depend on the number of jobs,
and BLAS threads never fight worker threads.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from aaii.errors import InputError, require
from aaii.progress import bar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Worker threads start from the default, so work that they split again runs in place.
_jobs: ContextVar[int] = ContextVar("jobs", default=1)


@contextmanager
def cores(jobs: int | None) -> Iterator[None]:
    """Let the enclosed work use ``jobs`` threads, or all cores for ``None`` or -1."""
    if jobs is None or jobs == -1:
        jobs = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if jobs < 1:
        raise InputError(f"--jobs is {jobs}. Give 1 or more, or leave it out to use all cores.")
    # Freeing one large block teaches glibc to keep freed memory, and not to map each clip's arrays afresh.
    np.empty(30_000_000, np.uint8)
    token = _jobs.set(jobs)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        _jobs.reset(token)


def job_count() -> int:
    """The number of threads that the current work may use."""
    return _jobs.get()


def each(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None, scheduler: str | None = None
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, with a bounded number of results waiting in memory."""
    with bar(label, len(items)) as advance:
        if scheduler is not None:
            results = _on_cluster(function, items, scheduler)
        elif job_count() == 1 or len(items) < 2:
            results = map(function, items)
        else:
            results = _on_threads(function, items)
        for result in results:
            advance(1)
            yield result


def stack(
    function: Callable[[Any], np.ndarray], items: Sequence[Any] | np.ndarray, size: int, label: str | None = None
) -> np.ndarray:
    """Apply ``function`` to blocks of ``size`` items, and gather its rows in one array without a second copy."""
    starts = range(0, len(items), size)
    rows = np.empty((0, 0), np.float32)
    for start, block in zip(starts, each(lambda at: function(items[at : at + size]), starts, label), strict=True):
        if start == 0:
            rows = np.empty((len(items), *block.shape[1:]), block.dtype)
        rows[start : start + size] = block
    return rows


def _in_order(
    executor: Executor, function: Callable[[Item], Result], items: Sequence[Item], ahead: int
) -> Iterator[Result]:
    waiting: deque[Future[Result]] = deque()
    for item in items:
        waiting.append(executor.submit(function, item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    executor = ThreadPoolExecutor(job_count())
    try:
        yield from _in_order(executor, function, items, 4 * job_count())
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _on_one_core(function: Callable[[Item], Result], item: Item) -> Result:
    threadpool_limits(1, user_api="blas")  # left in force: a worker's threads share the setting
    return function(item)


def _on_cluster(function: Callable[[Item], Result], items: Sequence[Item], scheduler: str) -> Iterator[Result]:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from error
    with client:
        yield from _in_order(client.get_executor(pure=False), partial(_on_one_core, function), items, 2_000)
