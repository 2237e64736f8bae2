import shlex

import pytest
import yaml

from podreduce_operator.client.validation import validate_spec
from podreduce_operator.compat.properties import RefusedError
from podreduce_operator.compat.streaming import translate_streaming

JOB = "-input in -output out -mapper cat"


@pytest.fixture(autouse=True)
def no_site(monkeypatch, tmp_path):
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    monkeypatch.setenv("HADOOP_USER_NAME", "etl")
    monkeypatch.chdir(tmp_path)


def spec_of(line):
    return validate_spec(translate_streaming(shlex.split(line)).spec, "the job")


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("-reducer com.example.SumReducer", "com.example.SumReducer is a Java class"),
        ("-partitioner com.example.KeyFieldBasedPartitioner", "-partitioner com.example"),
        ("-inputformat org.apache.avro.mapred.AvroAsTextInputFormat", "AvroAsTextInputFormat"),
        ("-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat", "-outputformat"),
        ("-inputreader StreamXmlRecordReader,begin=a", "-inputreader"),
        ("-io typedbytes", "-io typedbytes"),
        ("-D mapred.output.value.groupfn.class=a.B", "mapred.output.value.groupfn.class"),
        ("-D textinputformat.record.delimiter=;", "record.delimiter"),
        ("-D mapred.output.compress=true", "compress.codec"),
        ("-numReduceTasks many", "-numReduceTasks many is not a whole number"),
        ("-reduser cat", "Did you mean -reducer"),
        ("-reducer wc l", "need quotes"),
        ("-reducer", "needs a value"),
        ("-output again", "given twice"),
        ("-files absent.py", "absent.py does not exist"),
        ("-cmdenv PLAIN", "NAME=VALUE"),
    ],
)
def test_what_would_change_the_result_is_refused_by_name(more, named):
    with pytest.raises(RefusedError, match=named):
        spec_of(f"{JOB} {more}")


def test_tuning_is_ignored_by_name_and_a_jobs_own_properties_are_not():
    line = "-Dmapreduce.map.memory.mb=4096 -D shop.x=1 -libjars a.jar -D mapred.task.timeout=1500"
    job = translate_streaming(f"{line} {JOB}".split())
    assert job.ignored == ["-libjars", "mapreduce.map.memory.mb"]
    assert job.spec["taskTimeoutSeconds"] == 2


def test_paths_follow_the_default_filesystem_but_files_do_not(tmp_path, monkeypatch):
    (tmp_path / "core-site.xml").write_text(
        "<configuration><property><name>fs.defaultFS</name><value>hdfs://nn:8020/</value>"
        "</property></configuration>"
    )
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    spec = spec_of(
        "-files core-site.xml#site -files hdfs:///lib/x -input /a/{b,c},d s3://e/f file:///g"
        " -output hdfs:///out -mapper cat"
    )
    assert [source.path for source in spec.inputs] == [
        *("hdfs://nn:8020/a/{b,c}", "hdfs://nn:8020/user/etl/d", "s3://e/f", "file:///g")
    ]
    assert spec.output.path == "hdfs://nn:8020/out"
    assert {file.name: file.path for file in spec.files} == {
        "site": str(tmp_path / "core-site.xml"),
        "x": "hdfs://nn:8020/lib/x",
    }
    assert spec_of(f"-fs local {JOB}").output.path == "out"


def test_options_override_properties_in_any_order():
    [step] = spec_of(f"-numReduceTasks 3 {JOB} -D mapred.reduce.tasks=9 -cmdenv 'A=x y'").steps
    assert (step.reducers, step.streaming.env["A"]) == (3, "x y")


@pytest.mark.parametrize("name", ["fs.s3a.secret.key", "dfs.adls.oauth2.credential"])
def test_credentials_stay_out_of_the_spec(name):
    assert "hunter2" not in spec_of(f"-D {name}=hunter2 {JOB}").model_dump_json()


def test_a_printed_manifest_runs(podreduce, tmp_path):
    (tmp_path / "in").write_text("b\na\n")
    (tmp_path / "up.sh").write_text("tr a-z A-Z")
    (tmp_path / "site.yaml").write_text("workers: {max: 3}\noutput: {overwrite: true}")
    line = "-input in -output out -mapper up.sh -file up.sh -numReduceTasks 1 --settings site.yaml"
    printed = podreduce("streaming", "--manifest", *line.split()).stdout
    assert yaml.safe_load(printed)["spec"]["workers"] == {"max": 3}
    (tmp_path / "up.sh").unlink()
    (tmp_path / "job.yaml").write_text(printed)
    assert podreduce("run", "job.yaml").returncode == 0
    assert (tmp_path / "out/part-00000").read_text() == "A\t\nB\t\n"


def test_bad_arguments_exit_with_1_as_in_hadoop(podreduce):
    comparator = "mapred.output.key.comparator.class=KeyFieldBasedComparator"
    options = "mapred.text.key.comparator.options=-rn"
    finished = podreduce("streaming", "-D", comparator, "-D", options, *JOB.split())
    assert finished.returncode == 1
    assert "'-rn' is not a valid Hadoop key option" in finished.stderr
