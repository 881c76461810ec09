"""Each test runs against a stand-in and, if ACQUIRE_LABEL_STUDIO names the program or its address, the real server."""

import json
import os
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from xml.etree import ElementTree

import httpx
import pytest

from acquire import InputError, NotCharged, Order
from acquire.sources.base import Context
from acquire.sources.label_studio import LabelStudio, server
from acquire.sources.label_studio.interface import shown_columns
from acquire.sources.testing import SourceConformance

TOKEN = "dummy-token-for-tests"
INTERFACE = """<View><Text name="text" value="$text"/><Text name="title" value="$title"/>
<Choices name="mood" toName="text" choice="multiple"><Choice value="good"/><Choice value="bad"/></Choices></View>"""


@pytest.fixture(scope="module")
def real_server(start_server):
    def arguments(port, home):
        account = f"--username a@example.com --password {TOKEN} --user-token {TOKEN}"
        return f"start --no-browser --enable-legacy-api-token --internal-host 127.0.0.1 --port {port} {account}".split()

    def environment(home):
        settings = {
            "BASE_DATA_DIR": str(home),
            "COLLECT_ANALYTICS": "false",
            "LATEST_VERSION_CHECK": "false",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
            "FEATURE_FLAGS_OFFLINE": "true",
            "ENABLE_LEGACY_API_TOKEN": "true",
        }
        return {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}

    if (address := os.environ.get("ACQUIRE_LABEL_STUDIO", "")).startswith("http://"):
        return address
    return f"http://127.0.0.1:{start_server('ACQUIRE_LABEL_STUDIO', arguments, environment)}"


def stand_in():
    projects, tasks, numbers = {}, {}, count(1)

    def described(project):
        controls = {
            tag.get("name"): {
                "type": "Choices",
                "to_name": [tag.get("toName")],
                "labels": [c.get("value") for c in tag],
            }
            for tag in ElementTree.fromstring(project["label_config"]).iter("Choices")
        }
        return project | {"parsed_label_config": controls}

    def passes(task, test):
        value = task["data"].get(test["filter"].removeprefix("filter:tasks:data."))
        return value in test["value"] if test["operator"] == "in_list" else test["value"] in (value or "")

    def answer(request):
        if request.path == "/api/token/refresh/":
            return {"access": "short-lived"} if request.body == {"refresh": "a.b.c"} else (401, {})
        if request.headers["Authorization"] not in (f"Token {TOKEN}", "Bearer short-lived"):
            return 401, {"detail": "Invalid token."}
        new = next(numbers)
        match (
            request.method,
            *(int(part) if part.isdigit() else part for part in request.path.strip("/").split("/")[1:]),
        ):
            case "POST", "token":
                return {"token": "a.b.c"}
            case "POST", "users":
                return {"id": new}
            case "POST", "projects":
                projects[new] = {"id": new, "label_config": "<View></View>", "maximum_annotations": 1} | request.body
                return described(projects[new])
            case "GET", "projects":
                return {"results": list(projects.values())}
            case "GET" | "PATCH", "projects", number if number in projects:
                projects[number] |= request.body or {}
                return described(projects[number])
            case "POST", "projects", number, "import":
                shown = shown_columns(projects[number]["label_config"])
                if any(task["data"].get(name) is None for task in request.body for name in shown):
                    return 400, {"detail": "Validation error"}
                for task in request.body:
                    predictions = [each | {"id": next(numbers)} for each in task.get("predictions", ())]
                    tasks[id] = task | {"id": (id := next(numbers)), "project": number, "predictions": predictions}
                    tasks[id] |= {"annotations": [], "is_labeled": False}
                    tasks[id]["overlap"] = projects[number]["maximum_annotations"]
                return 201, {"task_count": len(request.body)}
            case "PATCH", "tasks", number:
                return tasks[number].update(request.body)
            case "POST", "tasks", number, "annotations":
                (task := tasks[number])["annotations"].append({"id": new, "completed_by": 0} | request.body)
                workers = {each["completed_by"] for each in task["annotations"] if not each["was_cancelled"]}
                return task.update(is_labeled=len(workers) >= task["overlap"], updated_at=str(datetime.now(UTC)))
            case "POST", "predictions":
                return tasks[request.body["task"]]["predictions"].append(request.body | {"id": new})
            case "DELETE", "predictions", number:
                for task in tasks.values():
                    task["predictions"] = [each for each in task["predictions"] if each["id"] != number]
                return 204, b""
            case "GET", "projects", number, "next":
                unseen = (task for task in tasks.values() if all(each["completed_by"] for each in task["annotations"]))
                offered = (task for task in unseen if task["project"] == number and not task["is_labeled"])
                return next((task | {"annotations": []} for task in offered), (404, {}))
            case "POST", "dm", "actions":
                return [tasks.pop(number) for number in request.body["selectedItems"]["included"]]
            case "GET", "tasks":
                tests = json.loads(request.query.get("query", "{}")).get("filters", {"items": []})["items"]
                own = (task for task in tasks.values() if task["project"] == int(request.query["project"]))
                found = [task for task in own if all(passes(task, test) for test in tests)]
                page, size = int(request.query.get("page", 1)), int(request.query.get("page_size", 100))
                if (listed := found[(page - 1) * size : page * size]) or page == 1:
                    return {"total": len(found), "tasks": listed}
        return 404, {"detail": "Not found."}

    return answer


class Studio:
    """A new project, and what its workers and its manager can do."""

    def __init__(self, url, client):
        self.url, self.client, self.users = url, client, {}
        self.new_project()

    def post(self, path, body=None):
        return self.client.post(path, json=body).raise_for_status().json()

    def new_project(self, interface=INTERFACE, **settings):
        self.project = self.post("projects/", {"title": "Moods", "label_config": interface} | settings)["id"]
        return self.project

    def user(self, name):
        if name not in self.users:
            address = f"{name}-{uuid.uuid4().hex}@example.com"
            self.users[name] = self.post("users/", {"email": address, "username": address})["id"]
        return self.users[name]

    def annotate(self, task, *moods, by=None, control="mood", of="text", skips=False):
        result = [{"from_name": control, "to_name": of, "type": "choices", "value": {"choices": moods}}]
        who = {"completed_by": self.user(by)} if by else {}
        self.post(f"tasks/{task['id']}/annotations/", {"result": result if moods else [], "was_cancelled": skips} | who)

    def annotate_all(self):
        for task in self.tasks():
            for place in range(len(task["annotations"]), task["overlap"]):
                self.annotate(task, task["data"]["text"].split()[0], by=f"worker{place}")

    def tasks(self, project=None):
        found = self.client.get("tasks/", params={"project": project or self.project, "fields": "all"}).json()["tasks"]
        return sorted(found, key=lambda task: task["id"])

    def next_task(self):
        """What the manager would be shown on starting to label."""
        reply = self.client.get(f"projects/{self.project}/next/")
        return reply.json() if reply.is_success else None

    def delete(self, task):
        chosen = {"selectedItems": {"all": False, "included": [task["id"]]}}
        self.post(f"dm/actions?id=delete_tasks&project={self.project}", chosen)

    def opened(self, context=None, **settings):
        source = LabelStudio(**{"url": self.url, "api_key": TOKEN, "project": self.project} | settings)
        source.context = context or Context()
        source.open()
        return source


@pytest.fixture(params=["stand-in", "real"])
def studio(request, serve):
    url = request.getfixturevalue("real_server") if request.param == "real" else serve(stand_in()).url
    with httpx.Client(base_url=f"{url}/api/", headers={"Authorization": f"Token {TOKEN}"}, timeout=120) as client:
        yield Studio(url, client)


class TestLabelStudio(SourceConformance):
    to_label = ({"text": "good film", "title": None}, {"text": "bad film", "title": True})
    workers = 3
    bad_record = {"text": float("nan"), "title": " "}  # noqa: RUF012

    @pytest.fixture(autouse=True)
    def vendor(self, studio):
        self.studio = studio

    def make_source(self):
        return LabelStudio(self.studio.url, TOKEN, self.studio.project)

    def charges(self):
        return len(self.studio.tasks()) // len(self.to_label)

    def fulfil(self, order, ticket):
        self.studio.annotate_all()


def order_of(count, key="k", first=0):
    records = [{"_record": n, "text": f"good {n}", "Title": float("nan")} for n in range(first, first + count)]
    return Order(key, count, records=records)


def test_labels_arrive_over_time_and_deleting_the_rest_closes_the_order(studio, monkeypatch):
    monkeypatch.setattr(server, "PAGE_SIZE", 2)
    source, order = studio.opened(), order_of(4)
    ticket = source.submit(order)
    source.submit(order_of(1, "other", first=9))
    one, changed, skipped, untouched, of_other_order = studio.tasks()
    for task, moods in [
        (one, ["bad"]),
        (changed, ["bad", "bad", "good"]),
        (of_other_order, ["good"]),
    ]:
        for mood in moods:
            studio.annotate(task, mood, by="ann")
    studio.annotate(skipped, skips=True)
    labels = [
        {"_record": n, "label": mood, "worker": str(studio.user("ann"))} for n, mood in enumerate(["bad", "good"])
    ]
    for task in (untouched, skipped):
        delivery = source.poll(order, ticket)
        assert (delivery.records, delivery.done) == (labels, False) and "1 of its tasks were skipped" in delivery.note
        studio.delete(task)
    assert source.poll(order, ticket).done


def test_an_import_that_was_cut_off_is_finished_and_not_repeated(studio):
    studio.opened().submit(order_of(2))
    studio.opened().submit(order_of(3))
    assert [task["data"]["acquire_record"] for task in studio.tasks()] == [0, 1, 2]


def test_a_personal_access_token_works(studio):
    studio.opened(api_key=studio.post("token/")["token"]).submit(order_of(1))
    assert len(studio.tasks()) == 1


def test_media_become_addresses_that_the_server_can_show(studio, tmp_path):
    source = studio.opened(media_url="/data/local-files/?d=")
    source.context = Context(folder=tmp_path, media="image")
    source.submit(
        Order("k", 1, records=[{"_record": 1, "text": "good", "title": "", "image": str(tmp_path / "cats/a b.png")}])
    )
    assert studio.tasks()[0]["data"]["image"] == "/data/local-files/?d=cats/a%20b.png"


def test_bad_settings_and_records(studio):
    for settings, message in [
        ({"api_key": "wrong"}, "401"),
        ({"project": 99999}, "404"),
        ({"control": "mod"}, '"mood"'),
    ]:
        with pytest.raises(InputError, match=message):
            studio.opened(**settings)
    records = [{"_record": 1, "texts": "good", "title": "A"}]
    with pytest.raises(InputError, match=r'shows \$text.*Did you mean "texts"'):
        studio.opened().check_records(records)
    with pytest.raises(NotCharged, match=r"shows \$text"):
        studio.opened().submit(Order("k", 1, records=records))


def test_several_choices_are_one_label_in_any_order(studio):
    ticket = (source := studio.opened()).submit(order := order_of(2))
    for task, moods in zip(studio.tasks(), [("good", "bad"), ("bad", "good")], strict=True):
        studio.annotate(task, *moods)
    assert [row["label"] for row in source.poll(order, ticket).records] == ['["bad", "good"]'] * 2


def test_cancelling_and_erasing_delete_only_their_own_tasks(studio):
    source, order = studio.opened(), order_of(3)
    ticket, _ = source.submit(order), source.submit(order_of(2, "other", first=8))
    studio.annotate(studio.tasks()[1], "good")
    source.cancel(order, ticket)
    source.erase("other", lambda table: [number == 8 for number in table["_record"].to_pylist()])
    assert [(task["data"]["acquire_order"], task["data"]["acquire_record"]) for task in studio.tasks()] == [
        ("k", 1),
        ("other", 9),
    ]


def votes(source, order, ticket, studio):
    names = {str(number): name for name, number in studio.users.items()}
    delivery = source.poll(order, ticket)
    return [(row["_record"], names[row["worker"]], row["label"]) for row in delivery.records], delivery.done


def test_more_answers_come_from_other_workers_on_the_same_task(studio):
    studio.new_project(maximum_annotations=3)
    source, first = studio.opened(), order_of(2)
    second, third = (Order(key, n, records=first.records[:1] * n) for key, n in (("second", 2), ("third", 1)))
    tickets = [source.submit(first)]
    for task in studio.tasks():
        studio.annotate(task, "good", by="ann")
    assert studio.next_task() is None
    tickets += [studio.opened().submit(order) for order in (second, third, second)]
    task, _ = studio.tasks()
    assert studio.next_task()["id"] == task["id"]
    for name, mood in (("ann", "good"), ("bob", "bad")):
        studio.annotate(task, mood, by=name)
    assert votes(source, second, tickets[1], studio) == ([(0, "bob", "bad")], False)
    for name in ("cat", "dan", "eve"):
        studio.annotate(task, "good", by=name)
    assert [votes(source, *pair, studio) for pair in zip((first, second, third), tickets, strict=False)] == [
        ([(0, "ann", "good"), (1, "ann", "good")], True),
        ([(0, "bob", "bad"), (0, "cat", "good")], True),
        ([(0, "dan", "good")], True),
    ]


def test_a_cancelled_task_is_closed_at_the_answers_that_it_has_and_not_imported_again(studio):
    source, order = studio.opened(), Order("k", 6, records=order_of(2).records * 3)
    ticket = source.submit(order)
    studio.annotate(studio.tasks()[0], "good", by="ann")
    source.cancel(order, ticket)
    assert votes(source, order, ticket, studio) == ([(0, "ann", "good")], True)
    assert studio.next_task() is None
    source.submit(order_of(2, "again"))
    assert [(task["data"]["acquire_record"], task["overlap"]) for task in studio.tasks()] == [(0, 2), (1, 1)]


def test_a_suggestion_is_shown_and_an_audit_is_blind(studio):
    def shown():
        task = studio.next_task()
        assert not task["annotations"] and not {"_suggested", "Mood"} & set(task["data"])
        return [each["result"][0]["value"]["choices"] for each in task["predictions"]]

    record, campaign = order_of(1).records[0] | {"Mood": "bad"}, Context("crowd", label="mood", campaign="c")
    crowd = studio.opened(campaign, suggest=True)
    assert crowd.shows_suggestions and not studio.opened().shows_suggestions
    for name, suggested, wanted in [("ann", None, []), ("bob", "GOOD", [["good"]]), ("cat", None, [])]:
        crowd.submit(Order(name, 1, records=[record | {"_suggested": suggested}]))
        assert shown() == wanted
        studio.annotate(studio.tasks()[0], "bad", by=name)
    for other in (replace(campaign, name="expert"), replace(campaign, campaign="later")):
        studio.opened(other).submit(Order(uuid.uuid4().hex, 1, records=[record]))
    assert [len(task["annotations"]) for task in studio.tasks()] == [3, 0, 0]


@pytest.mark.parametrize("takes_tags", [False, True])
def test_a_project_and_its_interface_are_made_from_the_classes(studio, takes_tags):
    classes = {"good": 'They "liked" it', "<b> & bad": ""}
    context = Context("crowd", id=("id",), classes=classes, takes_tags=takes_tags, campaign=uuid.uuid4().hex)
    record = {"_record": 1, "id": 5, "review text": "fine", "stars": 4, "_suggested": "good"}
    ticket = studio.opened(context, project=None).submit(order := Order("k", 1, records=[record]))
    studio.project = ticket["project"]
    assert studio.next_task()["predictions"][0]["result"][0]["value"] == {"choices": ["good"]}
    studio.annotate(studio.tasks()[0], "<b> & bad", control="label", of="shown0")
    later = studio.opened(replace(context, classes=classes | {"dull": ""}), project=None)
    assert later.submit(Order("later", 1, records=[record]))["project"] == studio.project
    assert later.poll(order, ticket).records[0]["label"] == (["<b> & bad"] if takes_tags else "<b> & bad")
    interface = studio.client.get(f"projects/{studio.project}/").json()["label_config"]
    choices = ElementTree.fromstring(interface).iter("Choice")
    assert {choice.get("value"): choice.get("hint", "") for choice in choices} == later.context.classes
    assert shown_columns(interface) == ["review text", "stars"]


def test_no_tag_is_an_answer_and_a_class_that_cannot_be_chosen_is_refused(studio):
    source = studio.opened(Context(classes={"Good": "", "Bad": ""}, takes_tags=True))
    ticket = source.submit(order := order_of(2))
    for task, moods in zip(studio.tasks(), [("good", "bad"), ()], strict=True):
        studio.annotate(task, *moods)
    assert [row["label"] for row in source.poll(order, ticket).records] == [["Bad", "Good"], []]
    with pytest.raises(InputError, match="no choice for some classes: dull"):
        studio.opened(Context(classes={"good": "", "dull": ""})).check_records(order.records)


def test_a_wrong_control_uses_up_no_record(studio):
    studio.new_project(
        INTERFACE.replace("</View>", '<Choices name="tone" toName="text"><Choice value="dry"/></Choices></View>')
    )
    ticket = (wrong := studio.opened(control="tone")).submit(order := order_of(2))
    studio.annotate_all()
    delivery = wrong.poll(order, ticket)
    assert (delivery.records, delivery.done) == ([], False) and "Check control" in delivery.note
    assert len(studio.opened(control="mood").poll(order, ticket).records) == 2


def test_an_order_in_an_earlier_project_is_collected_and_erased(studio):
    ticket = studio.opened().submit(order := order_of(2))
    studio.annotate_all()
    studio.new_project()
    assert len(studio.opened().poll(order, ticket).records) == 2
    studio.opened().erase("k", lambda table: [number == 0 for number in table["_record"].to_pylist()], ticket=ticket)
    assert [task["data"]["acquire_record"] for task in studio.tasks(ticket["project"])] == [1]


def polled(serve, tasks=(), status="completed"):
    """What is made of replies that only the paid editions give."""
    replies = {
        "/api/projects/1/": {"label_config": INTERFACE, "parsed_label_config": {"mood": {}}},
        "/api/projects/1/imports/5/": {"status": status, "error": "Row 3 is too large"},
        "/api/tasks/": {"total": len(tasks), "tasks": tasks},
    }
    source = LabelStudio(serve(lambda request: replies[request.path]).url, TOKEN, 1)
    source.open()
    return source.poll(order_of(1), {"project": 1, "import": 5})


def test_an_import_in_the_background_is_waited_for_and_its_failure_is_told(serve):
    assert not polled(serve, status="in_progress").done
    failed = polled(serve, status="failed")
    assert (failed.done, failed.note) == (True, "The import failed: Row 3 is too large")


@pytest.mark.parametrize(
    ("votes", "is_labeled", "labels"),
    [
        ("ann:good ann:good bob:good", False, []),
        ("ann:bad ann:bad bob:good cat:good ann:bad", True, [{"_record": 0, "label": "good", "confidence": 2 / 3}]),
        ("ann:good bob:good cat:bad:rejected", True, []),
        ("ann:good bob:good cat:bad:rejected dan:good", True, [{"_record": 0, "label": "good", "confidence": 1}]),
    ],
)
def test_a_task_left_open_by_version_0_2_gives_the_label_that_its_workers_agree_on(serve, votes, is_labeled, labels):
    annotations = [
        {"id": n, "completed_by": who, "was_cancelled": False, "last_action": "".join(action)}
        | {"result": [{"from_name": "mood", "value": {"choices": [mood]}}]}
        for n, (who, mood, *action) in enumerate(vote.split(":") for vote in votes.split())
    ]
    task = {"data": {"acquire_order": "k", "acquire_record": 0}, "overlap": 3, "is_labeled": is_labeled}
    delivery = polled(serve, [task | {"annotations": annotations}])
    assert (delivery.records, delivery.done) == (labels, bool(labels))


def test_a_campaign_waits_for_people_and_pays_for_each_label_once(studio, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("STUDIO_KEY", TOKEN)
    (tmp_path / "raw.csv").write_text("text,title\n" + "".join(f"good {n},\n" for n in range(20)))
    campaign = f"""
        budget = 10
        [data]
        label = "mood"
        [[require]]
        count = 4
        [sources.raw]
        path = "raw.csv"
        kind = "unlabelled"
        price = 0
        label_price = 0.5
        [sources.raw.labeller]
        type = "label-studio"
        url = "{studio.url}"
        api_key = "${{STUDIO_KEY}}"
        project = {studio.project}
    """
    assert cli("run", "--yes", campaign=campaign, exits=4)["spent"] == "0.00"
    studio.annotate(studio.tasks()[0], "bad")
    studio.annotate(studio.tasks()[1], skips=True)
    waiting = cli("run", "--yes", exits=4)
    assert waiting["spent"] == "0.50" and "were skipped" in json.dumps(waiting)
    studio.annotate(studio.tasks()[1], "good", by="bob")
    studio.annotate_all()
    records = [task["data"]["acquire_record"] for task in studio.tasks()]
    assert float(cli("run", "--yes")["spent"]) == 0.5 * len(set(records)) == 0.5 * len(studio.tasks())


def test_a_task_that_every_worker_skips_is_given_up_once_nothing_else_is_left(studio):
    source, order = studio.opened(), order_of(3)
    ticket = source.submit(order)
    first, skipped, last = studio.tasks()
    studio.annotate(first, "good", by="ann")
    studio.annotate(skipped, by="ann", skips=True)
    assert not source.poll(order, ticket).done
    studio.annotate(last, "bad", by="bob")
    assert not source.poll(order, ticket).done
    studio.annotate(skipped, by="bob", skips=True)
    for _ in range(2):
        delivery = source.poll(order, ticket)
        assert delivery.done and delivery.records[2:] == [{"_record": 1, "error": "it was skipped"}]
    assert studio.next_task() is None


def test_a_skipped_task_does_not_wait_for_ever_for_a_worker_who_has_left(studio, monkeypatch):
    source, order = studio.opened(), Order("k", 3, records=[*order_of(2).records, order_of(2).records[1]])
    ticket = source.submit(order)
    first, second = studio.tasks()
    studio.annotate(first, "good", by="ann")
    studio.annotate(second, "bad", by="bob")
    studio.annotate(second, by="cat", skips=True)
    assert not source.poll(order, ticket).done
    monkeypatch.setattr("acquire.sources.label_studio.tasks.LONGEST_SKIPPED", timedelta(0))
    assert votes(source, order, ticket, studio) == ([(0, "ann", "good"), (1, "bob", "bad")], True)
    ticket = source.submit(again := Order("again", 1, records=order.records[-1:]))
    studio.annotate(second, "good", by="dan")
    assert votes(source, again, ticket, studio) == ([(1, "dan", "good")], True)
