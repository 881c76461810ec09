"""JSON Schemas: in the strict form that a server can enforce, and as a check of what it wrote."""

import json
import re
from collections.abc import Callable
from typing import Any

from acquire.core.errors import InputError
from acquire.core.values.text import spell
from acquire.sources import web

Schema = dict[str, Any]


def object_of(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def one_of(labels: list[Any]) -> Schema:
    if all(isinstance(label, bool) for label in labels):
        return {"type": "boolean"}
    if all(type(label) is int for label in labels):
        return {"type": "integer", "enum": labels}
    return {"type": "string", "enum": list(map(spell, labels))}


def closed(schema: Schema) -> Schema:
    """With every field required and no other allowed, as strict mode demands. What fits it fits the original."""
    strict = dict(schema)
    for name, part in schema.items():
        if name in ("properties", "$defs", "definitions"):
            strict[name] = {key: closed(inner) if isinstance(inner, dict) else inner for key, inner in part.items()}
        elif name == "anyOf":
            strict[name] = [closed(inner) if isinstance(inner, dict) else inner for inner in part]
        elif name == "items" and isinstance(part, dict):
            strict[name] = closed(part)
    return strict | object_of(strict["properties"]) if "properties" in strict else strict


def checker(schema: Schema) -> Callable[[Any], str]:
    """A function that says what is wrong with a value, or nothing."""
    try:
        import jsonschema
        import referencing
    except ImportError:
        raise InputError('schema needs the jsonschema package: pip install "jsonschema>=4.18".') from None
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"schema is not a JSON Schema: {error.message}.") from None
    for reference in re.findall(r'"\$ref": "([^"]*)"', json.dumps(schema, ensure_ascii=False, default=str)):
        if not reference.startswith("#/") or web.at(schema, reference[2:].replace("/", ".")) is None:
            raise InputError(f'schema refers to "{reference}", which is not in it. Put that part under "$defs".')
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
    return lambda value: next((error.message for error in validator.iter_errors(value)), "")
