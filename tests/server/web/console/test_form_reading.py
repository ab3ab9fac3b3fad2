import pytest

from ax_evals.server.web.console.forms.reading import _unquoted
from tests.support.processes import run_async


@pytest.mark.parametrize("offset", range(7))
def test_a_long_field_is_decoded_whole_wherever_its_escapes_fall(offset):
    assert run_async(_unquoted(b"x" * offset + b"%C3%A9\n" * 2000 + b"%zz%")) == "x" * offset + "é\n" * 2000 + "%zz%"
