name: invoice
version: 1
schema: invoice.schema.json
instructions: The documents are invoices and receipts from small businesses.
rules:
  - {name: total_is_positive, check: "total > 0"}
examples:
  - text: "Invoice 5102 from Larkfield Signs, 3 September 2025. We will confirm the price next week."
    data: {supplier: Larkfield Signs, invoice_number: "5102", date: 2025-09-03, total: null, payment: null}
  - text: "Copper Kettle Repairs\nNew heating element\nTotal 59.90 GBP\nPaid in cash"
    data: {supplier: Copper Kettle Repairs, invoice_number: null, date: null, total: 59.9, payment: cash}
  - text: "Millbrook Bakery\nInvoice MB-310\nDate: 17 June 2025\nRolls for 60 guests: 84.00 EUR, paid by card."
    data: {supplier: Millbrook Bakery, invoice_number: MB-310, date: 2025-06-17, total: 84.00, payment: card}
