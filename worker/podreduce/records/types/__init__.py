"""Column types: how they are declared, inferred, merged, ordered and spelled as text."""
