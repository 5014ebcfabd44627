"""The text of an .odt file in reading order, as it is with tracked changes accepted."""

import io

from goodform.documents.readers.file_text import FileText
from goodform.documents.readers.office import markup
from goodform.documents.readers.office.odf_text import OdfReader
from goodform.documents.readers.office.package import Package


def read(data: bytes) -> FileText:
    reader = OdfReader(Package(io.BytesIO(data)))
    body = reader.blocks(reader.content.iterfind("body"))
    headers, footers = map(markup.without_repeats, reader.margins())
    return reader.pictures.to_file_text([*headers, body, "\n".join(reader.notes), *footers])
