"""What lets a run resume: its inputs, plan, lock, parts and fingerprint."""
