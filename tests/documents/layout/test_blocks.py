import re
from pathlib import Path

import pytest

from tests.documents.layout.pages import on_one_line, paragraph, read_lines, stack, table

ADDRESS = ["Harbour Print Ltd", "12 Quay Street", "Whitby YO21 1DN", "England"]
OTHER_ADDRESS = ["Blumen Vogel", "Am Markt 7", "28195 Bremen"]
LABELS = ["Invoice number", "Date", "Terms"]
VALUES = ["HP-2041", "3 June 2026", "On receipt"]
ITEMS = ["Item | Qty | Price | Sum", "Posters | 20 | 2.00 | 40.00", "Design | | | 90.00"]
SENTENCES = [
    "The tenant keeps the garden tidy and clears the gutters before the winter comes each year.",
    "Any repair to the roof or to the outer walls falls to the landlord, who acts within a month.",
    "Neither party may end this lease early unless the other has agreed to it in writing first.",
]


def pairs(labels, values):
    return [f"{label} | {value}" for label, value in zip(labels, values, strict=True)]


@pytest.mark.parametrize("colon", ["", ":"])
@pytest.mark.parametrize(("top", "leading"), [(760, 12), (754, 12), (760, 16), (772, 20)])
def test_an_address_beside_the_number_and_date(colon, top, leading):
    labels = [label + colon for label in LABELS]
    assert read_lines(
        stack(50, 760, ADDRESS),
        stack(340, top, labels, leading),
        stack(520, top, VALUES, leading, "right"),
        table(700, ITEMS, [260, 70, 70, 70]),
    ) == [*ADDRESS, *pairs(labels, VALUES), *on_one_line(ITEMS)]


@pytest.mark.parametrize("colon", ["", ":"])
def test_a_name_without_a_postcode_beside_labelled_values(colon):
    name, labels = ["Harbour Print", "The Old Quay", "Whitby"], [label + colon for label in LABELS]
    lines = read_lines(stack(50, 760, name), stack(340, 760, labels), stack(430, 760, VALUES))
    assert lines == name + pairs(labels, VALUES)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    "party", [["Bill to:", "The Old Mill Cafe", "Kendal"], ["Mill Cafe", "4 Weir Lane", "Kendal"]]
)
@pytest.mark.parametrize(
    "other",
    [
        ["Invoice TG-1186", "Date: 8 May 2026", "Payable by bank transfer"],
        ["Invoice 1186", "Issued 8 May 2026"],
        ["Tarn Garden Supplies", "19 Fell Road", "Penrith"],
    ],
)
def test_an_address_without_a_postcode_beside_another_block(party, other, swapped):
    left, right = (other, party) if swapped else (party, other)
    lines = read_lines(
        stack(50, 760, left), stack(380, 760, right), table(700, ITEMS, [260, 70, 70, 70])
    )
    assert lines == [*left, *right, *on_one_line(ITEMS)]


@pytest.mark.parametrize("colon", ["", ":"])
def test_labelled_values_to_the_left_of_an_address(colon):
    labels = [label + colon for label in LABELS]
    lines = read_lines(stack(50, 760, labels), stack(140, 760, VALUES), stack(380, 760, ADDRESS))
    assert lines == pairs(labels, VALUES) + ADDRESS


@pytest.mark.parametrize("headings", [[], ["Bill to:", "Ship to:", "From:"], ["To", "Via", "From"]])
def test_addresses_side_by_side(headings):
    blocks = [
        headings[n : n + 1] + lines for n, lines in enumerate([ADDRESS, OTHER_ADDRESS, ADDRESS])
    ]
    lines = read_lines(*(stack(50 + 170 * n, 760, block) for n, block in enumerate(blocks)))
    assert lines == [line for block in blocks for line in block]


def test_a_small_table_beside_an_address():
    assert read_lines(
        stack(50, 760, ADDRESS),
        stack(380, 760, ["Date", "03/06/2026"]),
        stack(470, 760, ["Number", "2041"]),
    ) == [*ADDRESS, "Date | Number", "03/06/2026 | 2041"]


def test_pairs_without_colons_beside_pairs_with_them():
    labels, values, others = ["Ticket", "Cashier"], ["T-5521", "Ann"], ["Date: 3/6/26", "Till: 4"]
    lines = read_lines(stack(50, 700, labels), stack(150, 700, values), stack(220, 700, others))
    assert lines == pairs(labels, values) + others


def test_a_table_close_below_an_address_is_not_cut_with_it():
    assert read_lines(
        stack(50, 760, ADDRESS),
        stack(340, 760, LABELS),
        stack(440, 760, VALUES),
        table(722, ITEMS, [260, 70, 70, 70]),
    ) == [*ADDRESS, *pairs(LABELS, VALUES), *on_one_line(ITEMS)]


def test_bank_details_beside_the_totals():
    bank = ["Bank: Coast Savings", "Account: 4471 0032", "Reference: HP-2041"]
    labels, sums = ["Net", "Tax", "Total"], ["130.00", "26.00", "156.00"]
    lines = read_lines(stack(50, 300, bank), stack(400, 300, labels), stack(480, 300, sums))
    assert lines == bank + pairs(labels, sums)


@pytest.mark.parametrize("leading", [13, 26])
def test_signature_blocks(leading):
    left = ["HARBOUR PRINT LTD", "By: /s/ Ann Lee", "Name: Ann Lee", "Title: Director"]
    right = ["BLUMEN VOGEL", "By: /s/ Jo Vogel", "Name: Jo Vogel", "Title: Owner"]
    assert read_lines(
        stack(50, 330, [SENTENCES[0]]),
        *(stack(x, 300, block[:1]) for x, block in [(50, left), (320, right)]),
        *(stack(x, 264, block[1:], leading) for x, block in [(50, left), (320, right)]),
    ) == [SENTENCES[0], *left, *right]


@pytest.mark.parametrize("raised", [0, 2])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        (LABELS, VALUES),
        (["Name:", "Note:", "Town:"], ["Ann Lee", "Ask: the porter", "Leeds"]),
        (["Name", "Street", "Town"], ADDRESS[:3]),
        (["12 Oak shelves", "Desk model 40212", "2 Lamps"], ["80.00", "210.00", "19.00"]),
        (["Ann Lee", "Jo Vogel", "Sam Hill"], ["Director", "Owner", "Clerk"]),
        (
            ["Deliver the goods to the site", "Send the invoice to the office"],
            ["Within ten days of the order", "On the last day of the month"],
        ),
    ],
)
def test_pairs_stay_on_their_lines(left, right, raised):
    lines = read_lines(stack(50, 700, left, 14), stack(300, 700 + raised, right, 14))
    assert lines == pairs(left, right)


@pytest.mark.parametrize("justified", [False, True])
@pytest.mark.parametrize(("count", "width"), [(2, 230), (3, 150), (4, 115)])
def test_columns_of_prose_between_a_title_and_a_footer(count, width, justified):
    wide = "This line runs across the whole of the page, from the left margin to the right one."
    texts = [" ".join(SENTENCES[n % 3 :] + SENTENCES[: n % 3]) for n in range(count)]
    columns = [
        paragraph(50 + n * (width + 14), 700, width, text, alignment=4 if justified else 0)
        for n, text in enumerate(texts)
    ]
    lines = read_lines(stack(50, 704, [wide]), *reversed(columns), stack(50, 400, [wide]))
    assert " ".join(lines) == " ".join([wide, *texts, wide])


def test_columns_go_on_past_a_blank_line_that_both_have():
    places = [(50, 700), (50, 660), (50, 620), (310, 700), (310, 660)]
    texts = (SENTENCES * 2)[:5]
    drawings = [paragraph(x, y, 230, text) for (x, y), text in zip(places, texts, strict=True)]
    assert " ".join(read_lines(*drawings)) == " ".join(texts)


def test_two_lines_a_column():
    left = ["We will collect the empty crates from", "the yard in York and"]
    right = ["credit their value to the account of", "Harbour Print within a week."]
    assert read_lines(stack(50, 700, left), stack(320, 700, right)) == left + right


@pytest.mark.parametrize("marks", [["1.", "1.1", "1.2"], ["(a)", "(b)", "(iv)"], ["•"] * 3])
@pytest.mark.parametrize("lefts", [[50], [50, 310]])
def test_clauses_with_hanging_indents(marks, lefts):
    drawings, clauses = [], []
    for x in lefts:
        for n, (mark, text) in enumerate(zip(marks, SENTENCES, strict=True)):
            top = 700 - 42 * n
            drawings += [stack(x, top - 10, [mark]), paragraph(x + 30, top, 200, text)]
            clauses += [mark, text]
    assert " ".join(read_lines(*drawings)) == " ".join(clauses)


def test_the_stretched_spaces_of_a_justified_line_part_no_cells():
    text = "The parties hereby agree that the counterrevolutionaries shall all be paid in full."
    assert " ".join(read_lines(paragraph(50, 700, 195, text, alignment=4))) == text


def test_the_example_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs" / "layout.md").read_text(encoding="utf-8")
    page, text = (block.splitlines() for block in re.findall(r"```text\n(.*?)```", manual, re.S))
    assert read_lines(lambda canvas: canvas.setFont("Courier", 10), stack(50, 700, page)) == text
