"""The risk's weights where there are no labels, in log-odds. docs/audit.md says how they came."""

THRESHOLD = 0.15

WEIGHTS = {
    "base": -2.8,
    # What the model did.
    "unsure": 1.4,
    "null_unsure": 1.2,
    "wanted_null": 1.3,
    "forced": 1.3,
    "disagrees": 0.3,
    "reworded": -0.5,
    "independent_disagrees": 0.7,
    "independent_agrees": -0.3,
    "withheld": -0.5,
    "second_look": -0.5,
    # Whether the document holds the value.
    "not_in_text": 4.3,
    "choice_not_in_text": 1.9,
    "nearly_in_text": -1.7,
    "judgement": 0.3,
    "unmentioned": 3.4,
    "from_example": 1.5,
    "other_choice": 2.5,
    "ambiguous": 1.0,
    "against_locale": 4.0,
    # Where it stands.
    "shared_span": 1.6,
    "holds_span": 2.4,
    "long_text": 2.5,
    "own_label": -1.3,
    "several_labelled": 1.6,
    "no_label": 2.5,
    "other_label": 3.4,
    "label_elsewhere": 1.6,
    # Booleans, nulls and lists.
    "boolean": 0.5,
    "polarity_differs": 3.4,
    "null": 0.4,
    "null_unusual": 1.2,
    "null_choice_named": 3.9,
    "null_labelled_number": 4.1,
    "null_spare_number": 1.7,
    "null_spare_date": 3.0,
    "null_mentioned": 1.7,
    "lines_skipped": 2.0,
    # The rest of the record.
    "rule_failed": 2.0,
    "pieces_conflict": 2.0,
    "invalid_answer": 4.0,
}
