"""Counts the values in JSON text without parsing it. Two bytes of JSON can become a hundred bytes of Python objects."""

from ax_evals.errors import InvalidArgument
from ax_evals.server.settings import KIB, Settings

_ALL_BUT_MARKS_AND_QUOTES = bytes(set(range(256)) - set(b',:[{"'))
_PIECE_BYTES = 64 * KIB


class ValueCount:
    """A value or a key follows each comma, colon and opening bracket outside a string, so those are what is counted."""

    def __init__(self, what: str, settings: Settings) -> None:
        self.total = 0
        self._what = what
        self._limit = settings.max_request_values
        self._in_string = False
        self._open_escape = b""

    def add(self, text: bytes) -> None:
        """Takes the next part of the text, cut anywhere, and refuses it as soon as it passes the limit."""
        for start in range(0, len(text), _PIECE_BYTES):
            self._add_piece(self._open_escape + text[start : start + _PIECE_BYTES])
            if self.total > self._limit:
                raise InvalidArgument(
                    f"{self._what} holds more than the limit of {self._limit:,} JSON values and keys "
                    "(AX_MAX_REQUEST_VALUES). Send fewer at a time, or a large value as one string."
                )

    def _add_piece(self, piece: bytes) -> None:
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._open_escape = b"\\" if piece.endswith(b"\\") else b""
        # Two quotes in a row put no mark into a string or out of one.
        between_quotes = piece.translate(None, _ALL_BUT_MARKS_AND_QUOTES).replace(b'""', b"").split(b'"')
        self.total += sum(map(len, between_quotes[self._in_string :: 2]))
        self._in_string ^= len(between_quotes) % 2 == 0
