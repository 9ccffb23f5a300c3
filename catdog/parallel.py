"""Work on all cores. NumPy and Pillow release the GIL, so threads are enough."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Shared:
    """Holds a process-wide setting while any thread is inside, and restores it after the last."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting = setting
        self._held = ExitStack()
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._held.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._held.close()


@cache
def _blas(with_scipy: bool) -> Any:
    """The loaded BLAS libraries. The search is slow, so it is redone only once SciPy adds one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def cores() -> int:
    """As many threads as NumPy's BLAS uses, which follows CPU affinity and OMP_NUM_THREADS."""
    return max((lib["num_threads"] for lib in _blas(False).info()), default=os.cpu_count() or 1)


@Shared
def one_blas_thread() -> Any:
    """One thread a task beats all threads on each task: no waiting, and data stays in cache."""
    cores()  # counted before the limit hides the answer
    return _blas("scipy.linalg" in sys.modules).limit(limits=1)


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all cores. It runs only a little ahead, so memory stays bounded."""
    if isinstance(items, list) and len(items) <= 1:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[Result]] = deque()
    with one_blas_thread, ThreadPoolExecutor(cores()) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 4 * cores():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def parallel_run(work: Callable[[Item], object], items: Iterable[Item]) -> None:
    for _ in parallel_map(work, items):
        pass


def spans(length: int, most: int) -> list[slice]:
    """Cut range(length) into the fewest near-equal slices of at most `most` items."""
    count = -(-length // max(most, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
