"""Wire protocols, each translated to the internal request and from its events."""
