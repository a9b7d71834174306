"""The commands, their arguments and their flags, as the parser has them."""

import inspect
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import get_args, get_origin

from stretto.cli.main import app
from stretto.runtime.team import ExitCode
from tests.surface.promises import REQUIRED, under

OWN_GROUPS = ("Arguments", "Parameters")
_VALUES = {str: "TEXT", int: "N", float: "NUMBER", Path: "PATH"}


@dataclass(frozen=True)
class Option:
    """A flag, or an argument."""

    names: tuple[str, ...]
    kind: str
    """What its value is. Nothing, for a switch."""
    metavar: str
    choices: tuple[str, ...]
    default: str | None
    is_required: bool
    is_repeated: bool
    group: str
    help: str

    @property
    def is_flag(self):
        return self.names[0].startswith("-")


@dataclass(frozen=True)
class Command:
    name: str
    doc: str
    options: list[Option]
    home: str
    """The private module that defines it."""


@cache
def commands():
    everywhere = _options(app.meta)
    return [_command(name, everywhere) for name in app if not name.startswith("-")]


def record():
    lines = under("exit codes", [f"{code.value} {code.name.lower()}" for code in ExitCode])
    for command in sorted(commands(), key=lambda command: command.name):
        arguments = [option for option in command.options if not option.is_flag]
        named = [(f"#{n}", argument) for n, argument in enumerate(arguments, 1)]
        flags = [(name, flag) for flag in command.options if flag.is_flag for name in flag.names]
        options = (_lines(name, option) for name, option in [*named, *sorted(flags)])
        lines += under(f"stretto {command.name}", [line for each in options for line in each])
    return lines


def _lines(name, option):
    value = f" {option.kind}{'...' * option.is_repeated}".rstrip()
    tail = f" = {option.default}" if option.default else REQUIRED * option.is_required
    return under(name + value + tail, sorted(option.choices))


def _command(name, everywhere):
    function = app[name].default_command
    doc = inspect.getdoc(function).partition("\nParameters\n")[0].strip()
    return Command(name, doc, [*_options(app[name]), *everywhere], function.__module__)


def _options(command):
    arguments = command.assemble_argument_collection(
        default_parameter=app.default_parameter, parse_docstring=True
    )
    return [_option(argument) for argument in arguments if argument.show]


def _option(argument):
    info, parameter, hint = argument.field_info, argument.parameter, argument.hint
    is_repeated = get_origin(hint) is tuple
    choices = tuple(argument.get_choices() or ())
    kind = "" if _bare(hint) is bool else "CHOICE" if choices else _VALUES[_bare(hint)]
    is_flag = argument.names[0].startswith("-")
    has_default = info.default not in (info.empty, None, ()) and info.default is not False
    return Option(
        names=argument.names if is_flag else (info.name.upper(),),
        kind=kind,
        metavar=parameter.metavar or kind,
        choices=choices,
        default=_shown(info.default) if has_default else None,
        is_required=argument.required,
        is_repeated=is_repeated,
        group=parameter.group[0].name,
        help=parameter.help or "",
    )


def _bare(hint):
    """The type of one value, without `| None`, a tuple or annotations."""
    return _bare(get_args(hint)[0]) if get_args(hint) else hint


def _shown(default):
    return f"{default:g}" if isinstance(default, float) else str(default)
