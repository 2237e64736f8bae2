"""Column types, and the conversions between them and Python's values.

There are two policies for values of mixed types. The shuffle is lossless (`lossless`, `joining`):
every value comes back as it was, pickled if need be. Outputs and batch functions widen
(`widening`, `conversion`): a column gets the one plain type that holds all of its values.
`values` lists what can be written at all, and `order` is the one rule for the order of columns.
"""
