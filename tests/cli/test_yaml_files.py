from podreduce_operator.client.yaml_files import read_documents


def test_scalars_mean_what_they_mean_to_kubectl(tmp_path):
    (tmp_path / "job.yaml").write_text("[12:30, 2026-01-02T10:00:00Z, 1e-5, '1e5', 1.5, 12]")
    assert read_documents(tmp_path / "job.yaml") == [
        ["12:30", "2026-01-02T10:00:00Z", 0.00001, "1e5", 1.5, 12]
    ]
