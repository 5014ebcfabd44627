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
    rng = random.Random(0)
    exact = 0
    for _ in range(600):
        source = random_pattern(rng)
        pattern = Pattern(source)
        reference = re.compile(source)
        if pattern.exact:
            exact += 1
        for _ in range(20):
            text = "".join(rng.choices("ab1", k=rng.randrange(5)))
            expected = reference.search(text) is not None
            assert pattern.matches(text) == expected, (source, text)
            in_mask = matches(pattern.language, text)
            assert in_mask == expected or (in_mask and not pattern.exact), (source, text)
    assert exact > 300
