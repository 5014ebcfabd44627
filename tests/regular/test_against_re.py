import random
import re

from goodform.regular.pattern import Pattern
from goodform.regular.search import matches


def random_pattern(rng, depth=2):
    def atom():
        if depth and rng.random() < 0.35:
            inner = random_pattern(rng, depth - 1)
            if rng.random() < 0.3:
                return f"({rng.choice(['?=', '?!'])}{inner})"
            return f"({inner}){rng.choice(['', '?', '*', '{2}'])}"
        if rng.random() < 0.2:
            return rng.choice("^$")
        return rng.choice(["a", "b", ".", "[^a]", r"\d"]) + rng.choice(["", "", "*", "+", "{1,2}"])

    options = ("".join(atom() for _ in range(rng.randrange(4))) for _ in range(rng.randint(1, 2)))
    return "|".join(options)


def test_patterns_mean_what_they_do_to_another_engine():
    rng, exact = random.Random(0), 0
    for source in (random_pattern(rng) for _ in range(600)):
        own, theirs = Pattern(source), re.compile(source)
        exact += own.exact
        for text in ("".join(rng.choices("ab1", k=rng.randrange(5))) for _ in range(20)):
            expected = theirs.search(text) is not None
            assert own.matches(text) == expected, (source, text)
            in_mask = matches(own.language, text)
            assert in_mask == expected or (in_mask and not own.exact), (source, text)
    assert exact > 300
