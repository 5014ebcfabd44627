"""Ray Serve apps: the HTTP gateway, its protocols, and the model replica."""
