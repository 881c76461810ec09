"""The quote and the report of a campaign that buys answers."""


def test_the_pages_show_rounds_of_answers_and_each_labeller(team, finished_team, tmp_path):
    page = tmp_path / "page.html"
    team.campaign.report(page)
    assert "for the first round" in page.read_text() and "<th>Answers</th>" in page.read_text()
    finished_team.campaign.report(page)
    for text in ("Round 1: ", "What each labeller is worth", "Score against money"):
        assert text in page.read_text()
    assert "Learning curve" not in page.read_text()
