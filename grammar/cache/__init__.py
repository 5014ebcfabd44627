"""The cluster-wide cache of compiled grammars."""
