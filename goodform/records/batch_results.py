"""The output and error files of an `openai-batch` run."""

from goodform.records.batch_record import BatchRecord
from goodform.records.run_folder import RunFolder, to_lines

OUTPUT_FILE = "output.jsonl"
ERROR_FILE = "errors.jsonl"


def write_batch_results(folder: RunFolder) -> None:
    output, errors = folder.path / OUTPUT_FILE, folder.path / ERROR_FILE
    with output.writing() as succeeded, errors.writing() as failed:
        for record in folder.records_as(BatchRecord.from_json):
            file = succeeded if record.status == "ok" else failed
            file.write(to_lines([record.to_output_line()]))
