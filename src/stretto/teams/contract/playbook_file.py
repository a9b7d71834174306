"""Reads a playbook: one that is shipped, or the user's, which may extend one that is."""

import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stretto import UsageError
from stretto.documents.yaml_file import Limits, Place, YamlFile, likely
from stretto.teams.contract.opinions import OTHER, TEMPLATE
from stretto.teams.contract.playbook import Playbook
from stretto.teams.contract.playbook_faults import diagnose, keys_at

SHIPPED = ("commercial", "nda")
LIMITS = Limits(depth=10, values=50_000, characters=5_000_000)
_OPPOSITE = {"burdens": "protects", "protects": "burdens"}

Settings = dict[str, Any]


def load_playbook(name_or_path: str | os.PathLike[str] = "commercial") -> Playbook:
    """Read `commercial`, `nda` or a YAML file. A `UsageError` gives the line of any fault."""
    file = _opened(name_or_path)
    inherited = _inherited(file)
    try:
        playbook = Playbook.model_validate(_settings(file, inherited))
    except ValidationError as error:
        raise file.error(*diagnose(error, inherited)) from None
    for section in ("topics", "compliance"):
        if reserved := getattr(playbook, section).keys() & {OTHER, TEMPLATE}:
            raise file.error((section, min(reserved)), "reports use this name. Choose another.")
    return playbook


def _opened(name_or_path: str | os.PathLike[str]) -> YamlFile:
    if isinstance(name_or_path, str) and (name := name_or_path.lower()) in SHIPPED:
        shipped = files("stretto.teams.contract") / "playbooks" / f"{name}.yaml"
        return YamlFile(Path(shipped.name), data=shipped.read_bytes())
    path = Path(name_or_path)
    if not (path.suffix or path.is_file()):
        name = os.fspath(name_or_path)
        raise UsageError(f"No playbook or file is called {name!r}. {likely(name, SHIPPED)}")
    return YamlFile(path, limits=LIMITS)


def _inherited(file: YamlFile) -> Settings:
    if not isinstance(file.value, dict):
        raise file.error((), "a playbook is a mapping. Start it with `extends:` or `topics:`.")
    if "extends" not in file.value:
        return {}
    if (name := str(file.value["extends"]).lower()) not in SHIPPED:
        fault = f"only a shipped playbook can be extended. {likely(name, SHIPPED)}"
        raise file.error(("extends",), fault)
    parent = _opened(name)
    return _settings(parent, _inherited(parent))


def _settings(file: YamlFile, inherited: Settings) -> Settings:
    name = re.sub(r"[^\w -]", "-", file.path.stem)[:60]
    own = {key: value for key, value in file.value.items() if key != "extends"}
    return _merged(file, (), inherited, {"name": name} | own)


def _merged(file: YamlFile, place: Place, inherited: Settings, own: Settings) -> Settings:
    """A text is replaced in both languages at once, or they would come to say different things."""
    replaced = {_OPPOSITE.get(key) for key in own}
    merged = {key: value for key, value in inherited.items() if key not in replaced}
    for key, value in own.items():
        here = (*place, key)
        if value is None:
            raise file.error(here, "it has no value. Give one, write off, or remove the key.")
        if _is_off(value):
            if key not in (known := keys_at(place) or list(inherited)):
                raise file.error(here, f"there is none to turn off. {likely(key, known)}")
            merged.pop(key, None)
        elif isinstance(value, dict) and keys_at(here) is not None:
            merged[key] = _merged(file, here, inherited.get(key, {}), value)
        else:
            merged[key] = value
    return merged


def _is_off(value: object) -> bool:
    # Tools that follow YAML 1.1 save `off` as `false`.
    return value is False or (isinstance(value, str) and value.lower() == "off")
