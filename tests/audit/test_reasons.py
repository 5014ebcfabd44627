import subprocess
import sys

from goodform.audit.reasons import REASONS, Reason


def test_reasons_keep_the_codes_and_order_that_records_store():
    codes = """
        always_review required_absent unread_pages unread_pictures several_documents rule_skipped
        empty_item disagrees models_disagree
        independent_disagrees withheld not_in_text sign_differs
        low_ocr_confidence from_example maybe_missed partly_read close_alternative items_missing
        other_choice other_label shared_span
        no_label several_values long_text unmentioned polarity_differs ambiguous against_locale
        rule_failed pieces_conflict invalid_answer second_look wanted_null low_probability
    """
    ranked = sorted(Reason, key=lambda reason: reason.rank, reverse=True)
    assert [reason.code for reason in reversed(ranked)] == list(REASONS) == codes.split()


def test_the_words_can_be_had_without_loading_the_audit():
    code = "import sys, goodform.audit.reasons; assert 'regex' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
