"""Plain text, and the line handling that CSV and JSON Lines share with it."""
