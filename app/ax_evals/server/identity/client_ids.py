"""Client ids and secrets. An id is never a URL, which is how a metadata document's client is told apart."""

from secrets import token_hex

from ax_evals.server.identity.tokens import new_token


def new_client_id() -> str:
    return f"axc_{token_hex(12)}"


def new_client_secret() -> str:
    return new_token("axs")
