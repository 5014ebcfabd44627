"""The HTTP gateway. It translates protocols and loads no model."""
