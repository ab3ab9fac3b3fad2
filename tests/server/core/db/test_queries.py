import re
from pathlib import Path

import ax_evals
from ax_evals.server.core.db.queries import blocks, query


def test_parameters_are_numbered_once_each_and_casts_are_left_alone():
    text, parameters = query("case_page/draft_by_split")
    assert len(set(parameters)) == len(parameters) == len(set(re.findall(r"\$\d+", text)))
    assert {"split", "after", "limit"} <= set(parameters)
    assert "::json" in text
    assert "{{" not in text


def test_every_query_is_used():
    source = "".join(path.read_text() for path in Path(ax_evals.__file__).parent.rglob("*.py"))
    used = set(re.findall(r"\w+", source)) | set(re.findall(r"\{\{(\w+)\}\}", "".join(blocks().values())))
    composed = re.compile(r"sweep_\w+|\w+_(lock|update|by_key|by_split)")
    assert [name for name in blocks() if name not in used and not composed.fullmatch(name)] == []
