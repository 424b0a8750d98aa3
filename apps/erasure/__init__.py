"""Removing a text, a chain or a fleet because someone asked for it. `retention` removes what is merely old."""
