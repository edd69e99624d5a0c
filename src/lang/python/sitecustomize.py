"""Makes Python import the project from the side that is running, wherever it was installed from."""

import os
import sys

# The user's checkout, the side's, and the project in the side. perfgate fills them in.
USERS, SIDE, PROJECT = ["", "", ""]
PATH_FINDER = next(each for each in sys.meta_path if getattr(each, "__name__", "") == "PathFinder")


def is_under(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


def is_installed(path: str) -> bool:
    return "/site-packages" in path or "/dist-packages" in path or is_under(path, sys.base_prefix + "/lib")


def on_side(path: str) -> str:
    if is_installed(path) or not os.path.isabs(path):
        return path
    real = os.path.realpath(path)
    return SIDE + real[len(USERS) :] if is_under(real, USERS) and not is_under(path, SIDE) else path


def source_folders() -> "list[str]":
    projects = [
        folder
        for folder in (os.getcwd(), PROJECT)
        if any(os.path.exists(f"{folder}/{name}") for name in ("pyproject.toml", "setup.py"))
    ]
    return [folder + inner for folder in projects for inner in ("/src", "", "/python", "/lib")]


class OwnCode:
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> object:
        finders = (each for each in sys.meta_path if each is not cls and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        origin = spec.origin if spec and spec.has_location else None
        # An editable install that has a finder of its own.
        if origin and origin.startswith(USERS) and on_side(origin) != origin:
            from importlib.util import spec_from_file_location

            if os.path.exists(on_side(origin)):
                return spec_from_file_location(name, on_side(origin))
            # The side's own build may have put an extension elsewhere than the user's did.
            own = PATH_FINDER.find_spec(name, path or sys.path + source_folders())
            if own and own.has_location and is_under(own.origin, SIDE):
                return own
            raise ModuleNotFoundError(f"this side has no {on_side(origin)}", name=name)
        # A copy that was installed from the project, or none at all.
        is_copy = origin and "-packages/" in origin and not is_under(os.path.realpath(origin), SIDE)
        if path is None and (is_copy or not spec):
            own = PATH_FINDER.find_spec(name, source_folders())
            if own and own.has_location and (is_copy or own.submodule_search_locations):
                return own
        return spec


sys.path[:] = map(on_side, sys.path)
sys.meta_path.insert(0, OwnCode)

# This file hides the interpreter's own.
hidden = PATH_FINDER.find_spec(__name__, [each for each in sys.path if each != os.path.dirname(__file__)])
if hidden:
    exec(hidden.loader.get_code(__name__), {"__name__": __name__, "__file__": hidden.origin})
