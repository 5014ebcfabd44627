"""Measures the reading of scans and PDFs: recall, boxes, time and memory.

    python -m benchmarks.ocr DATA [scans] [turned] [peer] [layers] [pages] [--before REVISION]

DATA holds `scans`, `forms` and `nda`, each with `files/`. A line of `scans/gold.jsonl` is
{"id", "gold", "boxes"}. CPU time includes that of child processes.
"""

import argparse
import io
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from benchmarks.upgrade import check_out
from goodform.audit.auditor import Auditor
from goodform.contracts.contract import contract_from_schema
from goodform.documents.document import Document
from goodform.documents.page import Box
from goodform.documents.readers import ReadOptions, read_documents

PARTS = ("scans", "turned", "peer", "layers", "pages")
ROUNDS = 3

# Run in a new process, so that starting the parsers and loading OCR's models count too.
READ_FILES = """
import json, sys, psutil
from goodform.documents.readers import ReadOptions, read_documents
for name in sys.argv[1:]:
    with open(name, "rb") as file:
        assert not any(each.failure for each in read_documents(file, name, ReadOptions()))
tree = [psutil.Process(), *psutil.Process().children()]
status = [open(f"/proc/{each.pid}/status").read() for each in tree]
peaks = [int(text.split("VmHWM:")[1].split()[0]) / 1024 for text in status]
print(json.dumps([sum(sum(each.cpu_times()[:2]) for each in tree), sum(peaks)]))
"""


class Scans:
    def __init__(self, data: Path) -> None:
        folder = data / "scans"
        self.rows = [json.loads(line) for line in (folder / "gold.jsonl").read_bytes().splitlines()]
        self.files = [folder / "files" / row["id"] for row in self.rows]
        contract = contract_from_schema(data / "sroie/schema.json")
        self._auditor = Auditor(contract, "allow", contract.calibration, [])

    def score(self, documents: list[Document], turns: int = 0) -> Counter[str]:
        """The labelled values stand in for a model's answer, and the audit finds their spans."""
        counts: Counter[str] = Counter()
        for row, file, document in zip(self.rows, self.files, documents, strict=True):
            audits = self._auditor.judge(document, row["gold"], {}, audited=True).fields
            for name, value in row["gold"].items():
                span = audits[f"/{name}"].span
                counts["values"] += 1
                if name not in row["boxes"]:
                    counts["found"] += _letters(value) in _letters(document.text)
                elif span:
                    counts["found"] += 1
                    counts["right"] += 1
                    labelled = _labelled_boxes(row["boxes"][name], file, turns)
                    boxes = [found.box for found in document.boxes(span)]
                    counts["boxed"] += bool(boxes) and all(_lies_on(box, labelled) for box in boxes)
        return counts

    def report(self, name: str, convert: Callable[[Path], bytes], turns: int = 0) -> None:
        documents = [_read(convert(file)) for file in self.files]
        counts = self.score(documents, turns)
        unread = sum(len(document.unread_pages) for document in documents)
        print(
            f"{name}: {_share(counts['found'], counts['values'])} values in the text, "
            f"{_share(counts['boxed'], counts['right'])} boxes on a label, {unread} pages unread"
        )


def _read(content: bytes) -> Document:
    [document] = read_documents(io.BytesIO(content), "scan", ReadOptions())
    return document


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part} of {whole})"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _labelled_boxes(labels: list[list[int]], file: Path, turns: int) -> list[Box]:
    with Image.open(file) as image:
        width, height = image.size
    boxes = []
    for left, top, right, bottom in labels:
        box = Box(left / width, top / height, right / width, bottom / height)
        for _ in range(turns):
            box = Box(1 - box.bottom, box.left, 1 - box.top, box.right)
        boxes.append(box)
    return boxes


def _lies_on(box: Box, labelled: list[Box]) -> bool:
    """Whether its middle is within one of them."""
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    return any(each.left <= x <= each.right and each.top <= y <= each.bottom for each in labelled)


def turned(file: Path, turns: int) -> bytes:
    content = io.BytesIO()
    Image.open(file).rotate(-90 * turns, expand=True).save(content, "JPEG", quality=90)
    return content.getvalue()


def in_a_pdf(*images: bytes) -> bytes:
    """At 200 pixels to the inch."""
    canvas = Canvas(None)
    for content in images:
        image = ImageReader(io.BytesIO(content))
        width, height = (side * 72 / 200 for side in image.getSize())
        canvas.setPageSize((width, height))
        canvas.drawImage(image, 0, 0, width, height)
        canvas.showPage()
    pdf: bytes = canvas.getpdfdata()
    return pdf


def cost_of(files: list[Path]) -> tuple[float, float]:
    """Seconds of CPU, and the sum of the processes' peaks of memory in MiB."""
    command: list[Any] = [sys.executable, "-c", READ_FILES, *(file.resolve() for file in files)]
    seconds, memory = json.loads(subprocess.check_output(command))
    return seconds, memory


def against_peer(scans: Scans) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})
    started = time.process_time()
    documents = [Document("", "", "\n".join(engine(file).txts)) for file in scans.files]
    peer = (time.process_time() - started) / len(documents)
    ours = cost_of(scans.files)[0] / len(documents)
    counts = scans.score(documents)
    print(f"untuned RapidOCR: {_share(counts['found'], counts['values'])} values in the text")
    print(f"a page: {ours:.2f} s against its {peer:.2f} s, or {ours / peer:.2f}")


def dry_run(checkout: Path, folder: Path, *flags: str) -> tuple[float, float]:
    """The seconds that `extract --dry-run` takes on the clock, and of CPU."""
    command: list[Any] = [sys.executable, "-m", "goodform", "extract", folder, "--dry-run", *flags]
    started = os.times()
    subprocess.run(command, cwd=checkout, stdout=subprocess.DEVNULL, check=True)
    ended = os.times()
    return ended.elapsed - started.elapsed, sum(ended[2:4]) - sum(started[2:4])


def against_revision(data: Path, revision: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        before = Path(scratch, "source")
        check_out(revision, before)
        for name in ("forms", "nda"):
            folder = (data / name / "files").resolve()
            ratios: dict[str, list[float]] = defaultdict(list)
            for _ in range(ROUNDS):
                old_clock, old_cpu = dry_run(before, folder)
                for mode in ("auto", "never"):
                    clock, cpu = dry_run(Path(__file__).parents[1], folder, "--ocr", mode)
                    ratios[f"--ocr {mode}, on the clock"].append(clock / old_clock)
                    ratios[f"--ocr {mode}, in CPU time"].append(cpu / old_cpu)
            print(f"{name}, which took {revision} {old_clock:.1f} s:")
            for measure, found in ratios.items():
                spread = f"{min(found):.2f} to {max(found):.2f}"
                print(f"  {measure}: {statistics.median(found):.2f} ({spread})")


def by_length(scans: Scans) -> None:
    images = [file.read_bytes() for file in scans.files[::3][:10]]
    with tempfile.TemporaryDirectory() as scratch:
        for repeats in (1, 10):
            path = Path(scratch, "scan.pdf")
            # A byte more after its end makes each copy another image to the PDF's writer.
            path.write_bytes(
                in_a_pdf(*(each + b"\0" * n for n in range(repeats) for each in images))
            )
            seconds, memory = cost_of([path])
            print(f"{repeats * len(images)} pages: {seconds:.0f} s, and {memory:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--before", default="61a2cbe", help="the commit that `layers` is timed by")
    options = parser.parse_args()
    parts = options.parts or PARTS
    scans = Scans(options.data)
    if "scans" in parts:
        scans.report("upright", Path.read_bytes)
    if "turned" in parts:
        scans.report("sideways", lambda file: turned(file, 1), 1)
        scans.report("in PDFs", lambda file: in_a_pdf(file.read_bytes()))
        scans.report("sideways in PDFs", lambda file: in_a_pdf(turned(file, 3)), 3)
    if "peer" in parts:
        against_peer(scans)
    if "layers" in parts:
        against_revision(options.data, options.before)
    if "pages" in parts:
        by_length(scans)


if __name__ == "__main__":
    main()
