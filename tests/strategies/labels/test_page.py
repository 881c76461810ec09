import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[3] / "docs" / "label-strategies.md"


def test_the_example_labels_the_digits_within_its_budget():
    (block,) = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.S | re.M)
    exec(block, names := {})
    assert names["job"].spent <= 40
    assert (names["now"].consensus.label == names["truth"]).mean() > 0.97
