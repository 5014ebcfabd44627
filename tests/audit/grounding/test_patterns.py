import secrets

from goodform import text_caches
from goodform.audit.grounding import patterns
from tests.support.memory import holders_of


def word_searched_for():
    word = secrets.token_hex(6)
    assert list(patterns.matches(f"{word}son", f"Ann {word}son")) == [(4, 19)]
    return word


def test_a_values_pattern_is_gone_once_the_caches_are_emptied():
    word = word_searched_for()
    assert holders_of(word)
    text_caches.clear()
    assert holders_of(word) == []


def test_patterns_do_not_pile_up_over_a_long_job():
    word = word_searched_for()
    for number in range(patterns._PATTERNS_KEPT):
        list(patterns.matches(f"{word[:4]}-{number}", ""))
    assert holders_of(word) == []
