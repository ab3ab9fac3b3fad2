"""JSON Schemas for models, in the plain form that every MCP client accepts."""

from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter

Schema = dict[str, Any]

ANY_JSON = ["object", "array", "string", "number", "boolean", "null"]


@cache
def input_schema(model: type[BaseModel]) -> Schema:
    """No `$ref` and no unions, and a type on every property. An optional value is left out, not null."""
    schema = model.model_json_schema()
    flat = _flatten(schema, schema.get("$defs", {}), nullable=False)
    flat.pop("description", None)
    return flat


@cache
def output_schema(shape: Any) -> Schema:
    schema, definitions = record_schema(shape)
    return _flatten(schema, definitions, nullable=True)


def record_schema(shape: Any) -> tuple[Schema, Schema]:
    """The schema of a shape from `ax_evals.records`, and by name those of the records that it refers to."""
    schema = TypeAdapter(shape).json_schema()
    return schema, schema.pop("$defs", {})


def _flatten(node: Schema, definitions: Schema, *, nullable: bool) -> Schema:
    def flatten(child: Schema) -> Schema:
        return _flatten(child, definitions, nullable=nullable)

    flat = {key: value for key, value in node.items() if key not in ("$defs", "title")}
    if flat.get("default", False) in (None, [], {}):
        del flat["default"]
    if "$ref" in flat:
        target = flatten(definitions[flat.pop("$ref").rpartition("/")[2]])
        target.pop("description", None)
        return target | flat
    if "anyOf" in flat:
        options = [flatten(option) for option in flat.pop("anyOf") if nullable or option.get("type") != "null"]
        types = [kind for option in options for kind in _listed(option["type"])]
        merged = {key: value for option in options for key, value in option.items()}
        if "enum" in merged and "null" in types:
            merged["enum"] = [*merged["enum"], None]
        return merged | flat | {"type": types[0] if len(types) == 1 else list(dict.fromkeys(types))}
    if "properties" in flat:
        flat["properties"] = {name: flatten(child) for name, child in flat["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(flat.get(key), dict):
            flat[key] = flatten(flat[key])
    if flat.get("additionalProperties") is True:
        del flat["additionalProperties"]
    flat = {"type": ANY_JSON} | flat
    # OpenAI's API refuses a whole request if one array has no `items`.
    return flat | {"items": {}} if "array" in _listed(flat["type"]) and "items" not in flat else flat


def _listed(kind: str | list[str]) -> list[str]:
    return [kind] if isinstance(kind, str) else kind
