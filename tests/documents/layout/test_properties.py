import cProfile
import pstats
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goodform.documents.layout import DrawnWord, TextRun, in_reading_order
from goodform.documents.page import Box
from tests.documents.layout.pages import lines_from, runs_in, stack
from tests.documents.layout.test_right_to_left import page
from tests.documents.readers.files import pdf

TEXTS = [
    *("Total", "Unit price", "Name:", "Date: 3 May", "•", "1.", "2", "45.10", "03/06/2026"),
    *("12 Quay Street", "28195 Bremen", "and so the line runs on", "מחיר כולל", "東京都"),
]


def run(text, left, baseline, height=10.0, width=None):
    words = [DrawnWord(word, Box(0, 0, 1, 1)) for word in text.split()]
    right = left + (height / 2 * len(text) if width is None else width)
    return TextRun(words, left, right, baseline, height)


LENGTHS = st.floats(0, 300)
ANYWHERE = st.builds(run, st.sampled_from(["", *TEXTS]), LENGTHS, LENGTHS, LENGTHS, LENGTHS)
ON_A_GRID = st.builds(
    run,
    st.sampled_from(TEXTS),
    st.integers(0, 6).map(lambda column: 70 * column),
    st.integers(0, 14).map(lambda line: 6 * line),
)


def assert_has_each_word_once(runs):
    read = [id(word) for _, word in in_reading_order(runs)]
    assert sorted(read) == sorted(id(word) for each in runs for word in each.words)


@settings(max_examples=300, deadline=None)
@given(st.lists(ANYWHERE | ON_A_GRID, max_size=40) | st.lists(ON_A_GRID, min_size=10, max_size=40))
def test_no_word_is_lost_or_repeated(runs):
    assert_has_each_word_once(runs)


@settings(deadline=None)
@given(st.lists(ON_A_GRID, max_size=40), st.randoms())
def test_the_text_depends_on_neither_the_order_of_the_runs_nor_their_unit(runs, chance):
    scaled = [TextRun(r.words, 4 * r.left, 4 * r.right, 4 * r.baseline, 4 * r.height) for r in runs]
    chance.shuffle(scaled)
    assert lines_from(scaled) == lines_from(runs)


@settings(deadline=None)
@given(st.lists(st.text("אבגرقم ab12.,-%", min_size=2, max_size=20), min_size=1, max_size=4))
def test_no_character_of_a_text_layer_is_lost_or_repeated(texts):
    drawn = [(500 - 130 * number, 700, text) for number, text in enumerate(texts)]
    read = "".join(word.text for each in runs_in(page(*drawn)) for word in each.words)
    assert sorted(read) == sorted("".join(texts).replace(" ", ""))


def test_a_pair_stays_together_when_other_text_is_nearly_level_with_it():
    runs = [run("Page", 400, 106), run("Copy", 300, 105), run("Buyer", 0, 101), run("Ann", 60, 100)]
    assert lines_from(runs) == ["Copy | Page", "Buyer | Ann"]


def test_a_word_is_boxed_from_its_first_letter_to_its_last():
    [line] = runs_in(pdf(stack(100, 700, ["Harbour 2041"])))
    edges = [edge * 595 for word in line.words for edge in (word.box.left, word.box.right)]
    assert edges == pytest.approx([100, 143.4, 146.7, 173.4], abs=0.5)


def scattered(count):
    chance, side = random.Random(0), 30 * count**0.5
    return [
        run(chance.choice(TEXTS), chance.uniform(0, 4 * side), chance.uniform(0, side))
        for _ in range(count)
    ]


PAGES = {
    "table": lambda count: [run("45.10", n % 8 * 60, n // 8 * -14) for n in range(count)],
    "square": lambda count: [run("Name:", n % 140 * 60, n // 140 * -14) for n in range(count)],
    "one line": lambda count: [run("Total", n * 60, 0) for n in range(count)],
    "one cell": lambda count: [run("Total", n * 27, 0) for n in range(count)],
    "one spot": lambda count: [run("Total", 0, 0) for n in range(count)],
    "stairs": lambda count: [run("Name: Ann", n * 60, n * -12) for n in range(count)],
    "columns": lambda count: [run(TEXTS[11], n % 4 * 150, n // 4 * -12) for n in range(count)],
    "bands": lambda count: [
        run("Name: Ann", n % 2 * 150, n // 2 * -12 - n // 4 * 20) for n in range(count)
    ],
    "wrapped": lambda count: [
        *(run(text, n * 200, 12) for n, text in enumerate(["1", "Desk", "45.10"])),
        *(run("and so on", 200, n * -12) for n in range(count)),
    ],
    "scattered": scattered,
}


@pytest.mark.parametrize("name", PAGES)
def test_the_work_grows_in_proportion_to_the_runs(name):
    def calls(count):
        profile = cProfile.Profile()
        profile.runcall(assert_has_each_word_once, PAGES[name](count))
        return pstats.Stats(profile).total_calls

    # Quadratic work would take a hundred times as many.
    assert calls(3_000) < 20 * calls(300)
