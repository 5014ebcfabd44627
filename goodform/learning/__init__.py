"""What is learnt from labels: bounds on the errors that remain."""
