"""CEL, as rules use it. Only `rules` imports this, and only when there is a rule."""
