"""The Python API, which talks to an endpoint: the caller's, or one of its own."""
