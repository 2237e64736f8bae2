"""`spec.steps[].streaming`: the settings of Hadoop Streaming's contract."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from podreduce.model.base import Model, Name
from podreduce.model.key_ranges import parse_key_ranges
from podreduce.model.quantity import Size

MAX_VARIABLE_LENGTH = 65_536
"""Linux refuses to start a program with a variable of over 128 KiB."""


def _checked_options(options: str) -> str:
    parse_key_ranges(options)
    return options


KeyOptions = Annotated[str, Field(max_length=1024), AfterValidator(_checked_options)]
Variable = Annotated[str, Field(max_length=MAX_VARIABLE_LENGTH)]


class LinesSpec(Model):
    input_separator: Name = "\t"
    """The separator between key and value in the lines that the command reads."""
    output_separator: Name = "\t"
    """The field separator in the lines that the command writes."""
    key_fields: int = Field(default=1, ge=1, le=10_000)
    """How many of those fields are the key. The rest of the line is the value."""


class StreamingSpec(Model):
    mapper: LinesSpec = LinesSpec()
    """The format of the mapper's input and output lines."""
    reducer: LinesSpec = LinesSpec()
    """The format of the reducer's and the combiner's input and output lines."""
    bare_keys: bool = False
    """Leave a line with no value unchanged. By default a separator is appended, as in Hadoop."""
    key_separator: Name = "\t"
    """The separator between the fields of a key, for `partitionBy` and `sortBy`."""
    partition_by: KeyOptions | None = None
    """Options of Hadoop's KeyFieldBasedPartitioner, such as `-k1,1`."""
    sort_by: KeyOptions | None = None
    """Options of Hadoop's KeyFieldBasedComparator, such as `-k1,1 -k2,2nr`."""
    input_key: Literal["offset", "prefix"] | None = None
    """Gives each line of text a key: its byte offset, or what precedes `inputKeySeparator`."""
    input_key_separator: Name = "\t"
    """The separator that ends the key, for `inputKey: prefix`."""
    values_only: bool = False
    """Send the mapper only the values of its input, without the keys."""
    min_split_size: Size | None = None
    """A file up to this size goes to one mapper whole. So does any file that Hadoop wouldn't cut,
    unless the job sets `splitSize`."""
    scale_reducers: bool = False
    """If `reducers` isn't set, choose their number from the input's size. By default it is one."""
    ignore_exit_code: bool = False
    """A command may exit with any code, as `grep` does when it finds nothing."""
    mapper_may_stop: bool = False
    """The mapper may exit before it has read its input."""
    reporter_prefix: Name = "reporter:"
    """The prefix of the lines on stderr that report counters and status."""
    env: dict[Name, Variable] = Field(default={}, max_length=1024)
    """Environment variables for the commands."""
