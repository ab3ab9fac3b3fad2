"""The template environment, built when the first page is asked for so that it adds nothing to start-up."""

import shlex
from functools import cache
from typing import TYPE_CHECKING
from uuid import uuid4

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from ax_evals.records.datasets import SPLITS
    from ax_evals.server.web.console import calls, differences, formats, links, values
    from ax_evals.server.web.console.assets import asset_url

    templates = Environment(
        loader=PackageLoader("ax_evals.server.web.console"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        asset_url=asset_url,
        link=links.link,
        with_query=links.with_query,
        sign_in_path=links.sign_in_path,
        new_form_id=uuid4,
        SPLITS=SPLITS,
    )
    templates.filters.update(
        when=formats.when,
        on_screen=calls.on_screen,
        command=shlex.join,
        counted=formats.counted,
        duration=formats.duration,
        dollars=formats.dollars,
        number=formats.number,
        percent=formats.percent,
        p_value=formats.p_value,
        shown=values.shown,
        preview=values.preview,
        json=values.compact,
        marked=differences.marked,
    )
    return templates
