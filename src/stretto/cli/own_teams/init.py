"""`stretto init`."""

from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from stretto import UsageError
from stretto.cli.exit_codes import Exit
from stretto.cli.running.targets import TEAM_FILE_SUFFIXES
from stretto.cli.terminal import command_line
from stretto.documents.printing import printable
from stretto.teamfile.editors import SCHEMA_FILE

USUAL_NAME = "team.yaml"


def init(path: Path = Path(), /) -> Exit:
    """Write a starter team file, and beside it the schema for your editor. Nothing is overwritten.

    Parameters
    ----------
    path
        A file that ends in .yaml or .yml, or a folder for team.yaml.
    """
    is_file = path.suffix.lower() in TEAM_FILE_SUFFIXES
    team = path if is_file else path / USUAL_NAME
    try:
        if path.suffix and not (is_file or path.is_dir()):
            raise UsageError(f"{path} is no folder, and a team file's name ends in .yaml or .yml.")
        team.parent.mkdir(parents=True, exist_ok=True)
        _copy("starter.yaml", team)
        with suppress(FileExistsError):
            _copy(SCHEMA_FILE, team.with_name(SCHEMA_FILE))
    except FileExistsError as error:
        raise UsageError(f"{error.filename} exists already. Choose another name.") from None
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    target = f"./{team}" if str(team).startswith("-") else str(team)
    check = command_line("check", target, store=None)
    run = command_line("run", target, "A four-day week", store=None)
    print(printable(f"Wrote {team}. Edit it, then:\n  {check}\n  {run}"))
    return Exit.YES


def _copy(resource: str, path: Path) -> None:
    with path.open("xb") as file:
        file.write(files("stretto.teamfile").joinpath(resource).read_bytes())
