import pytest

from goodform.audit.grounding.search import find_all
from goodform.audit.grounding.text_index import TextIndex


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    ("value", "written", "is_found"),
    [
        ("Coastal Engineering Limited", "Coastal Engi-\nneering Limited", True),
        ("Coastal Engineering Limited", "COASTAL ENGI- \r\n   NEERING LIM-\nITED", True),
        ("Engineering", "Engi- neering", True),
        ("Engineering", "Engi\u00adneer\u00ad\ning", True),
        ("Übergrößen", "Über\u2010\ngrößen", True),
        ("Smith-Jones", "Smith-\nJones", True),
        ("2021-2022", "2021-\n2022", True),
        ("20212022", "2021-\n2022", False),
        ("A12", "A-\n12", False),
        ("resign", "re-sign", False),
        ("therapist", "the\nrapist", False),
        ("Engineer", "Engi-\nneering", False),
    ],
)
def test_a_word_split_at_the_end_of_a_line(value, written, is_found, indexed):
    text = f"It was for {written} in the end."
    spans = find_all(value, text, index=TextIndex(text) if indexed else None)
    assert [text[start:end] for start, end in spans] == ([written] if is_found else [])
