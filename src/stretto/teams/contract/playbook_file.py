"""Reads a playbook: one that is shipped, or the user's, which may extend one that is."""

import os
from importlib.resources import files
from pathlib import Path


from stretto.documents.yaml_file import YamlFile
from stretto.teams.contract.playbook import Playbook

SHIPPED = ("commercial", "nda")


def load_playbook(name_or_path: str | os.PathLike[str] = "commercial") -> Playbook:
    name = str(name_or_path).lower()
    if name in SHIPPED:
        data = (files(__package__) / "playbooks" / f"{name}.yaml").read_bytes()
        return Playbook.model_validate(YamlFile(Path(name), data=data).value)
    return Playbook.model_validate(YamlFile(Path(name_or_path)).value)
