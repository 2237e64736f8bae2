import shutil
from pathlib import Path

import mrjob.examples
import pytest
import yaml

from tests.compat.recorded import counters_in

SCRIPTS = Path(__file__).with_name("scripts")
EXAMPLES = Path(mrjob.examples.__file__).parent


def test_a_script_runs_with_its_files_options_hooks_and_counters(podreduce):
    finished = podreduce(
        *("mrjob", SCRIPTS / "mr_everything.py", SCRIPTS / "sales.txt", "-r", "hadoop"),
        *(
            "--rates",
            SCRIPTS / "rates.json",
            "-n",
            """it's "so\"""",
            "--setup",
            "export GREETING=hi",
        ),
    )
    assert sorted(finished.stdout.splitlines()) == [
        """hi pond: 0004'n'0011'n'0030 EUR it's "so\"""",
        """hi wood: 0005'n'0014 EUR it's "so\"""",
    ], finished.stderr
    assert counters_in(finished.stderr) == {"shop.sales,kept": 5}


def test_folders_archives_and_libraries_are_shipped(podreduce, tmp_path):
    for folder, name, text in [("lib", "words.py", "A = 'a'"), ("d", "b", "b"), ("t", "c", "c")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).write_text(text)
    shutil.make_archive(tmp_path / "lib", "zip", tmp_path / "lib")
    shutil.make_archive(tmp_path / "t", "gztar", tmp_path / "t")
    (tmp_path / "job.py").write_text(
        "from mrjob.job import MRJob\n"
        "class Job(MRJob):\n"
        "    DIRS, ARCHIVES = ['d'], ['t.tar.gz#tables']\n"
        "    def mapper(self, _, line):\n"
        "        import words\n"
        "        yield words.A + open('d/b').read() + open('tables/c').read(), 1\n"
        "    def combiner_cmd(self): return 'cat'\n"
        "    def reducer_cmd(self): return 'uniq -c'\n"
        "Job.run()\n"
    )
    finished = podreduce("mrjob", "job.py", "--py-files", "lib.zip", stdin="x\ny\n")
    assert finished.stdout.split() == ["2", '"abc"', "1"], finished.stderr


def test_a_later_steps_settings_and_files_reach_the_job(podreduce, tmp_path):
    (tmp_path / "rates").write_text("1")
    (tmp_path / "job.py").write_text(
        "from mrjob.job import MRJob, MRStep\n"
        "FIRST = {'mapreduce.task.timeout': 5000}\n"
        "LAST = {'mapreduce.map.speculative': 'false', 'mapreduce.map.maxattempts': 1,\n"
        "    'mapreduce.task.timeout': 9000, 'mapreduce.job.cache.files': 'rates'}\n"
        "class Job(MRJob):\n"
        "    def steps(self): return [MRStep(mapper_cmd='cat', jobconf=c) for c in (FIRST, LAST)]\n"
        "Job.run()\n"
    )
    finished = podreduce("mrjob", "--manifest", "job.py", "/in", "--output-dir", "/out")
    spec = yaml.safe_load(finished.stdout)["spec"]
    assert (spec["speculation"], spec["maxAttempts"], spec["taskTimeoutSeconds"]) == (False, 1, 9)
    assert "rates" in [file["name"] for file in spec["files"]]


def test_a_driver_gets_output_and_counters_from_its_runner(podreduce, tmp_path):
    (tmp_path / "driver.py").write_text(
        "from mrjob.examples.mr_word_freq_count import MRWordFreqCount\n"
        "job = MRWordFreqCount([])\n"
        "with job.make_runner() as runner:\n"
        "    runner.run()\n"
        "    print(dict(job.parse_output(runner.cat_output())), runner.counters())\n"
    )
    finished = podreduce("mrjob", "driver.py", stdin="b a b")
    assert finished.stdout == "{'a': 1, 'b': 2} [{}]\n", finished.stderr


def test_a_failure_shows_the_scripts_traceback(podreduce):
    arguments = (EXAMPLES / "mr_boom.py", SCRIPTS / "sales.txt", "-D", "mapred.map.max.attempts=1")
    finished = podreduce("mrjob", *arguments)
    assert finished.returncode == 1
    assert "Exception: BOOM" in finished.stderr


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("mr_spark_wordcount.py", "step 1 is a SparkStep"),
        ("mr_jar_step_example.py", "step 1 is a JarStep"),
        ("mr_nick_nack.py", "nicknack.MultipleValueOutputFormat"),
    ],
)
def test_java_and_spark_are_refused_by_name(podreduce, script, named):
    finished = podreduce("mrjob", EXAMPLES / script, SCRIPTS / "sales.txt")
    assert finished.returncode == 2
    assert named in finished.stderr


def test_run_points_to_the_right_command(podreduce):
    finished = podreduce("run", EXAMPLES / "mr_wc.py", "--input", "in", "--output", "out")
    assert finished.returncode == 2
    assert "podreduce mrjob" in finished.stderr
