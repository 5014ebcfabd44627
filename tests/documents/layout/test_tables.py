import pytest

from tests.documents.layout.pages import on_one_line, paragraph, read_lines, stack, table

STATEMENT = [
    "Date | Details | Debit | Credit | Balance",
    " | Brought forward | | | 2,000.00",
    "04 Jun | Bakery | 12.40 | | 1,987.60",
    "05 Jun | Wages | | 1,512.40 | 3,500.00",
    " | Chemist | 8.00 | | ",
    " | Interest | | 0.35 | 3,492.35",
]
WIDTHS = [60, 170, 85, 85, 85]
NO_PADDING = [(f"{edge}PADDING", (0, 0), (-1, -1), 0) for edge in ("TOP", "BOTTOM")]


def aligned(how, first_row=0, last_row=-1):
    return "ALIGN", (2, first_row), (-1, last_row), how


@pytest.mark.parametrize("values", ["LEFT", "CENTRE", "RIGHT"])
@pytest.mark.parametrize("header", ["LEFT", "CENTRE", "RIGHT"])
def test_an_amount_stays_under_its_heading(header, values):
    drawn = table(700, STATEMENT, WIDTHS, aligned(header, 0, 0), aligned(values, 1))
    assert read_lines(drawn) == on_one_line(STATEMENT)


def test_a_table_without_its_header_keeps_empty_cells():
    rows = STATEMENT[2:]
    assert read_lines(table(700, rows, WIDTHS, aligned("RIGHT"))) == on_one_line(rows)


def test_a_column_that_is_empty_throughout_keeps_its_place():
    rows = [STATEMENT[0], STATEMENT[3], STATEMENT[5]]
    assert read_lines(table(700, rows, WIDTHS, aligned("RIGHT"))) == on_one_line(rows)


def test_a_table_of_words_keeps_empty_cells():
    rows = ["Name | Monday | Tuesday | Friday", "Ann | early | | late", "Bo | | late | early"]
    assert read_lines(table(700, rows, [90] * 4)) == on_one_line(rows)


def test_figures_under_years():
    rows = [
        " | Note | 2025 | 2024",
        "Sales | 3 | 1,200 | 900",
        "Grants | | | 40",
        "Rent | | (75) |",
    ]
    assert read_lines(table(700, rows, [200, 50, 70, 70], aligned("RIGHT"))) == on_one_line(rows)


ITEMS = [
    "Item\ncode | Description | Qty | Unit\nprice | Net\namount",
    "A-100 | Oak shelf with brass\nbrackets and screws | 2 | 40.00 | 80.00",
    "B-205 | Delivery | | | 15.00",
    "C-310 | Pine desk\nColour: white\nMade to measure | 1 | 210.00 | 210.00",
    "D-415 | Lamp | 3 | 9.50 | 28.50",
]


@pytest.mark.parametrize("valign", ["TOP", "MIDDLE", "BOTTOM"])
@pytest.mark.parametrize("first_column", [0, 1])
def test_wrapped_cells_and_headings_stay_in_their_rows(valign, first_column):
    rows = ["|".join(row.split("|")[first_column:]) for row in ITEMS]
    style = ("VALIGN", (0, 0), (-1, -1), valign), aligned("RIGHT")
    assert read_lines(table(700, rows, WIDTHS[first_column:], *style)) == on_one_line(rows)


def test_wrapped_cells_where_rows_are_no_further_apart_than_lines():
    drawn = table(700, ITEMS, WIDTHS, ("VALIGN", (0, 0), (-1, -1), "TOP"), *NO_PADDING)
    assert read_lines(drawn) == on_one_line(ITEMS)


def test_several_cells_of_a_row_wrap():
    rows = [
        "Date | Payee | Purpose | Amount",
        "02/06/2026\n14:30 | Hill Farm\nDairy | Milk for the\ncanteen | 31.20",
        "03/06/2026\n09:05 | Post Office | Stamps | 8.00",
        "04/06/2026\n11:15 | Town Hall | Licence | 70.00",
    ]
    drawn = table(700, rows, [90, 120, 120, 70], ("VALIGN", (0, 0), (-1, -1), "TOP"))
    assert read_lines(drawn) == on_one_line(rows)


@pytest.mark.parametrize("style", [[], NO_PADDING])
def test_a_subheading_is_no_wrapped_cell(style):
    rows = [
        "Item | Qty | Price",
        "Parts | |",
        "Valve | 2 | 8.00",
        "Labour | |",
        "Fitting | | 30.00",
    ]
    assert read_lines(table(700, rows, [200, 60, 60], *style)) == on_one_line(rows)


def test_a_table_goes_on_after_a_note_across_its_columns():
    note = "Payments below this line had not cleared when the statement was printed"
    rows = [*STATEMENT[:3], f"{note} | | | |", *STATEMENT[3:]]
    assert read_lines(table(700, rows, WIDTHS, aligned("RIGHT"))) == on_one_line(rows)


def test_text_around_a_table_stays_out_of_it():
    assert read_lines(
        stack(56, 702, ["Statement"]),
        table(700, STATEMENT, WIDTHS, aligned("RIGHT")),
        stack(56, 580, ["Thank you"]),
        stack(500, 40, ["2"]),
    ) == ["Statement", *on_one_line(STATEMENT), "Thank you", "2"]


@pytest.mark.parametrize("right", [300, 359, 444])
def test_totals_below_a_table_are_pairs_and_open_no_column(right):
    rows = [ITEMS[0], ITEMS[2], ITEMS[4], "E-520 | Stool | 2 | 12.00 | 24.00"]
    assert read_lines(
        table(700, rows, WIDTHS, aligned("RIGHT")),
        stack(right, 600, ["Net", "Total"], 16, "right"),
        stack(529, 600, ["67.50", "81.00"], 16, "right"),
    ) == [*on_one_line(rows), "Net | 67.50", "Total | 81.00"]


def test_two_columns_of_amounts_that_never_share_a_row():
    rows = ["Details | Debit | Credit", "Bakery | 12.40 |", "Wages | | 900.00", "Refund | | 3.00"]
    assert read_lines(table(700, rows, [150, 80, 80])) == on_one_line(rows)


def test_an_item_close_below_the_header_is_no_part_of_it():
    assert read_lines(
        stack(50, 700, ["Item", "100234 Rice with two sides", "", "100871 Tea"]),
        stack(140, 700, ["Qty", "", "1", "", "2"]),
        stack(200, 700, ["Total", "", "7.10", "", "3.00"]),
    ) == ["Item | Qty | Total", "100234 Rice with two sides", "| 1 | 7.10", "100871 Tea | 2 | 3.00"]


@pytest.mark.parametrize("valign", ["TOP", "MIDDLE"])
def test_a_table_of_two_columns_wraps_too(valign):
    rows = ["Work | Fee", "Survey of the\nNorth Field | 400.00", "Travel | 20.00", "Maps | 8.00"]
    drawn = table(700, rows, [200, 80], ("VALIGN", (0, 0), (-1, -1), valign))
    assert read_lines(drawn) == on_one_line(rows)


def test_a_currency_sign_that_stands_off_is_no_column():
    assert read_lines(
        stack(50, 686, ["Sales", "Grants"], 14),
        *(stack(x, 686, ["$"]) for x in (200, 300)),
        stack(260, 700, ["2025", "1,200"], 14, "right"),
        stack(360, 700, ["2024", "900", "40"], 14, "right"),
    ) == ["| 2025 | 2024", "Sales | $ 1,200 | $ 900", "Grants | | 40"]


def test_a_label_without_an_amount_is_a_row_among_closely_set_ones():
    loose = ["Item | Qty | Price | Sum", "Desk | 1 | 90.00 | 90.00", "Lamp | 1 | 10.00 | 10.00"]
    spaced = [
        stack(50 + 100 * n, 700, [row.split(" | ")[n] for row in loose], 30) for n in range(4)
    ]
    assert read_lines(
        *spaced,
        stack(50, 610, ["Goods", "Discount", "Net", "Tax", "Total"]),
        stack(350, 610, ["100.00", "", "100.00", "20.00", "120.00"]),
    )[3:6] == ["Goods | | | 100.00", "Discount", "Net | | | 100.00"]


def test_each_table_has_its_own_columns():
    rates = ["Rate | From | To | Fee", "1.5% | 01 Jun | | 4.00", "2.0% | | 30 Jun | 5.00"]
    lines = read_lines(table(700, STATEMENT, WIDTHS), table(585, rates, [110, 80, 150, 60]))
    assert lines == on_one_line(STATEMENT + rates)


def test_headings_that_are_only_a_space_apart():
    assert read_lines(
        stack(50, 700, ["Item", "Nails", "Glue"]),
        stack(200, 700, ["Quantity Discount"]),
        stack(215, 688, ["200", "3"]),
        stack(255, 688, ["5%"]),
        stack(330, 700, ["Sum", "4.00", "9.00"]),
    ) == ["Item | Quantity | Discount | Sum", "Nails | 200 | 5% | 4.00", "Glue | 3 | | 9.00"]


def test_a_form_is_not_padded_and_its_fields_are_not_joined():
    rows = ["Customer | Ann Lee", "Reference |", "Terms | Thirty days", "Carrier | Own van"]
    assert read_lines(table(700, rows, [90, 200], *NO_PADDING)) == on_one_line(rows)


def test_a_receipt_keeps_each_name_above_its_own_figures():
    assert read_lines(
        stack(50, 700, ["Tea", "50012", "Soap", "50377"]),
        stack(120, 688, ["2", "", "1"]),
        stack(160, 688, ["1.50", "", "0.90"]),
        stack(210, 688, ["3.00", "", "0.90"]),
    ) == ["Tea", "50012 | 2 | 1.50 | 3.00", "Soap", "50377 | 1 | 0.90 | 0.90"]


def test_paragraphs_in_a_table_are_not_columns_of_prose():
    risk = "The river may flood the lower field in the spring and ruin the crop"
    remedy = "We will raise the bank along the whole of the eastern side this year"
    drawings = [stack(x, 720, [text]) for x, text in [(50, "No."), (90, "Risk"), (280, "Remedy")]]
    for number, top in enumerate([710, 675, 640], 1):
        drawings += [stack(50, top - 10, [str(number)]), paragraph(90, top, 160, risk)]
        drawings += [paragraph(280, top, 170, remedy)]
    rows = [f"{number} | {risk} | {remedy}" for number in (1, 2, 3)]
    assert read_lines(*drawings) == ["No. | Risk | Remedy", *rows]
