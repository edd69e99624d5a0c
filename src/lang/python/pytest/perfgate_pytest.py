"""A pytest plugin that runs each benchmark of pytest-benchmark or pytest-codspeed through perfgate's driver.

Samples count as a routine's only below one of its functions whose name starts with `measure`.
"""

from __future__ import annotations

import ctypes
import gc
import inspect
import os
import re
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import suppress
from itertools import repeat
from typing import Any, Callable, Generator, Iterator

import pytest

# PyDLL keeps the interpreter's lock, so no other thread gets a turn between two calls.
driver = ctypes.PyDLL(os.environ["PERFGATE_DRIVER"])
Routine = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint64)
start, stop = driver.perfgate_region_start, driver.perfgate_region_stop
start.restype = stop.restype = None
driver.perfgate_calls.argtypes = [ctypes.c_uint64, ctypes.c_uint64]
driver.perfgate_calls_left.restype = ctypes.c_uint64
driver.perfgate_runs_on()
MEASURED_HERE = 2
FIXTURES = ("benchmark", "codspeed_benchmark")
# A test that has one of these and no such fixture is measured whole.
MARKERS = ("benchmark", "codspeed_benchmark")
# This process has measured it, and goes on to its end.
measured_ids: set[str] = set()
exit_status = [0]
benchmark_ids: set[str] = set()
offered_ids: set[str] = set()
steady_names: dict[str, str] = {}
namesakes: Counter[str] = Counter()
collected: dict[pytest.Item, int] = {}
# In such a run, the profiler is perfgate's own.
is_noting_calls = "PERFGATE_JOURNAL" in os.environ
first_profiler = sys.getprofile()

# A project's options often skip benchmarks, or have a plugin watch, spread, repeat or cut off its tests.
PLAIN_OPTIONS = {
    "benchmark_skip": False,
    "maxfail": 0,
    "cov_source": [],
    "dist": "no",
    "tx": [],
    "numprocesses": 0,
    "looponfail": False,
    "forked": False,
    "memray": False,
    "profile": False,
    "session_timeout": 1e9,
}

# It starts eight programs to label results that it will not have. They are slow to simulate, and
# what they read differs in every checkout, so no count could be kept.
with suppress(ImportError):
    from pytest_benchmark import utils

    utils.get_commit_info = lambda *_args, **_options: {"id": "unversioned", "dirty": False}
    utils.get_machine_id = lambda: "perfgate"


def for_driver(name: str) -> bytes:
    return steady_names.get(name, name).encode(errors="replace")


def stop_watchers() -> None:
    """Coverage, debuggers and profilers would be measured too, whatever started them."""
    for module in (sys, threading):
        module.settrace(None)
        if not is_noting_calls:
            module.setprofile(None)
    monitoring = getattr(sys, "monitoring", None)
    for tool in range(6) if monitoring else ():
        for event in vars(monitoring.events).values() if monitoring.get_tool(tool) not in (None, "perfgate") else ():
            with suppress(ValueError):
                monitoring.register_callback(tool, event, None)


def drive(
    name: str, batch: Callable[[int], None], warm_up_calls: int = 0, measured_calls: int = 0, is_whole_test: bool = False
) -> bool:
    """Whether it was measured in this process."""

    def routine(_context: object, iterations: int) -> int:
        try:
            # Old garbage would be charged to the routine.
            gc.freeze()
            gc.collect()
            batch(iterations)
            # A fork ends without the check that would tell of a lost profiler.
            if is_noting_calls and sys.getprofile() is not first_profiler:
                sys.setprofile(None)
            return 0
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            return 1

    offered_ids.add(name)
    stop_watchers()
    sys.stdout.flush()
    driver.perfgate_calls(warm_up_calls, measured_calls)
    if is_whole_test:
        driver.perfgate_counts_first_call()
    if driver.perfgate_drive(for_driver(name), Routine(routine), None) == MEASURED_HERE:
        measured_ids.add(name)
    return name in measured_ids


def is_deferred(result: Any) -> bool:
    """Whether a routine's result is work that has yet to be run."""
    if inspect.isgenerator(result):
        return inspect.getgeneratorstate(result) == inspect.GEN_CREATED
    if hasattr(type(result), "_asyncio_future_blocking"):
        return not result.done()
    return inspect.iscoroutine(result) or inspect.isasyncgen(result) or type(result) in (map, filter)


def pytest_addoption(parser: pytest.Parser) -> None:
    # The cache is off, since it writes files. These are its ways to order tests.
    for flags in (["--ff", "--failed-first"], ["--nf", "--new-first"], ["--lf", "--last-failed"]):
        parser.addoption(*flags, action="store_true", dest="perfgate_ignored")


def pytest_configure(config: pytest.Config) -> None:
    # The plugin that knows them need not be installed.
    for marker in MARKERS:
        config.addinivalue_line("markers", f"{marker}: measure this test")


# As a wrapper it comes before coverage, which starts here.
@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    vars(early_config.known_args_namespace).update(cov_source=[])
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    vars(config.option).update(PLAIN_OPTIONS)
    yield


@pytest.hookimpl(tryfirst=True, optionalhook=True)
def pytest_timeout_set_timer() -> bool:
    # Simulation would outlast it, and the driver has a timeout for each benchmark.
    return True


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    # A module that skips itself, as with `importorskip`, has no tests to ask.
    report = (yield).get_result()
    if report.skipped:
        path = collector.config.rootpath / report.fspath
        texts = (file.read_bytes() for file in (path, *path.rglob("*.py")) if file.is_file())
        if any(re.search(rb"(def \w+\([^)]*\b|\bmark\.)(codspeed_)?benchmark\b", text) for text in texts):
            benchmark_ids.add(report.nodeid)


def pytest_itemcollected(item: pytest.Item) -> None:
    # An object's `repr` holds its address, which differs in every process.
    name = re.sub(r"(?<= at )0x[0-9a-f]+|\b0x[57][0-9a-f]{11}\b|(?<= id=')\d{8,}", "0x", item.nodeid)
    if name != item.nodeid:
        namesakes[name] += 1
        steady_names[item.nodeid] = name + (f"#{namesakes[name]}" if namesakes[name] > 1 else "")
    collected[item] = len(collected)


def fixtures_of(item: pytest.Item) -> list[str]:
    return [name for name in FIXTURES if name in getattr(item, "fixturenames", ())]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [
        item
        for item in items
        if (fixtures_of(item) or any(map(item.get_closest_marker, MARKERS)))
        and driver.perfgate_wants(for_driver(item.nodeid))
    ]
    benchmark_ids.update(item.nodeid for item in items)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    # Undoes any shuffle, and lets pytest group the tests by their fixtures again.
    session.items.sort(key=lambda item: collected.get(item, len(collected)))
    session.config.pluginmanager.get_plugin("funcmanage").pytest_collection_modifyitems(session.items)


def measure_as_pytest_runs(item: Any) -> None:
    type(item).runtest(item)
    # A unittest case keeps its failures to itself.
    if getattr(item, "_excinfo", None):
        raise item._excinfo.pop().value


def may_skip_itself(item: Any) -> bool:
    """Only running it would tell, and a whole test may be slow."""
    code = getattr(inspect.unwrap(getattr(item, "function", None)), "__code__", None)
    return not code or any(word in name.lower() for name in code.co_names for word in ("skip", "xfail"))


def stand_in_for(item: Any, test: Callable[..., object]) -> Callable[..., None]:
    """What to call in place of a test, once its fixtures are set up."""
    is_tried_first = driver.perfgate_is_listing() and may_skip_itself(item)

    def stand_in(*args: Any, **kwargs: Any) -> None:
        def measure(calls: int) -> None:
            turns = repeat(None, calls)
            start()
            for _ in turns:
                test(*args, **kwargs)
            stop()

        if is_tried_first:
            test(*args, **kwargs)
        if not drive(item.nodeid, measure, is_whole_test=True):
            pytest.skip("perfgate has run it")

    return stand_in


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: Any) -> None:
    if not fixtures_of(item):
        # Only its own plugin can run a coroutine or a unittest case. A plain test is spared pytest's hooks.
        if type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj):
            item.obj = stand_in_for(item, item.obj)
        else:
            item.runtest = stand_in_for(item, lambda: measure_as_pytest_runs(item))
        return

    def pedantic(
        fixture: Any,
        target: Callable[..., object],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
        **_options: object,
    ) -> Any:
        # For the rest of the test.
        last_result: list[Any] = [None]

        def measure(calls: int, args: Any, kwargs: Any) -> None:
            turns = repeat(None, calls)
            start()
            for _ in turns:
                target(*args, **kwargs)
            stop()

        def measure_and_look(calls: int, args: Any, kwargs: Any) -> None:
            turns = repeat(None, calls)
            start()
            for _ in turns:
                result = target(*args, **kwargs)
            stop()
            if is_deferred(result):
                driver.perfgate_defers_work()
            if rounds:
                last_result[0] = result

        def warm_up(calls: int, args: Any, kwargs: Any) -> None:
            for _ in range(calls):
                target(*args, **kwargs)

        def finish(calls: int, args: Any, kwargs: Any) -> None:
            for _ in range(calls):
                last_result[0] = target(*args, **kwargs)

        def in_rounds(run: Callable[[int, Any, Any], None], calls: int) -> None:
            if not (setup or teardown):
                return run(calls, args, kwargs or {})
            for done in range(0, calls, iterations):
                positional, named = (setup and setup()) or (args, kwargs or {})
                run(min(iterations, calls - done), positional, named)
                if teardown:
                    teardown(*positional, **named)

        # Keeping a result changes when it is freed, so only the first batch does.
        ways = iter([measure_and_look])

        def batch(calls: int) -> None:
            if driver.perfgate_runs_as_asked():
                in_rounds(warm_up, warmup_rounds * iterations)
            in_rounds(next(ways, measure), calls)

        if not drive(item.nodeid, batch, warmup_rounds * iterations, rounds * iterations):
            pytest.skip("perfgate has run it")
        calls, began = driver.perfgate_calls_left(), time.perf_counter()
        in_rounds(finish, calls)
        # A test may read its own statistics. Not every plugin has those.
        with suppress(AttributeError):
            fixture._make_stats(1).update((time.perf_counter() - began) / max(calls, 1))
        return last_result[0]

    def call(fixture: object, function_to_benchmark: Any, /, *args: Any, **kwargs: Any) -> Any:
        return pedantic(fixture, function_to_benchmark, args, kwargs, rounds=0)

    for name in fixtures_of(item):
        fixture = type(item.funcargs[name])
        fixture.__call__, fixture.pedantic = call, pedantic


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" and report.nodeid in measured_ids:
        print(report.longreprtext if report.failed else "", end="", file=sys.stderr, flush=True)
        driver.perfgate_finish(report.failed)
    # A benchmark that fails on its way to the fixture must be reported, not go missing.
    elif report.failed and report.when != "teardown" and report.nodeid in benchmark_ids - offered_ids:

        def fail(_iterations: int) -> None:
            raise RuntimeError(report.longreprtext)

        drive(report.nodeid, fail)


def pytest_sessionfinish(session: pytest.Session) -> None:
    for name in sorted(benchmark_ids - offered_ids):
        driver.perfgate_skips(for_driver(name))
    if session.exitstatus in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        session.exitstatus = pytest.ExitCode.OK
    exit_status[0] = session.exitstatus


@pytest.hookimpl(hookwrapper=True)
def pytest_unconfigure() -> Iterator[None]:
    yield
    # A test that was only listed has not stopped its threads.
    if offered_ids - measured_ids and any(not each.daemon for each in threading.enumerate()[1:]):
        sys.stdout.flush()
        os._exit(exit_status[0])
