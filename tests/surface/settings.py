"""What users set outside their code: environment variables, and the keys of their files."""

import json
import re
from pathlib import Path

import yaml

import stretto
from stretto.evaluation.cases import KEYS
from stretto.models.providers import PROVIDERS
from stretto.teamfile.editors import editor_schema
from stretto.teams.contract.playbook import Playbook
from stretto.teams.project import Project
from tests.surface.promises import under
from tests.surface.shapes import Shape, schema_of

ROOT = Path(__file__).parents[2]
_VARIABLE = re.compile(r"""["']((?:STRETTO|GITHUB|GH|GITLAB|OTEL)_[A-Z_]*[A-Z])["']""")


def variables():
    sources = (file.read_text("utf-8") for file in Path(stretto.__file__).parent.rglob("*.py"))
    named = {name for source in sources for name in _VARIABLE.findall(source)}
    of_providers = {name for p in PROVIDERS.values() for name in (p.key_variable, p.url_variable)}
    return sorted(filter(None, named | of_providers))


def record():
    schemas = {
        "team file": json.loads(editor_schema()),
        "stretto.yaml": schema_of(Project),
        "playbook": schema_of(Playbook),
    }
    action = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
    lines = under("environment variables", variables())
    lines += under("inputs of the GitHub action", sorted(action["inputs"]))
    lines += under("a case of an evaluation", sorted(KEYS))
    for file, schema in schemas.items():
        lines += under(file, Shape().declare(schema).lines(is_input=True))
    return lines
