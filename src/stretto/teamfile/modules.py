"""Imports a user's Python file."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from stretto.core import StrettoError, UsageError


class _UsersModule(ModuleType):
    pass


def load_module(file: Path) -> ModuleType:
    """Import a file as Python runs a script: its folder comes first on the path."""
    try:
        source = file.read_bytes() if file.is_file() or not file.exists() else None
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    if source is None:  # Reading a pipe might never end.
        raise UsageError(f"{file} is not a file.")
    if b"\0" in source:
        raise UsageError(f"{file} has null bytes, as UTF-16 does. Save the file as UTF-8.")
    path = file.resolve()
    # Under a name of its own, so that a file called json.py does not replace the real module.
    name = f"stretto_target_{path.stem.replace('.', '_')}"
    module = sys.modules[name] = _UsersModule(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        # Not through cached bytecode, which misses an edit of the same size in the same second.
        exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        where = f"{error.filename or file}, line {error.lineno or 1}"
        fix = " Save the file as UTF-8." if "utf-8" in error.msg.lower() else ""
        raise UsageError(f"{where}: {error.msg}.{fix}") from None
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the file can raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == str(path)), 1)
        what = error if isinstance(error, StrettoError) else f"{type(error).__name__}: {error}"
        raise UsageError(f"{file}, line {line}: {what}") from None
    return module


class Modules:
    """The Python files of one team. Each runs once, even where one imports another."""

    def __init__(self) -> None:
        self._by_path: dict[Path, ModuleType] = {}
        # An earlier team's files give up their plain names, which this one's may need.
        for name, module in list(sys.modules.items()):
            if isinstance(module, _UsersModule) and name != module.__name__:
                del sys.modules[name]

    def load(self, file: Path) -> ModuleType:
        if (path := file.resolve()) not in self._by_path:
            imported = sys.modules.get(path.stem)
            if imported is None or getattr(imported, "__file__", None) != str(path):
                imported = load_module(file)
                if _is_found_by_import(path):
                    sys.modules[path.stem] = imported
            self._by_path[path] = imported
        return self._by_path[path]


def _is_found_by_import(path: Path) -> bool:
    if path.stem in sys.modules or not path.stem.isidentifier():
        return False
    spec = importlib.util.find_spec(path.stem)
    return spec is not None and spec.origin == str(path)
