"""What is learnt from labels: a ranking, an adapter, and bounds on the errors that remain."""
