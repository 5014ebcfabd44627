"""What a file may cost, and how a reader says that it can't go on. docs/inputs.md lists these."""

ROW_CHARACTERS = 32 << 20
DOCUMENT_BYTES = 128 << 20
WORKBOOK_BYTES = 512 << 20
UNZIPPED_BYTES = 2 << 30
"""The contents of an Office file, and what is unpacked to disk: a member or gzipped Parquet."""
ROW_GROUP_BYTES = 8 << 30
GZIP_FREE_BYTES = 1 << 30
GZIP_RATIO = 200
"""How much a streamed gzip file or a zip archive may expand, once it has given GZIP_FREE_BYTES."""
PAGES = 5000
NESTING_DEPTH = 10
"""Of archives and emails within each other."""
ARCHIVE_MEMBERS = 100_000
ARCHIVE_DIRECTORY_BYTES = 32 << 20
NAME_CHARACTERS = 200
"""Of an attachment or a member. A longer name loses its start."""
PARSER_SECONDS = 300
PARSER_BYTES = 4 << 30


class UnreadableError(Exception):
    """Never leaves this package: it becomes a failed document or a FileError."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason


def too_large(what: str, limit: int) -> UnreadableError:
    return UnreadableError("too_large", f"{what} is over the limit of {limit / (1 << 20):,g} MiB")


def check_text_length(characters: int) -> None:
    if characters > DOCUMENT_BYTES:
        raise too_large("its text", DOCUMENT_BYTES)
