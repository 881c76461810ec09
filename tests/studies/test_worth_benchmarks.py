import numpy as np
import pandas as pd

from studies import worth_coverage
from studies.speed import worth as speed


def test_a_fifth_foretells_the_whole_unless_the_rest_is_unlike_it():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, 3))).add_prefix("x").assign(y=lambda t: t.x0 + t.pop("x2"))
    assert worth_coverage.trial("line", table, "y", "linear", 0)["held"]
    unseen = table.index.difference(table.sample(400, random_state=0).index)
    table.loc[unseen, "y"] += random.normal(size=len(unseen))
    assert worth_coverage.trial("line", table, "y", "linear", 0)["worse"]


def test_the_timed_curves_agree():
    table = speed.enlarged(speed.made_up("y")[:1000], "y", 2)
    rows, *_, inside = speed.compare(table, "y", speed.ESTIMATORS["ridge"], jobs=1)
    assert (rows, inside) == ("2,000", "5 of 5")
