"""Records of real files, with the boxes of their words."""

import io

from goodform.documents.readers import ReadOptions, read_documents
from goodform.records.record import ContractId, FieldAudit, Record
from tests.support.receipts import TOTAL
from tests.support.review.runs import DATA


def span_in(document, words):
    start = document.text.index(words)
    return start, start + len(words)


def paged_record(content, label):
    """The receipt in this file, with its total flagged."""
    documents = read_documents(io.BytesIO(content), label, ReadOptions())
    [document] = [each for each in documents if TOTAL in each.text]
    fields = {"/total": FieldAudit(0.9, True, ("low_probability",), span_in(document, TOTAL))}
    return Record(document, ContractId("invoice", 1), True, DATA | {"total": 186.5}, fields)
