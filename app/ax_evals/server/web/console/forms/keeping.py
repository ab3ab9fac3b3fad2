"""What was typed into a form that was not carried out, so that the next page can hold it again."""

from starlette.datastructures import FormData

from ax_evals.server.web.sign_in.addresses import asked_for, without_root
from ax_evals.server.web.state import Request, state_of

Fields = list[tuple[str, str]]

# These say who sends a form, and not what it asks for.
_SENDER = ("csrf_token", "confirm_email", "confirm_password", "confirm_way", "confirm_proof")
_PASSWORDS = ("password", "current")


def what_it_asks(form: FormData) -> Fields:
    return [(name, str(value)) for name, value in form.multi_items() if name not in _SENDER]


def safe_to_show(form: FormData) -> Fields:
    return [(name, value) for name, value in what_it_asks(form) if name not in _PASSWORDS]


class Refill:
    """Tells the form macros what to show: what was sent, in the form that was refused, and elsewhere their default."""

    def __init__(self, request: Request, *, refused: bool) -> None:
        form = state_of(request).get("form") if refused else None
        self.sent = FormData([*safe_to_show(form)] if form else [])
        self._path = asked_for(request).partition("?")[0] if form else None
        self._inside = False

    def enter(self, action: str | None) -> str:
        """Called where a form starts, and with None where it ends."""
        self._inside = action is not None and without_root(action).partition("?")[0] == self._path
        return ""

    def value(self, name: str, default: object) -> object:
        return self.sent.get(name, default) if self._inside else default

    def checked(self, name: str, value: str, default: bool) -> bool:
        return value in self.sent.getlist(name) if self._inside else default
