"""The `stretto` command."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import version
from typing import Annotated, NoReturn

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from stretto import StrettoError
from stretto.cli.exit_codes import Exit
from stretto.cli.logs import LogFormatOption, logging_as
from stretto.cli.terminal import command_line, complain
from stretto.store.location import withhold_password
from stretto.telemetry.export import exporting

RUNS_FLOWS = {"review", "contract", "build", "run", "eval", "serve", "resume", "answer", "worker"}

app = App(
    name="stretto",
    help="Teams of LLM agents whose results can be trusted.",
    version=lambda: version("stretto"),
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
app.command("stretto.cli.review.command:review", help="Review code with a team of agents.")
app.command("stretto.cli.stored.feedback:feedback", help="Record whether a finding was taken up.")
app.command(
    "stretto.cli.contract.command:contract", help="Review a contract, and propose amendments."
)
app.command("stretto.cli.build.command:build", help="Turn a requirement into a tested commit.")
app.command("stretto.cli.own_teams.run:run", help="Run a team of your own.")
app.command("stretto.cli.own_teams.init:init", help="Write a starter team file.")
app.command("stretto.cli.own_teams.check:check", help="Validate a team without spending anything.")
app.command("stretto.cli.own_teams.graph:graph", help="Print a team as a Mermaid diagram.")
app.command("stretto.cli.own_teams.eval:evaluate", name="eval", help="Run cases against a team.")
app.command(
    "stretto.cli.serving.serve:serve", help="Serve the dashboard and the API, or MCP tools."
)
app.command("stretto.cli.serving.worker:worker", help="Do the runs that are submitted to a fleet.")
app.command("stretto.cli.stored.runs:runs", help="List the stored runs.")
app.command("stretto.cli.stored.show:show", help="Show a run's steps.")
app.command("stretto.cli.stored.stats:stats", help="Print trends, and how the agents are doing.")
app.command(
    "stretto.cli.continuing.resume:resume", help="Continue a run, repeating nothing that finished."
)
app.command(
    "stretto.cli.continuing.answer:answer", help="Answer a run's question, and continue the run."
)
app.command("stretto.cli.continuing.wait:wait", help="Follow a fleet's run, and write its result.")
app.command("stretto.cli.stored.cancel:cancel", help="Stop a run.")
app.command("stretto.cli.stored.shadows:shadows", help="Compare steps with their shadows.")
app.command("stretto.cli.stored.prune:prune", help="Delete old runs.")


@app.meta.default
def _with_telemetry(
    *arguments: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    log_format: LogFormatOption = None,
) -> int:
    runs_flows = arguments and arguments[0] in RUNS_FLOWS
    with logging_as(log_format), exporting() if runs_flows else nullcontext():
        return _exit_code(app, arguments)


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit code."""
    return _exit_code(app.meta, arguments)


def _exit_code(commands: App, arguments: Sequence[str]) -> int:
    try:
        return int(commands(arguments, exit_on_error=False, print_error=False) or Exit.YES)
    except CycloptsError as error:
        hint = " Put quotes around text with spaces." if type(error) is UnusedCliTokensError else ""
        command = command_line(*error.command_chain or (), "--help", store=None)
        complain(f"{error}{hint}\nSee: {command}")
        return Exit.BAD_USAGE
    except StrettoError as error:
        complain(str(error))
        return Exit.BAD_USAGE
    except KeyboardInterrupt:
        return Exit.INCOMPLETE


def main() -> NoReturn:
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
        code = Exit.INCOMPLETE
    sys.exit(code)
