"""Turns Hadoop's properties into the fields of a spec. A field left as None keeps its default."""

from typing import Any, NamedTuple

from podreduce_operator.compat.arguments import Invocation
from podreduce_operator.compat.properties import Properties

Fields = dict[str, Any]


class InputFormat(NamedTuple):
    format: str = "text"
    key: str | None = None
    counts_lines: bool = False
    hex_bytes: bool | None = None


_HADOOP_TIMEOUT_SECONDS = 600
_TEXT = InputFormat()
_INPUT_FORMATS = {
    "TextInputFormat": _TEXT,
    "KeyValueTextInputFormat": InputFormat(key="prefix"),
    "NLineInputFormat": InputFormat(key="offset", counts_lines=True),
    "CombineTextInputFormat": InputFormat(key="offset"),
    "SequenceFileInputFormat": InputFormat("sequencefile"),
    "SequenceFileAsTextInputFormat": InputFormat("sequencefile", hex_bytes=True),
}
_CODECS = {"GzipCodec": "gzip", "BZip2Codec": "bzip2", "ZStandardCodec": "zstd"}
_PARTITIONERS = {"HashPartitioner": False, "KeyFieldBasedPartitioner": True}
_COMPARATORS = {"Text$Comparator": False, "KeyFieldBasedComparator": True}
"""Whether each takes key options."""


def input_fields(properties: Properties) -> Fields:
    given = _input_format(properties)
    properties.flag("mapreduce.input.fileinputformat.input.dir.recursive")  # It always is.
    fields: Fields = {"format": given.format, "hexBytes": given.hex_bytes}
    if given.counts_lines:
        fields["linesPerSplit"] = (
            properties.number("mapreduce.input.lineinputformat.linespermap") or 1
        )
    return _given(fields)


def output_fields(job: Invocation) -> Fields:
    properties = job.properties
    properties.java_class("mapred.output.format.class", {"TextOutputFormat": 0}, "TextOutputFormat")
    fields = {
        "separator": properties.text("mapreduce.output.textoutputformat.separator"),
        "skipEmptyParts": job.lazy_output,
        "allowLineBreaks": True,
    }
    if properties.flag("mapreduce.output.fileoutputformat.compress"):
        name = "mapreduce.output.fileoutputformat.compress.codec"
        fields["compression"] = properties.java_class(name, _CODECS, "DefaultCodec")
    return _given(fields)


def job_fields(*steps: Properties) -> Fields:
    """Hadoop sets these for each step's maps and reduces. The safest value applies to all."""
    tasks = [(step, f"mapreduce.{kind}") for step in steps for kind in ("map", "reduce")]
    attempts = [step.number(f"{kind}.maxattempts") for step, kind in tasks]
    timeouts = [step.number("mapreduce.task.timeout") for step in steps]
    seconds = [max(-(-timeout // 1000), 0) for timeout in timeouts if timeout is not None]
    if seconds and None in timeouts:
        seconds.append(_HADOOP_TIMEOUT_SECONDS)
    return _given(
        {
            "taskTimeoutSeconds": 0 if 0 in seconds else max(seconds, default=None),
            "maxAttempts": min(filter(None, attempts), default=None),
            "speculation": False not in [step.flag(f"{kind}.speculative") for step, kind in tasks],
        }
    )


def streaming_fields(job: Invocation) -> Fields:
    properties = job.properties
    properties.refuse_unsupported()
    fields = {
        "mapper": _lines(properties, "map"),
        "reducer": _lines(properties, "reduce"),
        "keySeparator": properties.text("mapreduce.map.output.key.field.separator"),
        "partitionBy": _partition_options(properties),
        "sortBy": _sort_options(properties),
        "ignoreExitCode": properties.flag("stream.non.zero.exit.is.failure") is False,
        "mapperMayStop": properties.number("stream.minRecWrittenToEnableSkip_") is not None,
        "reporterPrefix": properties.text("stream.stderr.reporter.prefix"),
        "env": properties.variables() | job.env,
    }
    return _given(fields)


def reading_fields(properties: Properties, has_mapper: bool) -> Fields:
    """The first step's further streaming fields: which keys its mapper gets."""
    given = _input_format(properties)
    ignores_key = properties.flag("stream.map.input.ignoreKey")
    key = given.key
    if given == _TEXT and (ignores_key is False or not has_mapper):
        key = "offset"
    separator = properties.text("mapreduce.input.keyvaluelinerecordreader.key.value.separator")
    return _given(
        {
            "inputKey": key,
            "inputKeySeparator": separator and separator[0],
            "valuesOnly": ignores_key,
            "minSplitSize": properties.number("mapreduce.input.fileinputformat.split.minsize")
            or None,
        }
    )


def _input_format(properties: Properties) -> InputFormat:
    return properties.java_class("mapred.input.format.class", _INPUT_FORMATS, "TextInputFormat")


def _lines(properties: Properties, kind: str) -> Fields:
    return _given(
        {
            "inputSeparator": properties.text(f"stream.{kind}.input.field.separator"),
            "outputSeparator": properties.text(f"stream.{kind}.output.field.separator"),
            "keyFields": properties.number(f"stream.num.{kind}.output.key.fields"),
        }
    )


def _partition_options(properties: Properties) -> str | None:
    if not properties.java_class("mapred.partitioner.class", _PARTITIONERS, "HashPartitioner"):
        return None
    if (count := properties.number("num.key.fields.for.partition")) is not None:
        return f"-k1,{count}" if count > 0 else ""
    return properties.text("mapreduce.partition.keypartitioner.options") or ""


def _sort_options(properties: Properties) -> str | None:
    name = "mapreduce.job.output.key.comparator.class"
    if not properties.java_class(name, _COMPARATORS, "Text$Comparator"):
        return None
    return properties.text("mapreduce.partition.keycomparator.options")


def _given(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}
