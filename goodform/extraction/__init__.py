"""One document in, one audited record out. Knows nothing of Ray, HTTP or input files."""
