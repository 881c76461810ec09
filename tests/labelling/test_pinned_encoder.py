import numpy as np
import pytest

from acquire.training import pretrained


@pytest.mark.skipif(not pretrained.is_installed(), reason="the encoders extra is not installed")
def test_labelling_keeps_the_encoder_s_revision_when_the_hub_moves_on(team, monkeypatch):
    main, used = ["a" * 40], set()

    def encode(model, texts, medium):
        used.add(model.version)
        return np.random.default_rng(0).normal(size=(len(texts), 4)).astype(np.float32)

    monkeypatch.setattr(pretrained, "_commit", lambda name, revision: revision or main[0])
    monkeypatch.setattr(pretrained.Pretrained, "encode", encode)
    team.table["text"] = [f"this is the text of ticket {number}" for number in team.table.id]
    team.terms["model"] = {"encoder": "someone/model"}
    team.hurried(1).run()
    main[0], team.terms["budget"] = "b" * 40, 35
    team.run()
    assert used == {"a" * 40}
