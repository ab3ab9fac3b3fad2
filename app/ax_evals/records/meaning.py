"""How a field says what it means, without the client needing the server's schema library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Meaning:
    """In `Annotated`, it becomes the field's description in the tool's schema and the reference."""

    text: str

    def __get_pydantic_json_schema__(self, schema: Any, render: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return render(schema) | {"description": self.text}
