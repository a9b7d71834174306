"""The JSON Schema of a team file, for editors, from the models that validate one."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from stretto.core.schemas import reference_to, with_definitions
from stretto.teamfile.load import TeamFile
from stretto.teamfile.nodes import NODE_MARK, PATTERNS
from stretto.teamfile.sections import Section

SCHEMA_FILE = "team.schema.json"
_NODE = reference_to("Node")


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        # In these models None stands for a key that is left out, and is not itself a value.
        inner: Any = schema["schema"]
        if inner["type"] == "function-before" and inner["schema"]["type"] == "nullable":
            return self.generate_inner(inner["schema"]["schema"])
        return self.generate_inner(inner)


def editor_schema() -> str:
    """The text of `team.schema.json`."""
    sections: list[type[Section]] = [TeamFile, *(PATTERNS[kind] for kind in sorted(PATTERNS))]
    _, schema = models_json_schema(
        [(section, "validation") for section in sections], schema_generator=_Generator
    )
    definitions = _with_node_references(schema["$defs"])
    patterns = [reference_to(section.__name__) for section in sections[1:]]
    definitions["Node"] = {
        "anyOf": [{"type": "string"}, {"type": "array", "items": _NODE, "minItems": 1}, *patterns]
    }
    top = {"$schema": GenerateJsonSchema.schema_dialect, **definitions.pop(TeamFile.__name__)}
    return json.dumps(with_definitions(top, definitions), indent=1) + "\n"


def _with_node_references(part: Any) -> Any:
    """Pydantic refuses a reference to what it did not define, so a node is marked until now."""
    if isinstance(part, list):
        return [_with_node_references(item) for item in part]
    if not isinstance(part, dict):
        return part
    if NODE_MARK.items() <= part.items():
        return {key: value for key, value in part.items() if key not in NODE_MARK} | _NODE
    return {key: _with_node_references(value) for key, value in part.items()}


if __name__ == "__main__":
    print(editor_schema(), end="")
