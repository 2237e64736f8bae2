import gzip
import random
from collections import Counter

import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import AttemptError, JobError
from podreduce.model.quantity import MIB
from podreduce.model.totals import Stat


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def sh(script):
    return {"command": "sh -c", "args": [script]}


CAT = {"command": "cat"}


def test_a_child_may_fill_both_of_its_outputs_before_it_reads(run_job, capfd):
    flood = "yes error | head -c 5000000 >&2; yes out | head -c 5000000; cat"
    job = run_job(text="in\n" * 10**6, steps=[{"mapper": sh(flood)}], splitSize="1Gi")
    assert Counter(job.lines) == {"out\t": 1_250_000, "in\t": 10**6}
    assert capfd.readouterr().err.count("error\n") == 5_000_000 // 6


def test_an_early_exit_is_told_by_its_code_and_stderr(run_job, capfd):
    with pytest.raises(AttemptError, match=r"exited with code 2\nin .*in\.txt"):
        run_job(text="x\n" * 5_000_000, steps=[{"mapper": sh("read a; echo no good >&2; exit 2")}])
    assert "no good" in capfd.readouterr().err


def test_a_truncated_gzip_fails_although_cat_would_not(run_job, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(random.Random(0).randbytes(100_000))[:-1000])
    with pytest.raises(JobError, match=r"cut\.gz.*truncated"):
        run_job(inputs=[{"path": str(tmp_path / "cut.gz")}], steps=[{"mapper": CAT}])


@pytest.mark.parametrize("lines", [200_000, 2_000_000])
def test_stopping_early_fails_whether_or_not_the_rest_fits_in_the_pipe(run_job, lines):
    step = {"mapper": {"command": "head -n 1"}}
    with pytest.raises(AttemptError, match="before it had read its input"):
        run_job(text="x\n" * lines, steps=[step])
    step |= {"streaming": {"mapperMayStop": True}}
    job = run_job(text="x\n" * lines, steps=[step], splitSize="1Gi")
    assert job.lines == ["x\t"]


def test_a_child_may_close_its_outputs_and_read_on(run_job):
    assert (
        run_job(text="x\n" * 10**6, steps=[{"mapper": sh("exec cat >/dev/null 2>&1")}]).lines == []
    )


def test_a_killed_child_fails_even_where_exit_codes_are_ignored(run_job):
    with pytest.raises(AttemptError, match="signal 9"):
        run_job(steps=[{"mapper": sh("kill -9 $$"), "streaming": {"ignoreExitCode": True}}])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"mapper": {"command": "no-such-program"}}, "no program 'no-such-program'"),
        ({"mapper": {"command": " '' "}}, "command is empty"),
        ({"mapper": {"command": "windows.sh"}}, "Unix line endings"),
        ({"mapper": sh("head -c 9000 /dev/zero")}, "longer than maxRecordSize"),
        ({"mapper": sh("touch $mapreduce_task_output_dir/extra")}, "left extra"),
        ({"mapper": CAT, "reducer": {"command": "aggregate"}}, "such as LongValueSum"),
        (
            {"mapper": sh("printf 'LongValueSum:a\\tx'"), "reducer": {"command": "aggregate"}},
            "b'x'",
        ),
        ({"combiner": {"aggregate": "sum"}, "reducer": CAT}, "both be commands"),
        ({"reducer": CAT, "groupFields": 1}, "streaming.partitionBy"),
        ({"reducer": {"aggregate": "count"}, "streaming": {"sortBy": "-n"}}, "not for a Python"),
    ],
)
def test_mistakes_are_named(run_job, working_folder, step, message):
    (working_folder / "windows.sh").write_bytes(b"#!/bin/sh\r\ncat\r\n")
    with pytest.raises(JobError, match=message):
        run_job(steps=[step], maxRecordSize=1000)


def test_each_packed_file_has_its_own_process_and_each_attempt_its_own_folder(
    run_job, tmp_path, working_folder
):
    (tmp_path / "in").mkdir()
    for name, text in {"a": "1\n2\n", "b": "", "c": "3\n"}.items():
        (tmp_path / "in" / name).write_text(text)
    script = "cat >mine; echo ${map_input_file##*/} $mapreduce_task_partition $(cat mine)"
    job = run_job(inputs=[{"path": str(tmp_path / "in")}], steps=[{"mapper": sh(script)}])
    assert sorted(job.lines) == ["a 0 1 2\t", "b 0\t", "c 0 3\t"]
    assert not any(working_folder.iterdir())


def test_a_file_that_hadoop_would_not_cut_goes_to_one_mapper(tmp_path, run_job, monkeypatch):
    monkeypatch.setattr("podreduce.inputs.source.default_split_size", lambda *_: 30_000)
    (tmp_path / "in").mkdir()
    for name in "abc":
        (tmp_path / "in" / name).write_text("header\n" + "row\n" * 20_000)
    job = run_job(inputs=[{"path": str(tmp_path / "in")}], steps=[{"mapper": sh("sed 1d")}])
    assert Counter(job.lines) == {"row\t": 60_000}


def test_a_mapper_of_whole_files_gets_an_unpacked_copy_of_any_size(run_job, tmp_path):
    (tmp_path / "big.bin.gz").write_bytes(gzip.compress(bytes(3 * MIB)))
    job = run_job(
        inputs=[{"path": str(tmp_path / "big.bin.gz"), "format": "wholefile"}],
        steps=[{"mapper": sh('echo $(wc -c <"$0") ${0##*/} $1')}],
        maxRecordSize=1000,
    )
    assert job.lines == [f"{3 * MIB} big.bin {tmp_path}/big.bin.gz\t"]


def test_commands_and_functions_mix_within_and_between_steps(run_job, tmp_path):
    code = """
        import podreduce
        from podreduce import Command, Step

        def count(word, blanks):
            yield word.upper(), len(list(blanks))

        def by_count(word, count):
            yield (int(count), "times"), word

        def label(key, value):
            yield f"{key}x", value.split("\\t")[1]

        steps = [
            Step(Command("tr ' ' '\\\\n'"), count),
            Step(Command("grep -v C")),
            Step(by_count, Command("cat")),
            Step(label),
        ]
    """
    assert run_job(code, "é b c\nb\n").lines == ["1x\tÉ", "2x\tB"]


def test_a_commands_output_is_text_in_a_typed_format(run_job):
    job = run_job(text="a\t1\n", steps=[{"mapper": CAT}], output={"format": "parquet"})
    [part] = job.output.glob("part-*")
    assert pq.read_table(part).to_pylist() == [{"key": "a", "value": "1"}]


def test_bytes_pass_between_commands_but_not_into_python(run_job):
    job = run_job(text=b"caf\xe9\n", steps=[{"mapper": CAT}, {"reducer": CAT}])
    assert (job.output / "part-00000").read_bytes() == b"caf\xe9\t\n"
    with pytest.raises(JobError, match=r"caf\\xe9.* not UTF-8"):
        run_job(text=b"caf\xe9\n", steps=[{"mapper": CAT, "reducer": {"aggregate": "count"}}])


def test_a_line_break_is_not_sent_as_two_records(run_job):
    with pytest.raises(JobError, match="holds a line break"):
        run_job("def mapper(_, line): yield line, 'a\\nb'", steps=[{"reducer": CAT}])


def test_a_combiner_leaves_a_key_of_two_fields_whole(run_job):
    step = {"mapper": CAT, "combiner": CAT, "reducer": CAT, "reducers": 5}
    text = "".join(f"k{n % 3}\t{n % 7}\tv\n" for n in range(100))
    options = {"streaming": {"mapper": {"keyFields": 2}}}
    combined = run_job(text=text, steps=[step | options])
    assert combined.lines == run_job(text=text, steps=[step | options | {"combiner": None}]).lines


@pytest.mark.parametrize("total_order", [False, True])
def test_the_comparators_order_survives_spills_and_a_total_order(run_job, total_order):
    dice = random.Random(1)
    rows = [(f"u{dice.randrange(50)}", dice.randrange(-999, 999) / 4) for _ in range(120_000)]
    streaming = {"mapper": {"keyFields": 2}, "sortBy": "-k1,1r -k2,2n"}
    step = {"reducer": CAT, "streaming": streaming}
    job = run_job(
        text="".join(f"{user}\t{number}\tv\n" for user, number in rows),
        steps=[step | ({"totalOrder": True, "reducers": 3} if total_order else {})],
        slot_memory=64 * MIB,
    )
    rows.sort(key=lambda row: row[1])
    rows.sort(key=lambda row: row[0], reverse=True)
    assert job.lines == [f"{user}\t{number}\tv" for user, number in rows]
    assert all(part.stat().st_size for part in job.output.glob("part-*"))


@pytest.mark.parametrize("bare_keys", [False, True])
def test_a_reducer_gets_every_copy_of_a_repeated_line(run_job, bare_keys):
    dice = random.Random(2)
    lines = dice.choices(["the\t1", "the\t2", "a", "a\t", ""], [50, 2, 2, 2, 1], k=600_000)
    lines += [f"rare {number:040}\t1" for number in range(250_000)] + lines[:1000]
    step = {"mapper": CAT, "reducer": CAT, "streaming": {"bareKeys": bare_keys}}
    job = run_job(text="\n".join(lines) + "\n", steps=[step], slot_memory=128 * MIB)
    assert Counter(job.lines) == Counter(
        line if bare_keys or "\t" in line else f"{line}\t" for line in lines
    )
    keys = [line.partition("\t")[0] for line in job.lines]
    assert keys == sorted(keys)
    assert job.totals.stats[Stat.SHUFFLE_RECORDS_READ] < len(lines) / 2


def test_a_sequence_file_reaches_a_command_as_java_would_spell_it(run_job, public_data):
    path = public_data / "sequencefile" / "block_compressed_gzip.sequencefile"
    source = {"path": str(path), "format": "sequencefile"}
    step = {"mapper": CAT, "streaming": {"valuesOnly": True}}
    assert run_job(inputs=[source], steps=[step]).lines == ["Practice\t", "Hope\t"]
    job = run_job(inputs=[source | {"hexBytes": True}], steps=[{"reducer": CAT}])
    assert job.lines[1] == "42 6f 62\t48 6f 70 65"


def test_aggregate_is_exact_past_64_bits_and_over_a_group_in_pieces(run_job):
    text = f"LongValueSum:big\t{2**63 - 1}\n" * 2
    text += "".join(f"uniqvaluecount:many\t{n}\n" for n in range(150_000))
    job = run_job(text=text, steps=[{"reducer": {"command": "aggregate"}}])
    assert job.lines == [f"big\t{2**64 - 2}", "many\t150000"]
