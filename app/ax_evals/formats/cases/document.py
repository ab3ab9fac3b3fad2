"""Finding the cases in a JSON or YAML document: a list, or an object that holds one list of cases."""

from collections.abc import Iterable, Iterator

from ax_evals.formats.cases.columns import INPUT_NAMES, is_case, listed
from ax_evals.formats.cases.source import BadRow, Row, Source


def cases_among(lists: Iterable[tuple[str, Iterator[Row]]], source: Source) -> Iterator[Row]:
    """The rows of the one list that holds cases. Each list is read once, before the next is asked for."""
    chosen: str | None = None
    names = []
    for name, rows in lists:
        names.append(name)
        if source.options.rows:
            # The outermost object's other fields may follow the list, which is streamed, so they are not inherited.
            is_wanted = name == source.options.rows.partition(".")[0]
            chosen = name if is_wanted else chosen
            yield from ((line, row if isinstance(row, BadRow) else {name: [row]}) for line, row in rows if is_wanted)
            continue
        first_line, passed_over, is_chosen = 0, 0, False
        unreadable = None
        for line, value in rows:
            if not is_chosen and is_case(value, source.options):
                if chosen is not None:
                    raise source.unreadable(
                        f"both {chosen!r} and {name!r} hold cases. Save each list as a file of its own.", line
                    )
                chosen, is_chosen = name, True
                source.notes.append(f"the cases are under {name!r}")
                if passed_over:
                    yield first_line, BadRow(f"{passed_over:,} of the first rows are unreadable or have no input")
            if is_chosen:
                yield line, value
            else:
                first_line, passed_over = first_line or line, passed_over + 1
                unreadable = unreadable or ((line, value) if isinstance(value, BadRow) else None)
        # An unreadable item may have been a case, so it is reported.
        if unreadable and not is_chosen:
            yield unreadable
    if chosen is None and source.options.rows:
        raise source.unreadable(f"--rows must start with one of its lists: {listed(names) or 'it has none'}.")
    if chosen is None:
        wanted = " or ".join(source.options.inputs or INPUT_NAMES)
        found = f"none of the lists {listed(names)} has" if names else "it holds no list of"
        raise source.unreadable(
            f"{found} objects with {wanted}. Name the input field with --input, or the path to nested rows with --rows."
        )
