"""Token masks: their state for one sequence, and their use on a batch of logits."""
