"""Drafts of the next tokens, for speculative decoding under a mask."""
