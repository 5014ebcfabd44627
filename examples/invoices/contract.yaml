name: invoice
version: 1
schema: invoice.schema.json
instructions: The documents are invoices and receipts from small businesses.
examples:
  - text: "Millbrook Bakery, invoice MB-310 of 17 June 2025. Rolls for 60 guests: 84.00 EUR, paid by card."
    data: {supplier: Millbrook Bakery, invoice_number: MB-310, date: 2025-06-17, total: 84.0, payment: card}
  - text: "Copper Kettle Repairs\nNew heating element\nTotal 59.90 GBP"
    data: {supplier: Copper Kettle Repairs, invoice_number: null, date: null, total: 59.9, payment: null}
  - text: "Invoice 5102 from Larkfield Signs, 2025-09-03. We will confirm the price next week."
    data: {supplier: Larkfield Signs, invoice_number: "5102", date: 2025-09-03, total: null, payment: null}
