"""Loaded as `sitecustomize` in the runs that sample Python, or that note which functions run."""

import os
import sys

FOLDER = os.environ["PERFGATE_SCRIPTS"]
JOURNAL = os.environ.get("PERFGATE_JOURNAL", "")
# sampler.c has the same two numbers.
DUMP_SIGNAL, DUMP_FILE = 61, 1 << 30


def run_hidden_module() -> None:
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


def in_new_threads(prepare: "Callable[[], object]") -> None:
    import _thread

    def wrapped(start: "Callable[..., object]") -> "Callable[..., object]":
        def start_prepared(function: "Callable[..., object]", *args: object, **options: object) -> object:
            def run(*args: object, **options: object) -> object:
                prepare()
                return function(*args, **options)

            return start(run, *args, **options)

        return start_prepared

    # A `.pth` file may have imported `threading`, which keeps its own references.
    for module, prefix in ((_thread, ""), (sys.modules.get("threading"), "_")):
        for name in (prefix + "start_new_thread", prefix + "start_joinable_thread"):
            if hasattr(module, name):
                # A `staticmethod`'s way of not binding, for a class that keeps it as an attribute.
                setattr(module, name, wrapped(getattr(module, name)).__call__)


def sample(period: int) -> None:
    import atexit
    import ctypes
    import faulthandler

    sampler = ctypes.PyDLL(None)
    faulthandler.register(DUMP_SIGNAL, DUMP_FILE, all_threads=False)
    in_new_threads(sampler.perfgate_sample_thread)
    atexit.register(sampler.perfgate_stop_sampling)
    only_name = os.environ.get("PERFGATE_SCRIPTS_NAME", "")
    sampler.perfgate_start_sampling(os.fsencode(FOLDER + "/python.stacks"), only_name.encode(), period)


def note(line: str) -> None:
    # At once, since a harness's forks end without any clean-up.
    file = os.open(FOLDER + "/python.calls", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    moment = os.stat(JOURNAL).st_size if os.access(JOURNAL, os.F_OK) else 0
    os.write(file, os.fsencode("%d %s\n" % (moment, line)))
    os.close(file)


def cover() -> None:
    # Equal code may be in two files. Holding each object keeps its id from being used again.
    seen, inspected = {}, {}
    start = os.getcwd()

    def note_code(word: str, code: "CodeType") -> None:
        file = code.co_filename
        if not file.startswith(("<", "/")):
            file = start + "/" + file
        note("%s %d %s %s" % (word, code.co_firstlineno, code.co_name.replace(" ", "_"), file))

    def on_audit(event: str, arguments: tuple) -> None:
        if event == "open" and isinstance(arguments[0], str) and arguments[0].endswith(".py"):
            opener = sys._getframe().f_back
            if not opener or opener.f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport")):
                note("loaded 0 - " + os.path.abspath(arguments[0]))
        # A compiler such as Numba reads a function's code, and runs it in another form.
        elif event == "object.__getattr__" and arguments[1] == "__code__" and id(arguments[0]) not in inspected:
            inspected[id(arguments[0])] = arguments[0]
            note_code("inspected", arguments[0].__code__)

    def on_start(code: "CodeType", _offset: int = 0) -> object:
        if id(code) not in seen:
            seen[id(code)] = code
            note_code("ran", code)
        return monitoring and monitoring.DISABLE

    def on_event(frame: "FrameType", event: str, _argument: object) -> None:
        if event == "call" and id(frame.f_code) not in seen:
            on_start(frame.f_code)

    def set_other_profile(function: object) -> None:
        note("blind")
        set_profile(function)

    def set_other_trace(function: object) -> None:
        # Nothing tells of the calls that a tracer makes.
        if function is not None:
            note("blind")
        set_trace(function)

    monitoring, set_profile, set_trace = getattr(sys, "monitoring", None), sys.setprofile, sys.settrace
    sys.settrace = set_other_trace
    if monitoring:
        # Debuggers, coverage tools and profilers have agreed on other numbers.
        monitoring.use_tool_id(4, "perfgate")
        monitoring.register_callback(4, monitoring.events.PY_START, on_start)
        monitoring.set_events(4, monitoring.events.PY_START)
    else:
        import atexit

        # A thread that native code starts gets no hook, so these are counted.
        note("threads 0")
        in_new_threads(lambda: (note("threads 1"), set_profile(on_event)))
        sys.setprofile = set_other_profile
        # `cProfile` takes the hook without that function, and an overflow of the stack drops it.
        atexit.register(lambda: sys.getprofile() is on_event or note("blind"))
        set_profile(on_event)
    getattr(sys, "addaudithook", lambda _hook: note("blind"))(on_audit)
    note("began")


try:
    run_hidden_module()
finally:
    if "PERFGATE_SCRIPTS_PERIOD" in os.environ:
        sample(int(os.environ["PERFGATE_SCRIPTS_PERIOD"]))
    else:
        cover()
