"""The `stretto` command. Its help needs no other part of Stretto, so they load on first use."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated, Literal, NoReturn

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

import stretto
from stretto.extras import distribution

RUNS_FLOWS = "review contract build run eval serve resume rerun answer worker".split()

LogFormatOption = Annotated[
    Literal["text", "json"] | None,
    Parameter(
        group="Logs",
        help="With json, standard error has a line for each step and notice. "
        "Also STRETTO_LOG_FORMAT.",
    ),
]


def _version() -> str:
    return distribution().version


app = App(
    name="stretto",
    help="Teams of LLM agents whose results can be trusted.",
    version=_version,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
app.command("stretto.cli.review:review", help="Review code with a team of agents.")
app.command("stretto.cli.fix:fix", help="Apply a review's patches.")
app.command("stretto.cli.feedback:feedback", help="Record whether a finding was taken up.")
app.command("stretto.cli.contract:contract", help="Review a contract, and propose amendments.")
app.command("stretto.cli.build:build", help="Turn a requirement into a tested commit.")
app.command("stretto.cli.run:run", help="Run a team of your own.")
app.command("stretto.cli.check:init", help="Write a starter team file.")
app.command("stretto.cli.check:check", help="Validate a team without spending anything.")
app.command("stretto.cli.check:graph", help="Print a team as a Mermaid diagram.")
app.command("stretto.cli.eval:evaluate", name="eval", help="Run cases against a team.")
app.command("stretto.cli.serve:serve", help="Serve the dashboard and the API, or MCP tools.")
app.command("stretto.cli.serve:worker", help="Do the runs that are submitted to a fleet.")
app.command("stretto.cli.runs:runs", help="List the stored runs.")
app.command("stretto.cli.show:show", help="Show a run's steps.")
app.command("stretto.cli.conversations:conversation", help="Read or delete a conversation.")
app.command("stretto.cli.stats:stats", help="Print trends, and how the agents are doing.")
app.command("stretto.cli.run:resume", help="Continue a run, repeating nothing that finished.")
app.command("stretto.cli.run:answer", help="Answer a run's question, and continue the run.")
app.command("stretto.cli.run:rerun", help="Start a stored run again, reusing its answers.")
app.command("stretto.cli.run:wait", help="Follow a fleet's run, and write its result.")
app.command("stretto.cli.runs:cancel", help="Stop a run.")
app.command("stretto.cli.shadows:shadows", help="Compare steps with their shadows.")
app.command("stretto.cli.runs:prune", help="Delete old runs.")


@app.meta.default
def _with_telemetry(
    *arguments: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    log_format: LogFormatOption = None,
) -> int:
    from stretto.cli.logs import logging_as
    from stretto.telemetry.export import exporting

    runs_flows = arguments and arguments[0] in RUNS_FLOWS
    with logging_as(log_format), exporting() if runs_flows else nullcontext():
        return _exit_code(app, arguments)


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit code."""
    return _exit_code(app.meta, _log_format_first(arguments))


def _log_format_first(arguments: Sequence[str]) -> list[str]:
    """After the command's name, an argument that may be `-` would take the option as its value."""
    options, rest, words = [], [], iter(arguments)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word.partition("=")[0] == "--log-format":
            options.append(word if "=" in word else f"{word}={next(words, '')}")
        else:
            rest.append(word)
    return options + rest


def _exit_code(commands: App, arguments: Sequence[str]) -> int:
    try:
        return int(commands(arguments, exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        hint = " Put quotes around text with spaces." if type(error) is UnusedCliTokensError else ""
        command = " ".join(["stretto", *(error.command_chain or ()), "--help"])
        return _bad_usage(f"{error}{hint}\nSee: {command}")
    except KeyboardInterrupt:
        return stretto.ExitCode.INCOMPLETE
    except stretto.StrettoError as error:
        return _bad_usage(str(error))


def _bad_usage(message: str) -> int:
    from stretto.cli.terminal import complain

    complain(message)
    return stretto.ExitCode.BAD_USAGE


def _put_off_garbage_collection() -> None:
    """Imports make up to half a million objects and no garbage, so the first collection waits."""

    def collect_sooner(*_: object) -> None:
        gc.set_threshold(50_000)
        gc.callbacks.remove(collect_sooner)

    gc.set_threshold(500_000)
    gc.callbacks.append(collect_sooner)


def main() -> NoReturn:
    _put_off_garbage_collection()
    if not set(sys.argv[1:]) <= {*app.help_flags, *app.version_flags}:
        from stretto.store.location import withhold_password

        withhold_password()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
        # A flow's exit handlers and abandoned threads may still print, after its result.
        os.dup2(2, 1)
    except BrokenPipeError:  # As under `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = stretto.ExitCode.INCOMPLETE
    sys.exit(code)
