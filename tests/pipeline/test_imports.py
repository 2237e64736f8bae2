import pytest

from podreduce.pipeline.imports import modules_beside


@pytest.mark.parametrize(
    ("line", "shipped"),
    [
        ("from lib import rates", ["lib", "own.py"]),
        ("from lib.rates import RATE", ["lib", "own.py"]),
        ("from lib import installed", []),
        ("from own import anything", ["own.py"]),
    ],
)
def test_a_folder_with_no_init_file_is_shipped_if_its_module_is_imported(tmp_path, line, shipped):
    (tmp_path / "lib").mkdir()
    for name, text in {"job.py": line, "lib/rates.py": "import own", "own.py": ""}.items():
        (tmp_path / name).write_text(text)
    assert [path.name for path in modules_beside(tmp_path / "job.py")] == shipped
