"""From an input's path to the chunks of records that a mapper gets."""
