from sklearn.datasets import load_breast_cancer

from studies.label_errors import main


def test_the_benchmark_runs_on_a_file(tmp_path):
    load_breast_cancer(as_frame=True).frame.iloc[:, -6:].to_csv(tmp_path / "t.csv", index=False)
    means = main([f"{tmp_path}/t.csv:target", "--seeds", "1"])
    assert means.error.max() < 0.15
    assert list(means.index[means.junk > 0]) in (["coin tosses"], ["uniform noise", "coin tosses"])
