"""The base models of arguments, and their validation into errors that name the field."""

from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from ax_evals.errors import InvalidArgument
from ax_evals.server.core import json_values
from ax_evals.server.core.fields import NoBoolean, Reference, Time, UserText
from ax_evals.server.core.schemas import input_schema
from ax_evals.server.settings import Settings

_PROBLEMS_SHOWN = 5

# The default of a field that may be left out but may not be null.
OMITTED: Any = None


class Values(BaseModel):
    """An object inside the arguments. Here null and "" are values."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            raise ValueError("must be an object")
        if not data.keys() <= cls.__pydantic_fields__.keys():
            unknown = next(key for key in data if key not in cls.__pydantic_fields__)
            valid = ", ".join(cls.__pydantic_fields__) or "none"
            hint = ". The record's own fields go inside values" if "values" in cls.__pydantic_fields__ else ""
            raise ValueError(f"unknown field {unknown[:80]!a}. Valid ones: {valid}{hint}")
        return data

    def given(self) -> dict[str, Any]:
        """The fields that the caller set, as opposed to those left at their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class Arguments(Values):
    """The top level, where models are forgiven null or "" for an absent argument, and JSON sent as a string."""


class InOrg(Arguments):
    org_id: Annotated[Reference | None, Field(description="Default: your current organization")] = None


class OnAgent(InOrg):
    agent_id: Reference


class OnEval(OnAgent):
    eval_id: Reference


class OnDataset(OnEval):
    dataset_id: Reference


class OnRun(OnEval):
    run_id: Reference


PageSize = Annotated[int, Field(ge=1, le=200, description="Lifts the 45 KB cap"), NoBoolean]
LastSeen = Annotated[Time, Field(description="The record's updated_at, as last read")]


class Paged(Arguments):
    page_size: PageSize | None = None
    page_token: UserText | None = None


V = TypeVar("V", bound=Values)


def validate(model: type[V], data: Any, settings: Settings, where: str = "", path: str = "") -> V:
    """`where` opens an error's message, and `path` leads to `data` from the top of the arguments."""
    if Arguments in model.__mro__ and isinstance(data, dict):
        data = _forgive(model, data, settings)
    try:
        return model.model_validate(data, context=settings)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False, include_context=False)
        message = "; ".join(_describe(problem, path) for problem in problems[:_PROBLEMS_SHOWN])
        refusal = InvalidArgument(f"{where}{message}.")
        refusal.fields = [(problem["loc"], _what_is_wrong(problem)) for problem in problems[:_PROBLEMS_SHOWN]]
        raise refusal from None


@cache
def _shape(model: type[Values]) -> tuple[set[str], set[str]]:
    schema = input_schema(model)
    optional = schema["properties"].keys() - set(schema.get("required", ()))
    structured = {name for name, field in schema["properties"].items() if field["type"] in ("object", "array")}
    return optional, structured


def _forgive(model: type[Values], data: dict[str, Any], settings: Settings) -> dict[str, Any]:
    optional, structured = _shape(model)
    return {
        name: json_values.parse(value, name, settings) if name in structured and _is_json_text(value) else value
        for name, value in data.items()
        if not (name in optional and (value is None or value == ""))
    }


def _is_json_text(value: Any) -> bool:
    """Other text is left for validation, which says that a list or an object is wanted."""
    return isinstance(value, str) and value.lstrip().startswith(("[", "{", "null"))


def _describe(problem: ErrorDetails, path: str) -> str:
    path += "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in problem["loc"])
    return f"{path.removeprefix('.') or 'arguments'}: {_what_is_wrong(problem)}"


def _what_is_wrong(problem: ErrorDetails) -> str:
    text = "is required" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
    return text.replace("Input should", "should", 1)
