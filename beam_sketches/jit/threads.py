"""Running jobs on several threads, a bounded distance ahead of whoever takes their results."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def run_ahead(jobs: Iterator[Callable[[], T]], threads: int) -> Iterator[T]:
    """The jobs' results, and their errors, in order.

    Making the next job may mean reading and decompressing, so that has a thread of its own.

    >>> list(run_ahead(iter([lambda: 1, lambda: 2]), threads=2))
    [1, 2]
    """
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as feeder:

        def start_next() -> Future[T] | None:
            job = next(jobs, None)
            return None if job is None else workers.submit(job)

        pending = deque(feeder.submit(start_next) for _ in range(threads + 1))
        while running := pending.popleft().result():
            result = running.result()
            pending.append(feeder.submit(start_next))
            yield result
