"""Hosts one vLLM engine: messages in, validated answers out."""
