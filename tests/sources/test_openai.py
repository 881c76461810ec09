import json
import re
import uuid
from decimal import Decimal
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acquire import Group, InputError, NotCharged, Order, Unanswered
from acquire.sources.openai import OpenAI, batch_orders
from acquire.sources.testing import SourceConformance

PRICES = {"input_price": "$0.40 per Mtok", "output_price": "$1.60 per Mtok"}
USAGE = {"prompt_tokens": 100, "completion_tokens": 50}
COST = Decimal("0.00012")
TO_LABEL = Order("k", 2, records=[{"_record": 1, "text": "good"}, {"_record": 2, "text": "bad"}])


FILTERED = 400, {"error": {"code": "content_filter", "message": "The prompt was filtered."}}


def completion(content, usage=USAGE, finish="stop", **message):
    return {"choices": [{"finish_reason": finish, "message": {"content": content, **message}}], "usage": usage}


def to_label(*texts, cursor=None):
    return Order(
        uuid.uuid4().hex, len(texts), cursor, records=[{"_record": n, "text": text} for n, text in enumerate(texts)]
    )


def model(request):
    asked = request.body["messages"][1]["content"]
    if "FLAGGED" in asked:
        return FILTERED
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
    bad_record = {"text": "FLAGGED"}  # noqa: RUF012


@pytest.mark.parametrize(("status", "error"), [(500, Unanswered), (408, Unanswered), (429, NotCharged)])
def test_a_failed_call_is_not_repeated(serve, status, error):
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
    assert {row["_record"]: row["label"] for row in delivery.records if "label" in row} == labels
    assert bool(delivery.note) >= (not labels)
    assert (delivery.cost, json.loads(delivery.raw)) == (COST, completion(content))


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        (completion("", USAGE | {"total_tokens": 200}), "0.0002"),
        (completion("", USAGE | {"prompt_tokens_details": {"cached_tokens": 100}}), "0.00009"),
        (
            completion("", USAGE | {"prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 80}}),
            "0.000122",
        ),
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
        return completion(
            "",
            {
                "prompt_tokens": read,
                "completion_tokens": request.body["max_tokens"],
                "prompt_tokens_details": {"cache_write_tokens": read},
            },
        )

    source, order = opened(serve(dearest).url), Order("k", 1, records=[{"_record": 1, "text": "語" * 5000}])
    assert source.fetch(order).cost <= source.worst_case(order) < source.fetch(order).cost * Decimal("1.1")


@pytest.fixture
def intercept(monkeypatch):
    """Answers every request in this process, so that none leaves it."""

    def intercept(answer):
        def handle(transport, request):
            request.body = json.loads(request.read())
            sent.append(request)
            reply = answer(request)
            return (
                httpx.Response(reply[0], json=reply[1]) if isinstance(reply, tuple) else httpx.Response(200, json=reply)
            )

        sent = []
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle)
        return sent

    return intercept


@pytest.mark.parametrize(
    ("in_environment", "base_url", "gets_them"),
    [
        ("", None, True),
        ("", "https://api.openai.com/v1/", True),
        ("", "https://other.example/v1", False),
        ("https://gateway.example/v1", None, True),
        ("https://gateway.example/v1", "https://api.openai.com/v1", False),
        ("https://gateway.example/v1", "http://gateway.example/v1", False),
    ],
)
def test_the_environment_s_headers_go_only_to_its_own_endpoint(
    intercept, monkeypatch, in_environment, base_url, gets_them
):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        monkeypatch.setenv(f"OPENAI_{name}", "X-Gateway: dummy")
    monkeypatch.setenv("OPENAI_BASE_URL", in_environment)
    sent = intercept(model)
    opened(base_url, api_key=None if gets_them else "own").fetch(TO_LABEL)
    assert sum("dummy" in value for value in sent[0].headers.values()) == 4 * gets_them


def test_azure_s_address_keeps_its_query(intercept):
    sent = intercept(model)
    opened("https://x.openai.azure.com/openai/deployments/d?api-version=1", api_key="own").fetch(TO_LABEL)
    assert sent[0].url.raw_path == b"/openai/deployments/d/chat/completions?api-version=1"
    assert (sent[0].headers["api-key"], sent[0].body["max_completion_tokens"]) == ("own", 400)


def test_filtered_prompts_are_booked_and_their_records_found_within_the_reservation(intercept, deaf_url):
    def azure(request):
        read = sum(len(message["content"]) for message in request.body["messages"]) // 4
        reply = model(request)
        written = 0 if reply is FILTERED else 20 * len(request.body["messages"][1]["content"].splitlines())
        bills.append(read * Decimal("4e-7") + written * Decimal("16e-7"))
        return reply if reply is FILTERED else reply | {"usage": {"prompt_tokens": read, "completion_tokens": written}}

    @given(st.sets(st.integers(0, 19), max_size=4), st.integers(1, 200), st.sampled_from([20, 200]))
    def check(flagged, words, limit):
        bills.clear()
        source.calls.tokens_per_record = limit
        order = to_label(*[("FLAGGED " if n in flagged else "good ") + "word " * words for n in range(20)])
        delivery = source.fetch(order)
        assert delivery.cost == pytest.approx(sum(bills), rel=Decimal("0.15")) and delivery.cost <= source.worst_case(
            order
        )
        assert all(("error" in row) == (row["_record"] in flagged) for row in delivery.records)
        assert len(delivery.records) == 20 or (limit == 20 and delivery.records)

    bills, source = [], opened(deaf_url)
    intercept(azure)
    check()


def test_a_record_that_the_reservation_could_not_try_goes_alone_in_the_next_order(serve):
    source, texts = opened(serve(model).url, tokens_per_record=20), ["FLAGGED " * 5000, "good"]
    first = source.fetch(to_label(*texts))
    assert [row["_record"] for row in first.records] == [1]
    assert source.fetch(to_label(*texts, cursor=first.cursor)).records[-1].keys() == {"_record", "error"}


def test_a_timeout_among_the_parts_is_booked_at_its_worst_and_loses_no_label(serve):
    server = serve(lambda request: (504, {}) if len(server.requests) == 3 else model(request))
    source = opened(server.url)
    delivery = source.fetch(to_label("good", "bad", "FLAGGED"))
    assert [row["label"] for row in delivery.records] == ["good"]
    assert delivery.cost > COST + source.worst_case(to_label("bad"))


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        (completion("", finish="length"), "raise reasoning_tokens"),
        (completion('<think>So {"_record": 1, "label": "good"}, or', finish="length"), "raise reasoning_tokens"),
        (completion('{"labels": [{"_record": 1, "la', finish="length"), "Raise tokens_per_record"),
        (completion("Films are a form of art. Films are", finish="length"), 'It wrote "Films are a form'),
        (completion(None, refusal="Not that."), "The model refused: Not that."),
        (completion("", finish="error") | {"error": {"message": "Provider went away"}}, "Provider went away"),
        (completion('{"_record": 1, "label": "meh"}'), '"meh" is not one of ["good", "bad"]'),
    ],
)
def test_a_paid_reply_with_no_label_says_why(serve, reply, note):
    delivery = opened((server := serve(lambda request: reply)).url, labels=["good", "bad"]).fetch(TO_LABEL)
    assert note in delivery.note and not any("label" in row for row in delivery.records)
    assert delivery.cost == COST * len(server.requests)


@pytest.mark.parametrize(
    ("reply", "settings", "error", "lasting"),
    [
        ({"error": {"code": 502, "message": "Their words"}}, {}, Unanswered, None),
        ({"error": {"code": 502, "message": "Their words"}}, {"free_statuses": [502]}, NotCharged, False),
        ((429, {"error": {"code": "insufficient_quota", "message": "Their words"}}), {}, NotCharged, True),
        ((400, {"error": {"message": "Their words"}}), {}, NotCharged, True),
    ],
)
def test_errors_are_told_in_the_vendor_s_words(serve, reply, settings, error, lasting):
    with pytest.raises(error, match="Their words") as caught:
        opened(serve(lambda request: reply).url, **settings).fetch(TO_LABEL)
    assert getattr(caught.value, "lasting", None) == lasting


def refusal(words, status=400):
    return status, {"error": {"message": words}}


LIMIT_TOO_LARGE = "max_tokens is too large: 29000. This model supports at most 16384 completion tokens."


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    "words",
    [
        LIMIT_TOO_LARGE,
        "The maximum context length is 4096 tokens, but you requested 25400 (400 in the messages, 25000 in the completion).",
        "Unsupported value: temperature",
    ],
)
def test_a_wrong_setting_is_blamed_on_no_record(serve, words, count):
    with pytest.raises(NotCharged, match=words[:20]) as caught:
        opened(serve(lambda request: refusal(words)).url).fetch(to_label(*["good"] * count))
    assert caught.value.lasting


def test_a_prompt_that_is_itself_filtered_or_gets_no_listed_label_is_blamed_on_no_record(serve):
    order = to_label(*["meh"] * 6)
    assert opened(serve(lambda request: FILTERED).url).fetch(order).records == []
    assert opened(serve(model).url, labels=["good", "bad"]).fetch(order).records == []


def test_a_last_record_that_gets_no_listed_label_is_given_up(serve):
    (row,) = opened(serve(model).url, labels=["good", "bad"]).fetch(to_label("meh")).records
    assert "is not one of" in row["error"]


def test_credit_that_runs_out_is_blamed_on_no_record(serve):
    server = serve(
        lambda request: refusal("Your credit balance is too low.") if server.requests[1:] else model(request)
    )
    (source := opened(server.url)).fetch(TO_LABEL)
    with pytest.raises(NotCharged, match="credit balance"):
        source.fetch(TO_LABEL)


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("response_format", "The compiled grammar is too large, which would cause performance issues."),
        ("max_tokens", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
    ],
)
def test_a_field_that_the_server_refuses_is_sent_only_once(serve, field, words):
    server = serve(lambda request: refusal(words) if field in request.body else model(request))
    source = opened(server.url, labels=["good", "bad"])
    assert [len(source.fetch(TO_LABEL).records) for _ in range(2)] == [2, 2]
    assert [field in request.body for request in server.requests] == [True, False, False]
    assert server.requests[-1].body.keys() & {"max_tokens", "max_completion_tokens"}


def test_a_call_that_is_over_the_limit_for_a_minute_is_split(serve):
    def limited(request):
        is_large = len(request.body["messages"][1]["content"]) > 1000
        return refusal("Request too large on tokens per min (TPM).", 429) if is_large else model(request)

    rows = opened(serve(limited).url).fetch(to_label(*["good " * 30] * 20)).records
    assert [row["label"] for row in rows] == ["good"] * 20


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 0.0003}, Decimal("0.0003")),
        ({"cost": 0.00001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.0002}}, Decimal("0.00021")),
        ({"cost": 0}, COST),
        ({"cost": "free"}, COST),
    ],
)
def test_a_router_s_own_charge_is_booked(serve, stated, cost):
    source = opened(serve(lambda request: model(request) | {"usage": USAGE | stated}).url)
    assert source.fetch(TO_LABEL).cost == cost


def test_a_failure_that_a_router_does_not_charge_for_is_free_and_may_pass(serve):
    failed = completion("", {"prompt_tokens": 0, "completion_tokens": 0, "cost": 0}, "error")
    failed["choices"][0]["error"] = {"code": 502, "message": "Provider returned error"}
    with pytest.raises(NotCharged, match="Provider returned error") as caught:
        opened(serve(lambda request: failed).url).fetch(TO_LABEL)
    assert not caught.value.lasting


@pytest.mark.parametrize("context", [2048, 2051, 1500])
def test_labels_from_a_prompt_that_the_server_cut_are_not_used(serve, context):
    def ollama(request):
        read = sum(len(message["content"]) for message in request.body["messages"]) // 4
        answer = model(request)["choices"][0]["message"]["content"]
        usage = {"prompt_tokens": min(read, context), "completion_tokens": 50}
        return completion(answer.replace("good", "wrong") if read > context else answer, usage)

    rows = opened(serve(ollama).url).fetch(to_label(*["good " * 150] * 19, "good " * 3000)).records
    assert [row.get("label") for row in rows] == ["good"] * 19 + [None]
    assert "cut the prompt" in rows[-1]["error"]


def test_a_confidence_in_quotes_is_a_number(serve):
    reply = completion('{"_record": 1, "label": "good", "confidence": "0.2"}')
    assert opened(serve(lambda request: reply).url).fetch(TO_LABEL).records[0]["confidence"] == 0.2


def test_a_bare_label_is_taken_for_a_lone_record_only(serve):
    source = opened(serve(lambda request: completion("Good.")).url, labels=["good", "bad"])
    assert source.fetch(TO_LABEL).records == []
    assert source.fetch(to_label("fine")).records == [{"_record": 0, "label": "good", "confidence": None}]


def test_labels_are_held_to_a_schema_until_the_server_refuses_one(serve):
    jsonschema = pytest.importorskip("jsonschema")
    server = serve(
        lambda request: (422, {"detail": "Unexpected field"}) if "response_format" in request.body else model(request)
    )
    source = opened(server.url, labels=["good", "bad"])
    assert [source.fetch(TO_LABEL).cost for _ in range(2)] == [COST, COST]
    assert ["response_format" in request.body for request in server.requests] == [True, False, False]
    schema = jsonschema.Draft202012Validator(server.requests[0].body["response_format"]["json_schema"]["schema"])
    assert [
        schema.is_valid({"labels": [{"_record": 1, "label": label, "confidence": 1}] * 2}) for label in ("good", "meh")
    ] == [True, False]


def test_generated_records_are_checked_against_the_schema(serve):
    jsonschema = pytest.importorskip("jsonschema")
    schema = {"properties": {"stars": {"$ref": "#/$defs/stars"}}, "$defs": {"stars": {"type": "integer", "maximum": 5}}}
    server = serve(lambda request: completion('{"records": [{"stars": 4}, {"stars": 11}, {"x": {"y": 1}, "sta'))
    delivery = opened(server.url, schema=schema).fetch(Order("k", 3))
    assert delivery.records == [{"stars": 4}] and "11 is greater than the maximum" in delivery.note
    sent = jsonschema.Draft202012Validator(server.requests[0].body["response_format"]["json_schema"]["schema"])
    assert [sent.is_valid({"records": [row]}) for row in ({"stars": 4}, {"stars": 11}, {})] == [True, False, False]


def test_a_column_that_the_records_lack_is_caught_before_any_call(deaf_url):
    with pytest.raises(InputError, match='Did you mean "text"'):
        opened(deaf_url, columns=["txet"]).check_records(TO_LABEL.records)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_price": "0.40"}, "how many tokens"),
        ({"params": {"n": 5}}, "cannot hold n"),
        ({"schema": {"type": "text"}}, "[Ss]chema"),
        ({"schema": {"$ref": "#/$defs/a"}}, "[Ss]chema"),
    ],
)
def test_bad_settings(deaf_url, settings, message):
    with pytest.raises(InputError, match=message):
        opened(deaf_url, **settings)


class BatchApi:
    """Files and batches, as OpenAI's reference describes them."""

    def __init__(self):
        self.files, self.batches, self.answered, self.model = {}, [], 0, model

    def __call__(self, request):
        match request.method, *request.path.strip("/").split("/"):
            case "POST", "files":
                assert b'name="purpose"\r\n\r\nbatch' in request.body and b'.jsonl"' in request.body
                return {"id": self.store(re.findall(rb'^\{"custom_id.*\}', request.body, re.MULTILINE))}
            case "GET", "files", name, "content":
                return (
                    (200, b"\n".join(self.files[name]) + b"\n") if name in self.files else refusal("No such file", 404)
                )
            case "POST", "batches":
                self.batches.append(
                    request.body | {"id": str(len(self.batches)), "status": "in_progress", "created_at": 2**40}
                )
                return self.batches[-1]
            case "GET", "batches":
                older = self.batches[: int(request.query.get("after", len(self.batches)))][::-1]
                return {"data": older[:1], "has_more": len(older) > 1}
            case "GET", "batches", number:
                return self.batches[int(number)]
            case "POST", "batches", number, "cancel":
                return self.finish(int(number), "cancelled", calls=1)

    def store(self, lines):
        self.files[name := f"file-{len(self.files)}"] = lines
        return name

    def finish(self, number=-1, status="completed", calls=None):
        batch, good, bad = self.batches[number], [], []
        for place, call in enumerate(map(json.loads, self.files[batch["input_file_id"]])):
            assert call["url"] == batch["endpoint"] == "/v1/chat/completions"
            reply = self.model(SimpleNamespace(body=call["body"]))
            if calls is not None and place >= calls:
                bad.append(
                    {
                        "custom_id": call["custom_id"],
                        "response": None,
                        "error": {"code": f"batch_{status}", "message": "Not run."},
                    }
                )
            elif isinstance(reply, tuple):
                bad.append({"custom_id": call["custom_id"], "response": {"status_code": 400, "body": reply[1]}})
            else:
                good.insert(0, {"custom_id": call["custom_id"], "response": {"status_code": 200, "body": reply}})
        self.answered += len(good)
        output, errors = (
            self.store([json.dumps(line).encode() for line in lines]) if lines else None for lines in (good, bad)
        )
        batch |= {"status": status, "output_file_id": output, "error_file_id": errors}
        return batch


class TestBatchGenerator(SourceConformance):
    groups = TestGenerator.groups

    @pytest.fixture(autouse=True)
    def vendor(self, serve):
        self.api = BatchApi()
        self.url = serve(self.api).url

    def make_source(self):
        return OpenAI("small", "Write reviews.", base_url=self.url, batch=2, batch_api=True, **PRICES)

    def charges(self):
        return len(self.api.batches)

    def fulfil(self, order, ticket):
        self.api.finish()


class TestBatchLabeller(TestBatchGenerator):
    groups, to_label = (), ({"text": "good"}, {"text": "bad"}, {"text": "good"})


def test_a_batch_costs_half_is_found_again_and_bills_only_what_ran_before_it_expired(serve):
    url, order = serve(api := BatchApi()).url, to_label(*["good"] * 6)
    source = opened(url, batch=2, batch_api=True)
    tickets = [source.submit(each) for each in (order, to_label("bad"), to_label("bad"), order)]
    assert tickets[0] == tickets[-1] and len(api.batches) == 3
    api.finish(0, "expired", calls=2)
    delivery = source.poll(order, tickets[0])
    assert (len(delivery.records), delivery.cost, delivery.note) == (4, 2 * COST / 2, "Not run. (batch_expired)")
    assert source.worst_case(TO_LABEL) == opened(url).worst_case(TO_LABEL) / 2


def test_a_record_that_sank_a_call_of_a_batch_goes_alone_in_the_next(serve):
    source, cursor, outcomes = opened(serve(api := BatchApi()).url, batch_api=True), None, []
    for _ in range(2):
        ticket = source.submit(order := to_label("good", "FLAGGED", cursor=cursor))
        api.finish()
        cursor = (delivery := source.poll(order, ticket)).cursor
        outcomes.append([row.get("label") or row["error"][:8] for row in delivery.records])
    assert outcomes == [[], ["good", "HTTP 400"]]


def run_batch(source, api, order):
    ticket = source.submit(order)
    api.finish()
    return source.poll(order, ticket)


@pytest.mark.parametrize("count", [1, 40])
def test_a_batch_that_a_setting_sinks_is_blamed_on_no_record(serve, count):
    source = opened(serve(api := BatchApi()).url, batch_api=True)
    api.model = lambda request: refusal(LIMIT_TOO_LARGE)
    delivery = run_batch(source, api, to_label(*["good"] * count))
    assert (delivery.records, delivery.cost, delivery.cursor) == ([], 0, {"alone": []})
    assert LIMIT_TOO_LARGE in delivery.note


def test_a_schema_that_sank_a_batch_is_left_out_of_the_next_in_any_run(serve):
    url, cursor, counts = serve(api := BatchApi()).url, None, []
    api.model = lambda request: refusal("Invalid schema.") if "response_format" in request.body else model(request)
    for _ in range(3):
        delivery = run_batch(opened(url, batch_api=True, labels=["good"]), api, to_label("good", cursor=cursor))
        cursor = json.loads(json.dumps(delivery.cursor))
        counts.append(len(delivery.records))
    assert counts == [0, 1, 1]


def test_after_a_batch_that_overfilled_the_queue_orders_keep_to_its_limit(serve):
    url, order = serve(api := BatchApi()).url, to_label(*["good " * 100] * 200)
    ticket = (source := opened(url, batch_api=True)).submit(order)
    error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached. Limit: 10,000 enqueued tokens."}
    api.batches[0] |= {"status": "failed", "errors": {"data": [error]}}
    failed = source.poll(order, ticket)
    assert (failed.records, failed.cost, source.most_in(order)) == ([], 0, 200)
    later = opened(url, batch_api=True)
    assert later.most_in(again := to_label(*["good " * 100] * 200, cursor=failed.cursor)) == 40
    assert len(run_batch(later, api, again).records) == 40


def test_a_batch_s_file_keeps_to_the_largest_size(serve, monkeypatch):
    monkeypatch.setattr(batch_orders, "LARGEST_FILE", 100_000)
    source = opened(serve(api := BatchApi()).url, batch_api=True, batch=2)
    for text, least in (("слово " * 100, 50), ('"' * 600, 30)):
        ticket = source.submit(to_label(*[text] * 200))
        assert least < sum(map(len, ticket["calls"])) < 200
        assert sum(len(line) + 1 for line in api.files[api.batches[-1]["input_file_id"]]) <= 100_000


@pytest.mark.parametrize("usage", [{"input_tokens": 100, "output_tokens": 50}, None])
def test_a_batch_whose_results_were_deleted_ends_at_its_bill_and_is_not_bought_again_unasked(serve, usage):
    source = opened(serve(api := BatchApi()).url, batch_api=True)
    ticket = source.submit(TO_LABEL)
    api.finish()["usage"] = usage
    api.files.clear()
    delivery = source.poll(TO_LABEL, ticket)
    assert (delivery.records, delivery.done) == ([], True)
    assert delivery.cost == (COST / 2 if usage else source.worst_case(TO_LABEL))
    with pytest.raises(NotCharged, match="deleted its results"):
        source.submit(to_label("good"))


def test_an_open_batch_is_collected_at_its_own_price_after_batches_are_switched_off(serve):
    url = serve(api := BatchApi()).url
    ticket = opened(url, batch_api=True).submit(TO_LABEL)
    api.finish()
    assert opened(url).poll(TO_LABEL, ticket).cost == COST / 2


def test_a_real_server(start_server):
    """A model this small is often wrong. What must hold is the meter, the list of labels, and a reason for each gap."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    port = start_server(
        "ACQUIRE_TRANSFORMERS", lambda port, home: ["serve", name, "--host", "127.0.0.1", "--port", str(port)]
    )
    source = OpenAI(
        name,
        "Judge the mood.",
        base_url=f"http://127.0.0.1:{port}/v1",
        labels=["good", "bad"],
        tokens_per_record=30,
        **PRICES,
    )
    source.open()
    for order in (to_label("I loved it."), to_label("I loved it.", "Dull and far too long."), Order("k", 1)):
        delivery = source.fetch(order)
        print(delivery)
        usages = [json.loads(reply)["usage"] for reply in delivery.raw.splitlines()]
        billed = sum(
            usage["prompt_tokens"] * Decimal("4e-7") + usage["completion_tokens"] * Decimal("16e-7") for usage in usages
        )
        assert 0 < delivery.cost == billed <= source.worst_case(order)
        usable = [row for row in delivery.records if "error" not in row]
        assert not order.records or all(row["label"] in ("good", "bad") for row in usable)
        assert usable or delivery.note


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


def test_the_manual_s_campaign_waits_for_its_batches_and_pays_half(serve, cli, tmp_path, pytestconfig, monkeypatch):
    (tmp_path / "reviews.csv").write_text("text\n" + "".join(f"good {n}\n" for n in range(80)))
    monkeypatch.setenv("OPENAI_BASE_URL", serve(api := BatchApi()).url)
    recipe = re.search(
        r"## openai.*?```toml\n(.*?)```", (pytestconfig.rootpath / "docs/connectors.md").read_text(), re.S
    )[1]
    data = 'label = "mood"\nunlabelled = "reviews.csv"\nclasses = ["good", "bad"]'
    cli("run", "--yes", campaign=f"budget = 1\n[data]\n{data}\n[[require]]\ncount = 50\n{recipe}", exits=4)
    api.finish()
    result = cli("run", "--yes")
    assert (len(api.batches), Decimal(result["spent"])) == (1, api.answered * COST / 2)


def test_a_cancelled_batch_is_billed_for_what_it_finished(serve, cli, tmp_path):
    server = serve(api := BatchApi())
    campaign = f'budget = 1\n[[require]]\ncount = 60\n[sources.writer]\nkind = "synthetic"\nprice = 0\ntrial = false\nbatch_api = true\n{terms(server)}'
    cli("run", "--yes", campaign=campaign, exits=4)
    cli("cancel", "--source", "writer", "--yes")
    result = cli("run", "--yes", exits=3)
    assert (len(api.batches), result["queries"], Decimal(result["spent"])) == (1, 20, COST / 2)
