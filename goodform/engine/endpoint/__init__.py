"""A model on the user's own OpenAI-compatible server."""
