import pytest

from goodform.audit.auditor import Auditor
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import validated_contract
from goodform.documents.document import Document
from goodform.documents.page import Page
from tests.support.schemas import record

WORDS, NUMBER = {"type": "string"}, {"type": "number"}
DATE = WORDS | {"format": "date"}
ANSWER = {"who": "Alder Tools", "code": "AT-1041", "day": "2026-03-14", "sum": 186.5}

ENGLISH = "{who}\nInvoice no: {code}\nDate: {day}\nHammer 12.00\nTotal due: {sum} EUR"
LAYOUTS = [
    ENGLISH,
    "Invoice {code} from {who}, dated {day}, comes to {sum} EUR.",
    "{who} has sent invoice {code} of {day} for {sum} EUR in all.",
    "{who} | Invoice {code} | {day}\nParcel 38.00\nTotal {sum} USD",
    "{who}\nNumber | Issued | Payable\n{code} | {day} | {sum}",
    "{who}\nInvoice number\n{code}\nDate of issue\n{day}\nAmount\n{sum}",
    "{who}\nRechnung Nr. {code} vom {day}\nGesamtbetrag {sum} €",
    "{who}\nΤιμολόγιο: {code}\nΗμερομηνία: {day}\nΣύνολο: {sum}",  # noqa: RUF001
    "{who}\n請求書番号{code}\n発行日 {day}\n合計金額 {sum}円",
    "{who}\nرقم الفاتورة: {code}\nالتاريخ: {day}\nالمجموع: {sum}",  # noqa: RUF001
]


def written(layout=ENGLISH, **changes):
    values = ANSWER | changes
    return layout.format_map(values | {"sum": f"{values['sum']:.2f}"})


def schema_of(value, name=""):
    if isinstance(value, dict):
        return record(**{key: schema_of(member, key) for key, member in value.items()})
    if isinstance(value, list):
        return {"type": "array", "items": schema_of(value[0])}
    if isinstance(value, str):
        return DATE if name == "day" else WORDS
    return NUMBER


def flagged(text, data=ANSWER, pages=()):
    contract = validated_contract({"name": "c", "schema": schema_of(data)}, "the test")
    # No risk reaches this threshold, and it was chosen, so only this flags outright.
    auditor = Auditor(contract, "allow", Calibration(threshold=1, is_chosen=True), ())
    audits = auditor.judge(Document("1", "1", text, pages=pages), data, {}, audited=True).fields
    return {
        pointer
        for pointer, audit in audits.items()
        if audit.flagged and "several_documents" in audit.reasons
    }


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "other",
    [
        {"code": "AT-1042", "day": "2026-04-20", "sum": 73.2},
        {"code": "AT-1042", "sum": 73.2},
        {"code": "AT-1042"},
        {"who": "Birch Freight", "code": "77380", "day": "2026-04-20", "sum": 73.2},
        {"who": "Birch Freight", "code": "2026/88", "sum": 73.2},
    ],
)
def test_two_documents_are_flagged_whichever_was_read(layout, other):
    first, second = written(layout), written(layout, **other)
    gap = "\n\n" if "\n" in layout else " "
    assert flagged(first) == set()
    assert "/code" in flagged(first + gap + second)
    assert "/code" in flagged(second + gap + first)
    assert flagged(first + gap + first) == set()


def test_the_fields_that_differ_are_flagged():
    text = f"{written()}\n{written(code='AT-1042', sum=73.2)}"
    assert flagged(text) == {"/code", "/sum"}
    assert flagged(text, ANSWER | {"sum": 73.2}) == {"/code", "/sum"}


@pytest.mark.parametrize(
    "second",
    [
        "Birch Freight\nInvoice BF-22, issued 4 May 2026\nCrates\nTOTAL 73.20 GBP",
        "From: Birch Freight\nThanks. Invoice BF-22, dated 2026-02-19, comes to 73.20 EUR.",
        "Birch Freight\nInvoice no. BF-560\nAmount due: 73.20 USD",
        "Birch & Sons, invoice 7738. Hedge trimming: 73.20 GBP in all.",
    ],
)
def test_the_second_may_be_laid_out_in_another_way(second):
    first = "Alder Tools\nInvoice AT-1041, issued 14 March 2026\nHammers\nTotal due: 186.50 EUR"
    assert "/code" in flagged(f"{first}\n\n{second}")


def test_many_documents_are_flagged():
    others = [written(code=f"AT-20{n}", day=f"2026-05-{n}", sum=n) for n in range(13, 29)]
    assert flagged("\n".join([*others[:5], written(), *others[5:]])) == {"/code", "/day", "/sum"}


def test_documents_without_an_identifier_are_told_by_several_fields():
    data = {"name": "Ada Byron", "ward": "Cardiology", "day": "2026-03-14"}
    first = "Patient: Ada Byron\nWard: Cardiology\nAdmitted: 14 March 2026"
    second = "Patient: Tom Paine\nWard: Cardiology\nAdmitted: 2 avril 2026"
    assert flagged(f"{first}\n{second}", data) == {"/name", "/day"}
    assert flagged(f"{first}\nNext of kin\nPatient: Tom Paine", data) == set()


def test_receipts_that_word_their_totals_differently():
    data = {"day": "2026-03-14", "sum": 8.4}
    first = "KIOSK\n14/03/2026\nTOTAL INCL TAX 8.40\nCASH 10.00\nCHANGE 1.60"
    second = "CAFE\n20/04/2026\nGRAND TOTAL 3.10\nCASH 5.00\nCHANGE 1.90"
    assert flagged(f"{first}\n{second}", data) == {"/day", "/sum"}
    assert flagged(f"{first}\nTOTAL TAX 0.40\nOffer ends 30/04/2026", data) == set()


def test_an_issuers_own_identifier_may_repeat():
    layout = f"Tax ID: DE123456789\n{ENGLISH}"
    text = f"{written(layout)}\n{written(layout, code='AT-1042', sum=73.2)}"
    assert flagged(text, ANSWER | {"tax_id": "DE123456789"}) == {"/code", "/sum"}


def paged(*texts):
    starts = [sum(len(text) + 2 for text in texts[:number]) for number in range(len(texts))]
    return flagged("\n\n".join(texts), pages=tuple(map(Page, starts)))


def test_pages_that_repeat_a_header_are_one_document():
    header = "Alder Tools\nInvoice no: {}\nDate: 2026-03-14 | Page {} of 2\n"
    pages = [
        header.format("AT-1041", 1) + "Date: 2026-03-01 Hammer 100.00\nTotal due: 100.00",
        header.format("AT-1041", 2) + "Date: 2026-03-02 Saw 86.50\nTotal due: 186.50",
    ]
    assert paged(*pages) == set()
    more = [
        header.format("AT-1042", 1) + "Nails 9.00",
        header.format("AT-1042", 2) + "Total due: 9.00",
    ]
    assert "/code" in paged(*pages, *more)


@pytest.mark.parametrize(
    "rest",
    [
        "This replaces invoice no: AT-0999, date: 2026-01-20.",
        "Customer no: 55021\nPay by 2026-04-14 to deduct 3.73",
        "Order no: PO-77\nOrder date: 2026-02-20\nSubtotal 150.00\nTotal tax 36.50",
        "Payment slip\nInvoice no: AT-1041\nDate: 2026-04-14\nTotal due: 190.00",
    ],
)
def test_what_one_document_says_besides(rest):
    assert flagged(f"{written()}\n{rest}") == set()


@pytest.mark.parametrize("buyer_at", ["top", "foot"])
def test_a_second_partys_details_are_no_second_document(buyer_at):
    seller, buyer = "Name: Alder Tools\nTax ID: DE123456789", "Name: Elm Ltd\nTax ID: DE987654321"
    body = written(ENGLISH.removeprefix("{who}\n"))
    parts = (seller, buyer, body) if buyer_at == "top" else (seller, body, buyer)
    assert flagged("\n".join(parts), ANSWER | {"tax_id": "DE123456789"}) == set()


def test_line_items_are_no_documents():
    lines = [{"code": f"X-10{n}", "day": f"2026-02-1{n}", "sum": n + 0.25} for n in range(3, 6)]
    rows = "\n".join("Ref: {code} Date: {day} Total: {sum}".format_map(line) for line in lines)
    text = f"Alder Tools\nRef: AT-1041\nDate: 2026-03-14\n{rows}\nTotal: 186.50"
    assert flagged(text, ANSWER | {"lines": lines}) == set()
    rows = "\n".join("Ref: {code} Hammer {sum}".format_map(line) for line in lines)
    assert flagged(f"Alder Tools\nRef: AT-1041\nDate: 2026-03-14\n{rows}\nTotal: 186.50") == set()


def test_a_schema_that_takes_a_list_of_documents_is_left_alone():
    other = ANSWER | {"code": "AT-1042", "day": "2026-04-20", "sum": 73.2}
    text = f"{written()}\n{written(**other)}"
    assert flagged(text, [ANSWER, other]) == set()
    assert flagged(text, {"all": [ANSWER, other]}) == set()
