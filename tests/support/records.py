"""What two runs of one job must agree on."""


def flagged(record):
    return [pointer for pointer, field in record["fields"].items() if field["flagged"]]


def data_and_flags(records):
    return {record["id"]: (record["data"], flagged(record)) for record in records}
