"""Documents and their pages: how files become text, and how long text is cut into chunks."""
