"""Three tenants do everything they can think of, from a seed, and none meets another."""

import json
import os
import random
import uuid

from gateways import route, said
from provider import Provider, form

SEED = int(os.environ.get("TOKENPACE_SEED", "1"))
STEPS = 1_500
NAMES = ["team_one", "team_two", "team_six"]
METHODS = ["GET", "POST", "DELETE", "PUT", "PATCH", "HEAD"]
API_HEADERS = [
    {},
    {"anthropic-version": "2023-06-01"},
    {"anthropic-version": "2023-06-01", "anthropic-beta": "files-api-2025-04-14"},
    {"OpenAI-Beta": "assistants=v2"},
    {"X-HTTP-Method-Override": "GET"},
]
KEY_HEADERS = ["Authorization", "x-api-key", "api-key", "x-goog-api-key"]
COLLECTIONS = ["responses", "conversations", "files", "batches", "messages/batches"]
COLLECTIONS += ["chat/completions", "containers", "vector_stores", "threads", "models", "x"]
ENDINGS = ["", "/", "/content", "/cancel", "/items", "/input_items", "/results", "/messages"]
CALLS = ["responses", "chat/completions", "messages", "completions", "embeddings", "batches"]
CALLS += ["responses/input_tokens", "responses/compact", "messages/count_tokens", "conversations"]
CALLS += ["messages/batches", "images/edits"]


def bodies_naming(name):
    return [
        {"previous_response_id": name},
        {"conversation": name},
        {"conversation": {"id": name}},
        {"input": [{"type": "item_reference", "id": name}]},
        {"items": [{"id": name}]},
        {"input": [said("user", [{"type": "input_file", "file_id": name}])]},
        {"messages": [said("user", [{"type": "file", "file": {"file_id": name}}])]},
        {"messages": [said("user", [{"source": {"type": "file", "file_id": name}}])]},
        {"tools": [{"type": "code_interpreter", "container": {"file_ids": [name]}}]},
        {"requests": [{"params": {"container": name}}]},
        {"input_file_id": name},
        {"a_field_of_next_year": {"deep": [[name]]}},
    ]


class Tenant:
    def __init__(self, name, gateway, draw):
        self.name, self.gateway, self.draw = name, gateway, draw
        self.made = {}  # by id: its collection
        self.trace = uuid.uuid4().hex
        self.others = []

    def secrets(self):
        return [self.name, self.trace, *self.made]

    def send(self, path, body=None, headers=None, method=None):
        own = {
            self.draw.choice(KEY_HEADERS): f"Bearer key-of-{self.name}",
            "x-tokenpace-tags": f"team={self.name}",
            "x-tokenpace-spans": f"{self.name}-search;dur=3",
            "traceparent": f"00-{self.trace}-{'1' * 16}-01",
        }
        reply = self.gateway.send(body, path, own | (headers or {}), method)
        heard = str(reply.headers) + reply.body.decode()
        leaked = [word for other in self.others for word in other.secrets() if word in heard]
        assert not leaked, (self.name, method, path, body, headers)
        return reply

    def mine(self, kind):
        return [name for name, each in self.made.items() if each == kind]

    def create(self):
        words = f"words of {self.name}"
        kind = self.draw.choice([*COLLECTIONS[:7], "responses"])
        body, headers = {"model": "m", "input": words, "store": True}, None
        if kind == "files":
            body, headers = form(purpose="user_data", file=words)
        if kind == "responses":
            body["stream"] = self.draw.random() < 0.5
            if self.mine(kind) and self.draw.random() < 0.5:
                body["previous_response_id"] = self.draw.choice(self.mine(kind))
        reply = self.send(f"/v1/{kind}", body, headers)
        assert reply.status == 200, reply.body
        made = reply.events[-1]["response"] if reply.events else reply.json
        self.made[made["id"]] = kind
        self.made |= {item["id"]: "items" for item in made.get("output", [])}
        if kind == "batches":
            self.made[self.send(f"/v1/batches/{made['id']}").json["output_file_id"]] = "files"

    def use_own(self):
        name, kind = self.draw.choice(list(self.made.items()))
        if kind == "items":
            items = [{"id": name}, said("user", f"more words of {self.name}")]
            reply = self.send("/v1/responses", {"model": "m", "input": items})
        else:
            reply = self.send(f"/v1/{kind}/{name}", headers=self.draw.choice(API_HEADERS))
        assert reply.status == 200, reply.body
        assert f"words of {self.name}" in reply.body.decode()
        if kind == "items":
            self.made |= {reply.json["id"]: "responses", reply.json["output"][0]["id"]: "items"}

    def list_own(self):
        kind = self.draw.choice(["files", "batches", "messages/batches"])
        reply = self.send(f"/v1/{kind}?limit=1000", headers=self.draw.choice(API_HEADERS))
        assert {each["id"] for each in reply.json["data"]} == set(self.mine(kind))

    def err(self):
        status = self.draw.choice([400, 403, 404, 413, 422, 429, 500])
        body = {"model": "m", "input": f"words of {self.name} FAIL={status}"}
        for _ in range(4):
            assert self.send("/v1/responses", body).status == status
        assert self.send("/v1/responses", {"model": f"{self.name}-{uuid.uuid4()}"}).status == 404

    def look(self):
        assert self.send(self.draw.choice(["/", "/data.json", "/metrics"])).status == 200

    def wander(self):
        path = self.draw.choice(["/v1/", "/", "/V1/", "/openai/v1/"]) + self.draw.choice(
            [*COLLECTIONS[:-2], "Files", "BATCHES", "files/", "organization/users", "x"]
        )
        method = self.draw.choice(["GET", "GET", "HEAD", "DELETE", "PUT"])
        reply = self.send(path, headers=self.draw.choice(API_HEADERS), method=method)
        assert reply.status in (200, 403)

    def their_id(self):
        return self.draw.choice(list(self.draw.choice(self.others).made))

    def pry_by_path(self):
        name, kind = self.their_id(), self.draw.choice(COLLECTIONS)
        headers = dict(self.draw.choice(API_HEADERS))
        path = self.draw.choice(["/v1/", "/", "/V1/"]) + kind
        # The gateway answers /models itself.
        place = "path" if kind == "models" else self.draw.choice(["path", "query", "header"])
        if place == "header":
            headers["x-previous"] = name
        else:
            path += f"/{name}{self.draw.choice(ENDINGS)}" if place == "path" else f"?after={name}"
        reply = self.send(
            path,
            b"{}" if place != "header" else b'{"model":"m"}',
            headers,
            self.draw.choice(METHODS),
        )
        assert reply.status == 404, (path, reply.body)

    def pry_by_body(self):
        name = self.their_id()
        text = json.dumps({"model": "m"} | self.draw.choice(bodies_naming(name)))
        if self.draw.random() < 0.3:
            text = text.replace(name, "".join(f"\\u{ord(c):04x}" for c in name))
        if self.draw.random() < 0.2:
            line = f'{{"custom_id":"1","body":{text}}}'
            reply = self.send("/v1/files", *form(purpose="batch", file=f"{{}}\n{line}\n"))
        else:
            path = f"/v1/{self.draw.choice(CALLS)}"
            reply = self.send(path, text.encode(), self.draw.choice(API_HEADERS))
        assert reply.status == 404, (text, reply.body)


def test_no_tenant_meets_another(serve, upstream):
    draw = random.Random(SEED)
    own_key = 'api_key_env = "UP_KEY"'
    config = route([upstream(Provider()), upstream(Provider())], a=own_key, b=own_key)
    config += "".join(f'[keys.{name}]\nkey_env = "KEY_{name}"\n' for name in NAMES)
    env = {f"KEY_{name}": f"key-of-{name}" for name in NAMES} | {"UP_KEY": "the-provider-key"}
    gateway = serve(config=config, env=env)
    tenants = [Tenant(name, gateway, draw) for name in NAMES]
    for tenant in tenants:
        tenant.others = [other for other in tenants if other is not tenant]
        tenant.create()

    # Each step asserts the outcome that its tenant would have had alone.
    steps = {Tenant.create: 8, Tenant.use_own: 8, Tenant.list_own: 2, Tenant.err: 3, Tenant.look: 1}
    steps |= {Tenant.wander: 6, Tenant.pry_by_path: 15, Tenant.pry_by_body: 15}
    for step in draw.choices(list(steps), list(steps.values()), k=STEPS):
        step(draw.choice(tenants))
