"""The simplest value that fits a JSON schema."""


def sample(schema, definitions=None):
    definitions = schema.get("$defs", definitions)
    match schema:
        case {"$ref": reference}:
            return sample(definitions[reference.rpartition("/")[2]], definitions)
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [first, *_]}:
            return sample(first, definitions)
        case {"properties": properties}:
            return {name: sample(part, definitions) for name, part in properties.items()}
        case {"type": "array"}:
            return [sample(schema["items"], definitions)] * schema.get("minItems", 0)
    simplest = {"string": "text", "boolean": True, "object": {}, "null": None}
    return simplest.get(schema.get("type"), schema.get("minimum", 1))
