import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("theirs", "said"), [(["owl", "cat", "dog"], "(cat; dog; owl)"), ([1, 2, 3], '{ 1 = "0", 2 = "1", 3 = "2" }')]
)
def test_a_file_that_names_or_numbers_the_classes_otherwise_is_stopped_before_buying(project, theirs, said):
    project.write(
        'budget = 9\ndata = { id = "id", label = "y", validation = "ours.csv" }\ngoal = {}\n'
        'sources.shop = { path = "shop.csv", price = 0.1 }',
        ours_csv=pd.DataFrame({"id": range(60), "x": range(60), "y": [0, 1, 2] * 20}),
        shop_csv=pd.DataFrame({"id": range(60, 120), "x": range(60), "y": theirs * 20}),
    )
    assert said in project.refusal("check")
