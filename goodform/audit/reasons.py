"""Why a field is flagged, in words for a reviewer."""

import enum

_FAINT = True


@enum.unique
class Reason(enum.Enum):
    """A record lists reasons in this order, after those for which a person is demanded.

    A faint reason is so common that it is worth giving only for a field that is flagged.
    """

    ALWAYS_REVIEW = "the contract always sends it to a person"
    REQUIRED_ABSENT = "required, but the document lacks it"
    UNREAD_PAGES = "some pages are scans, and were not read"
    UNREAD_PICTURES = "some pictures may hold text, and were not read"
    SEVERAL_DOCUMENTS = "the file seems to hold several documents, and the schema takes one"
    RULE_SKIPPED = "a rule could not be checked, because this required value is missing"
    EMPTY_ITEM = "this item of the list lacks a required value"
    DISAGREES = "the model answers otherwise without the schema"
    MODELS_DISAGREE = "the two models that read it give different values"
    INDEPENDENT_DISAGREES = "the model answers otherwise when asked in other words"
    WITHHELD = "the model wrote a value that the document does not support, so it was left out"
    NOT_IN_TEXT = "not found in the document"
    SIGN_DIFFERS = "the document gives this number the other sign"
    LOW_OCR_CONFIDENCE = "OCR was unsure of these characters, so compare them with the page"
    FROM_EXAMPLE = "seems to be copied from an example"
    MAYBE_MISSED = "null, but the document seems to state it", _FAINT
    PARTLY_READ = "the model saw only some passages, and the rest may hold more"
    CLOSE_ALTERNATIVE = "another value in the document is nearly as likely"
    ITEMS_MISSING = "the list may lack items"
    OTHER_CHOICE = "the document names another of its choices"
    OTHER_LABEL = "the document seems to give this value for something else"
    SHARED_SPAN = "another field takes the same place in the document"
    NO_LABEL = "no label in the document ties this number to the field", _FAINT
    SEVERAL_VALUES = "the document gives several numbers for it", _FAINT
    LONG_TEXT = "a long passage, whose start or end may be off", _FAINT
    UNMENTIONED = "the document does not seem to speak of it", _FAINT
    POLARITY_DIFFERS = "the document seems to say the opposite"
    AMBIGUOUS = "the document's spelling has two readings, and no locale settles it"
    AGAINST_LOCALE = "under the contract's locale, the document's spelling means something else"
    RULE_FAILED = "a rule over this field failed"
    PIECES_CONFLICT = "the pieces of this long document don't agree on it"
    INVALID_ANSWER = "the model gave no valid value, and this one was put in its place"
    SECOND_LOOK = "the model first said null, and gave this when asked again"
    WANTED_NULL = "the model leaned towards leaving it empty"
    LOW_PROBABILITY = "the model was unsure, or wanted something else"

    def __init__(self, words: str, is_faint: bool = False) -> None:
        # Records store the code, so a member can't be renamed.
        self.code = self.name.lower()
        self.words = words
        self.is_faint = is_faint
        self.rank = len(type(self).__members__)


REASONS = {reason.code: reason.words for reason in Reason}
