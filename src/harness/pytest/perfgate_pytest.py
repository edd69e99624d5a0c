"""A pytest plugin that runs each use of the `benchmark` fixture through perfgate's driver."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
import traceback
from contextlib import suppress
from itertools import repeat
from typing import Any, Callable

import pytest

# PyDLL keeps the interpreter's lock, so no other thread gets a turn between two calls.
driver = ctypes.PyDLL(os.environ["PERFGATE_DRIVER"])
Routine = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint64)
start, stop = driver.perfgate_region_start, driver.perfgate_region_stop
start.restype = stop.restype = None
benchmark_ids: set[str] = set()

# It starts eight programs to label results that it will not have. They are slow to simulate, and
# what they read differs in every checkout, so no count could be kept.
with suppress(ImportError):
    from pytest_benchmark import utils

    utils.get_commit_info = lambda *_args, **_options: {"id": "unversioned", "dirty": False}
    utils.get_machine_id = lambda: "perfgate"


def drive(name: str, batch: Callable[[int], None]) -> None:
    def routine(_context: object, iterations: int) -> int:
        try:
            # A coverage plugin would be measured too. Old garbage would be charged to the routine.
            sys.settrace(None)
            gc.freeze()
            gc.collect()
            batch(iterations)
            return 0
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            return 1

    sys.stdout.flush()
    driver.perfgate_drive(name.encode(errors="replace"), Routine(routine), None)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    # A project's `addopts` often skip benchmarks, or spread tests over processes.
    vars(config.option).update(benchmark_skip=False, dist="no", tx=[], numprocesses=0, maxfail=0)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [
        item
        for item in items
        if "benchmark" in getattr(item, "fixturenames", ())
        and driver.perfgate_wants(item.nodeid.encode(errors="replace"))
    ]
    benchmark_ids.update(item.nodeid for item in items)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: Any) -> None:
    def pedantic(
        _fixture: object,
        target: Callable[..., object],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        *_rounds: object,
        **_options: object,
    ) -> None:
        def measure(iterations: int, args: Any, kwargs: Any) -> None:
            rounds = repeat(None, iterations)
            start()
            for _ in rounds:
                target(*args, **kwargs)
            stop()

        def batch(iterations: int) -> None:
            if not (setup or teardown):
                return measure(iterations, args, kwargs or {})
            for _ in range(iterations):
                positional, named = (setup and setup()) or (args, kwargs or {})
                measure(1, positional, named)
                if teardown:
                    teardown(*positional, **named)

        drive(item.nodeid, batch)
        pytest.skip("perfgate has run it")

    def call(fixture: object, function_to_benchmark: Any, /, *args: Any, **kwargs: Any) -> None:
        pedantic(fixture, function_to_benchmark, args, kwargs)

    fixture = type(item.funcargs["benchmark"])
    fixture.__call__, fixture.pedantic = call, pedantic


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    # A benchmark that fails on its way to the fixture must be reported, not go missing.
    if report.failed and report.when != "teardown" and report.nodeid in benchmark_ids:

        def fail(_iterations: int) -> None:
            raise RuntimeError(report.longreprtext)

        drive(report.nodeid, fail)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if session.exitstatus in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        session.exitstatus = pytest.ExitCode.OK
