import random

from ax_evals.server.web.console.differences import marked, stretches


def test_the_stretches_of_any_two_texts_add_up_to_them():
    chance = random.Random(1)
    for _ in range(3000):
        before, after = ("".join(chance.choices(["a", "b ", " ", "語", "\n"], k=chance.randrange(30))) for _ in "ab")
        assert ["".join(side) for side in zip(*stretches(before, after), strict=True)] == [before, after]


def test_a_change_of_type_is_marked_and_markup_stays_text():
    assert marked(18, "18") == ("<pre><del>18</del></pre>", "<pre><ins>&#34;18&#34;</ins></pre>")
    assert "<b>" not in "".join(marked("<b>" * 500 + "x", "<b>" * 500 + "y<b>"))
