"""Makes the next version of a contract from labelled documents. See docs/learn.md."""
