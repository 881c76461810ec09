import json
import re
import uuid
from decimal import Decimal

import pytest

from acquire import AcquireError, Group, InputError, NotCharged, Order
from acquire.sources.openai import OpenAI
from acquire.sources.testing import SourceConformance

pytest.importorskip("openai")
PRICES = {"input_price": "$0.40 per Mtok", "output_price": "$1.60 per Mtok"}
USAGE = {"prompt_tokens": 100, "completion_tokens": 50}
COST = Decimal("0.00012")
TO_LABEL = Order("k", 2, records=[{"_record": 1, "text": "good"}, {"_record": 2, "text": "bad"}])


def completion(content, usage=USAGE):
    return {"choices": [{"message": {"role": "assistant", "content": content}}], "usage": usage}


def model(request):
    asked = request.body["messages"][1]["content"]
    if count := re.match(r"Write (\d+) records", asked):
        group = json.loads(asked.partition("must fit: ")[2] or "{}")
        rows = [{"text": uuid.uuid4().hex, "mood": "good"} | group for _ in range(int(count[1]))]
    else:
        rows = [
            {"_record": row["_record"], "label": row["text"].split()[0]} for row in map(json.loads, asked.splitlines())
        ]
    return completion("\n".join(map(json.dumps, rows)))


def opened(url, **settings):
    source = OpenAI("small", "Judge the mood.", base_url=url, **PRICES | settings)
    source.open()
    return source


class TestGenerator(SourceConformance):
    groups = (Group("bad", {"mood": "bad"}),)

    @pytest.fixture(autouse=True)
    def vendor(self, serve):
        self.server = serve(model)

    def make_source(self):
        return OpenAI("small", "Write reviews.", base_url=self.server.url, columns=["text", "mood"], **PRICES)

    def charges(self):
        return len(self.server.requests)


class TestLabeller(TestGenerator):
    groups, to_label = (), ({"text": "good"}, {"text": "bad"})


@pytest.mark.parametrize(("status", "error"), [(500, AcquireError), (408, AcquireError), (429, NotCharged)])
def test_the_sdk_s_retries_are_off(serve, status, error):
    server = serve(lambda request: (status, {"error": {"message": "no"}}, {"Retry-After": "0"}))
    with pytest.raises(error):
        opened(server.url).fetch(TO_LABEL)
    assert len(server.requests) == 1


def test_no_connection_is_free(deaf_url):
    with pytest.raises(NotCharged):
        opened(deaf_url).fetch(TO_LABEL)


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ('```json\n[{"_record": "1", "label": "GOOD "}, {"_record": 2, "label": "bad"}]\n```', {1: "good", 2: "bad"}),
        ('<think>{"_record": 1, "label": "bad"}</think>{"labels": [{"_record": 1, "label": "good"}]}', {1: "good"}),
        ('{"_record": 1, "label": "good"}\n{"_record": 2, "lab', {1: "good"}),
        ('{"_record": 1, "label": "meh"}\n{"_record": 3, "label": "bad"}', {}),
        ("I cannot help with that.", {}),
        (None, {}),
    ],
)
def test_a_reply_is_paid_for_and_kept_however_little_of_it_is_usable(serve, content, labels):
    delivery = opened(serve(lambda request: completion(content)).url, labels=["good", "bad"]).fetch(TO_LABEL)
    assert {row["_record"]: row["label"] for row in delivery.records} == labels
    assert (delivery.cost, json.loads(delivery.raw)) == (COST, completion(content))


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        (completion("", USAGE | {"total_tokens": 200}), "0.0002"),
        (completion("", USAGE | {"prompt_tokens_details": {"cached_tokens": 100}}), "0.00009"),
        (completion("", None), None),
        (completion("", {"prompt_tokens": 0, "completion_tokens": 0}), None),
        ((200, b"<html>"), None),
    ],
)
def test_the_cost_is_from_reported_tokens_or_else_the_worst_case(serve, reply, cost):
    source = opened(serve(lambda request: reply).url, cached_input_price="$0.10 per Mtok")
    assert source.fetch(TO_LABEL).cost == (Decimal(cost) if cost else source.worst_case(TO_LABEL))


def test_the_worst_case_covers_a_token_for_every_byte_and_a_reply_at_the_limit(serve):
    def dearest(request):
        read = sum(len(message["content"].encode()) + 10 for message in request.body["messages"])
        return completion("", {"prompt_tokens": read, "completion_tokens": request.body["max_tokens"]})

    source, order = opened(serve(dearest).url), Order("k", 1, records=[{"_record": 1, "text": "語" * 5000}])
    assert source.fetch(order).cost <= source.worst_case(order) < source.fetch(order).cost * Decimal("1.1")


def test_the_environment_s_key_stays_away_from_other_endpoints(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    opened((server := serve(model)).url).fetch(TO_LABEL)
    assert "dummy-key" not in str(server.requests[0].headers)


@pytest.mark.parametrize(
    ("settings", "message"), [({"input_price": "0.40"}, "how many tokens"), ({"params": {"n": 5}}, "cannot hold n")]
)
def test_settings_that_would_hide_a_cost_are_refused(deaf_url, settings, message):
    with pytest.raises(InputError, match=message):
        opened(deaf_url, **settings)


def terms(server):
    return f"""
        type = "openai"
        base_url = "{server.url}"
        model = "small"
        prompt = "Reviews of films."
        input_price = "$0.40 per Mtok"
        output_price = "$1.60 per Mtok"
    """


def test_a_campaign_generates_and_pays_for_a_useless_reply_too(serve, cli):
    server = serve(lambda request: model(request) if len(server.requests) > 1 else completion("Sorry."))
    campaign = f"""
        budget = 1
        [[require]]
        count = 30
        [sources.writer]
        kind = "synthetic"
        price = 0
        {terms(server)}
    """
    result = cli("run", "--yes", campaign=campaign)
    assert (result["state"], Decimal(result["spent"])) == ("met", COST * len(server.requests))


def test_a_campaign_labels(serve, cli, tmp_path):
    (tmp_path / "raw.csv").write_text(
        "text\n" + "".join(f"{mood} {n}\n" for n in range(40) for mood in ("good", "bad"))
    )
    campaign = f"""
        budget = 1
        [data]
        label = "mood"
        [[require]]
        count = 10
        each = {{ mood = ["good", "bad"] }}
        [sources.raw]
        path = "raw.csv"
        kind = "autolabelled"
        price = 0
        label_price = 0
        [sources.raw.labeller]
        {terms(server := serve(model))}
    """
    result = cli("run", "--yes", campaign=campaign)
    assert (result["state"], Decimal(result["spent"])) == ("met", COST * len(server.requests))
