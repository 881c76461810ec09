"""A model as a labeller: what it is told of the classes, what it is shown, and how sure it is taken to be."""

import base64
import io
import json
import math
from decimal import Decimal

import pytest
from PIL import Image

from acquire import InputError, NotCharged, Order
from acquire.sources.base import Context
from acquire.sources.openai import OpenAI

CLASSES = {"card": "about a card that works", "card lost": "", "refund": "wants money back"}
PRICES = {"input_price": "$1 per Mtok", "output_price": "$4 per Mtok"}
USAGE = {"prompt_tokens": 100, "completion_tokens": 50}


def reply(*labels, usage=USAGE, **choice):
    rows = [{"_record": number, "label": label, "confidence": 0.99} for number, label in enumerate(labels)]
    return {"choices": [{"message": {"content": json.dumps({"labels": rows})}} | choice], "usage": usage}


def opened(server, settings=PRICES, **context):
    source = OpenAI("small", base_url=server.url, **settings)
    source.context = Context(**{"label": "intent", "classes": CLASSES} | context)
    source.open()
    return source


def order_of(*records):
    return Order("k", len(records), records=[{"_record": n} | record for n, record in enumerate(records)])


TWO = order_of({"text": "a", "intent": "the vendor's", "_suggested": "the best so far"}, {"text": "b"})


def test_the_classes_are_the_prompt_and_an_answer_that_names_none_stays_as_it_came(serve):
    server = serve(lambda request: reply("Card Lost", "no idea"))
    delivery = opened(server, {"price": "0.001"}).fetch(TWO)
    assert ([row["label"] for row in delivery.records], delivery.cost) == (["card lost", "no idea"], 0)
    rules, records = (message["content"] for message in server.requests[0].body["messages"])
    assert rules.endswith('"refund"].\ncard: about a card that works\nrefund: wants money back')
    assert records == '{"_record": 0, "text": "a"}\n{"_record": 1, "text": "b"}'


def test_tags_are_lists(serve):
    jsonschema = pytest.importorskip("jsonschema")
    server = serve(lambda request: reply(["REFUND", "card"], []))
    assert [row["label"] for row in opened(server, takes_tags=True).fetch(TWO).records] == [["refund", "card"], []]
    schema = jsonschema.Draft202012Validator(server.requests[0].body["response_format"]["json_schema"]["schema"])
    written = (reply(label, [])["choices"][0]["message"]["content"] for label in ([], ["card"], "card", ["x"]))
    assert [schema.is_valid(json.loads(text)) for text in written] == [True, True, False, False]


def test_true_and_false_are_labels(serve):
    server = serve(lambda request: reply(True, "false"))
    source = opened(server, PRICES | {"labels": [True, False]}, classes={})
    assert [row["label"] for row in source.fetch(TWO).records] == [True, False]
    assert '"label": {"type": "boolean"}' in json.dumps(server.requests[0].body["response_format"])


@pytest.mark.parametrize(
    ("settings", "context", "message"),
    [
        ({}, {}, "input_price and output_price"),
        ({"price": "1", "input_price": "$1 per Mtok"}, {}, "input_price and output_price"),
        ({"price": "0", "api_key": "dummy"}, {}, "input_price and output_price"),
        (PRICES, {"currency": "EUR"}, "is in dollars"),
        (PRICES, {"classes": {}}, "prompt is missing"),
    ],
)
def test_what_must_be_given(serve, settings, context, message):
    with pytest.raises(InputError, match=message):
        opened(serve(None), settings, **context)


def test_a_stated_charge_is_booked_only_where_it_passes_the_price_of_the_answers(serve):
    server = serve(lambda request: reply("card", "card", usage=USAGE | {"cost": 0.003}))
    costs = [opened(server, {"price": price}).fetch(TWO).cost for price in ("0.001", "0.002")]
    assert costs == [Decimal("0.001"), 0]


def tokens(*pieces):
    """Each piece is a text, or the chances of several texts, of which the first was written."""
    chances = [piece if isinstance(piece, dict) else {piece: 1} for piece in pieces]
    options = [[{"token": text, "logprob": math.log(chance)} for text, chance in each.items()] for each in chances]
    return {"content": [each[0] | {"top_logprobs": each} for each in options]}


def test_the_confidence_is_the_label_s_share_among_the_classes(serve):
    written = tokens(
        '{"labels": [{"_record": 0, "label":',
        {' "ref': 0.3, ' "Re': 0.1, ' "card': 0.1, " null": 0.5},
        'und", "confidence": 0.99}, {"_record": 1, "label": "',
        {"card": 0.5, "refund": 0.5},
        {'",': 0.6, " lost": 0.2, "s": 0.2},
        ' "confidence": 0.99}]}',
    )
    server = serve(lambda request: reply("refund", "card", logprobs=written))
    assert [row["confidence"] for row in opened(server).fetch(TWO).records] == pytest.approx([0.8, 0.5 * 0.75])
    assert server.requests[0].body["logprobs"]


def test_a_label_whose_rivals_are_not_listed_is_not_taken_as_certain(serve):
    written = tokens('{"labels": [{"_record": 0, "label": "', {"refund": 0.3, "yes": 0.4, "no": 0.1}, '"}]}')
    delivery = opened(serve(lambda request: reply("refund", logprobs=written))).fetch(order_of({"text": "a"}))
    assert delivery.records[0]["confidence"] == pytest.approx(0.75)


def test_a_local_model_is_held_to_the_records_that_it_was_given(serve):
    jsonschema = pytest.importorskip("jsonschema")
    opened(server := serve(lambda request: reply("card", "card"))).fetch(TWO)
    schema = jsonschema.Draft202012Validator(server.requests[0].body["response_format"]["json_schema"]["schema"])
    answers = ([{"_record": n, "label": "card", "confidence": 1} for n in numbers] for numbers in ([0, 1], [0], [0, 2]))
    assert [schema.is_valid({"labels": rows}) for rows in answers] == [True, False, False]


@pytest.mark.parametrize("written", [None, {"content": [{"token": None}]}, tokens("something else")])
def test_without_sound_log_probabilities_the_model_s_claim_stands(serve, written):
    delivery = opened(serve(lambda request: reply("refund", "card", logprobs=written))).fetch(TWO)
    assert [row["confidence"] for row in delivery.records] == [0.99, 0.99]


@pytest.mark.parametrize("refusal", [(403, "You are not allowed to request logprobs"), (400, "Invalid argument")])
def test_a_server_that_refuses_log_probabilities_still_gets_the_schema(serve, refusal):
    status, words = refusal
    server = serve(lambda request: (status, {"error": words}) if "logprobs" in request.body else reply("card", "card"))
    source = opened(server)
    source.fetch(TWO)
    server.requests.clear()
    assert len(source.fetch(TWO).records) == 2
    assert [("response_format" in each.body, "logprobs" in each.body) for each in server.requests] == [(True, False)]


def test_an_image_is_shown_small_and_without_its_name(serve, tmp_path):
    Image.new("RGB", (2000, 1000), "red").save(tmp_path / "refund.png")
    server = serve(lambda request: reply("card", usage={"prompt_tokens": 8500 + 200, "completion_tokens": 200}))
    source, order = opened(server, folder=tmp_path, media="photo"), order_of({"photo": "refund.png", "shop": "A"})
    assert source.max_order == 1 and source.fetch(order).cost <= source.worst_case(order)
    line, image = server.requests[0].body["messages"][1]["content"]
    sent = Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))))
    assert (line["text"], sent.size) == ('{"_record": 0, "shop": "A"}', (512, 256))
    assert sent.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=3)


def test_a_broken_file_is_its_record_s_fault_and_a_wrong_folder_is_not(serve, tmp_path):
    (tmp_path / "a.txt").write_text("my card")
    (tmp_path / "b.png").write_text("no image")
    source = opened(
        server := serve(lambda request: reply("card")), PRICES | {"batch": 2}, folder=tmp_path, media="file"
    )
    labelled, broken = source.fetch(order_of({"file": "a.txt"}, {"file": "b.png"})).records
    assert labelled["label"] == "card" and "b.png cannot be read" in broken["error"]
    assert server.requests[0].body["messages"][1]["content"] == '{"_record": 0, "file": "my card"}'
    for file, message in (("moved/a.png", "no such folder"), ("a.wav", "images and text files")):
        with pytest.raises(NotCharged, match=message):
            source.fetch(order_of({"file": file}))
