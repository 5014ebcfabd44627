"""Reads exports back with the libraries that users have."""

import csv
import json

import openpyxl
import pyarrow.parquet as pq

FORMATS = ["jsonl", "csv", "xlsx", "parquet"]


def object_of(**properties):
    return {"type": "object", "properties": properties}


def list_of(item):
    return {"type": "array", "items": item}


def read(path):
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text().splitlines()]
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    return pq.read_table(path).to_pylist()


def column(path, name):
    return [row[name] for row in read(path)]
