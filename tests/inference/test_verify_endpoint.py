"""A stand-in for vLLM, and for servers that misbehave. tests/served has the real llama.cpp."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.inference import server as client
from tests.tiny import id_of, tiny_tokenizer
from tests.tiny_adapters import write_adapter

TOKENIZER = tiny_tokenizer()
GLITCH, CAT = id_of(" zzqx", TOKENIZER), id_of(" cat", TOKENIZER)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.reply(*self.server.complete(body))

    def reply(self, status, content):
        if self.headers["Authorization"] != self.server.authorization:
            status = 401
        elif not self.path.startswith("/v1/"):
            status = 404
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    models, authorization = ("org/served",), None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.bodies, self.complete = f"http://127.0.0.1:{self.server_port}", [], echo


def echo(body, spell=lambda token: TOKENIZER.decode([token])):
    ids = [*body["prompt"], CAT]
    logs = [None, *(math.log(1e-4 if token == GLITCH else 0.5) for token in ids[1:])]
    return 200, {"choices": [{"logprobs": {"tokens": [*map(spell, ids)], "token_logprobs": logs}}]}


def listing(count):
    def complete(body):
        if body.get("echo"):
            return 500, {"error": "no echo"}
        ids = sorted({*body["prompt"], *range(count)} - {GLITCH}, reverse=True)[:count]
        share = math.log(1 / count)
        listed = [{"id": one, "token": TOKENIZER.decode([one]), "logprob": share} for one in ids]
        return 200, {"choices": [{"logprobs": {"content": [{"top_logprobs": listed}]}}]}

    return complete


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "_PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("LMHEAD_API_KEY", raising=False)
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


@pytest.fixture
def verify(lmhead, tiny_model, server):
    """The folder holds a head alone, so no answer can come from running it."""

    def run(url=server.url):
        return lmhead("verify", tiny_model, "--ids", f"{GLITCH},{CAT}", "--json", "--endpoint", url)

    return run


def test_prompts_are_token_ids_and_answers_are_stored(verify, server, tiny_model):
    tokens = verify().json
    assert [token["probability"] for token in tokens] == pytest.approx([1e-4, 0.5])
    assert {type(token) for body in server.bodies for token in body["prompt"]} == {int}
    assert {body["model"] for body in server.bodies} == {"org/served"}
    assert np.flatnonzero(open_model(str(tiny_model), OpenOptions()).verified).tolist() == [GLITCH]

    server.bodies.clear()
    for typed in ("{}/", "{}/v1", "{}/v1/completions", " {}/v1/chat/completions/ "):
        assert verify(typed.format(server.url)).json == tokens
    assert verify(server.url.removeprefix("http://")).json == tokens
    assert not server.bodies


def test_only_a_server_that_cannot_echo_is_sent_a_bias(verify, server):
    """vLLM refuses a bias under speculative decoding."""
    server.complete = lambda body: (400, "no bias") if "logit_bias" in body else echo(body)
    assert [token["glitch"] for token in verify().json] == [True, False]

    server.complete, server.models = listing(128), ("another",)
    server.bodies.clear()
    verify()
    biases = [body["logit_bias"] for body in server.bodies if not body.get("echo")]
    assert biases
    assert all(bias == {str(id_of("a", TOKENIZER)): 100} for bias in biases)


def test_one_of_several_models_is_chosen_by_name(verify, server):
    server.models = ("a", "b")
    assert "serves: a, b. Name one" in verify().err
    assert verify(f"{server.url}?model=b").code == 0
    assert server.bodies[-1]["model"] == "b"
    server.models = ("a", "org/Tiny")
    assert verify().code == 0
    assert server.bodies[-1]["model"] == "org/Tiny"


def test_a_servers_only_model_is_not_taken_for_an_adapter(lmhead, server, parrot, tmp_path):
    adapter = write_adapter(tmp_path / "tuned", parrot)
    command = "verify", adapter, "--ids", CAT, "--endpoint", server.url
    assert "serves: org/served. Name one" in lmhead(*command).err
    server.models = ("org/served", "tuned")
    assert lmhead(*command).code == 0
    assert {body["model"] for body in server.bodies} == {"tuned"}


def test_the_key_comes_from_lmheads_own_variable(verify, server, monkeypatch):
    server.authorization = "Bearer made-up"
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert "Set it in LMHEAD_API_KEY" in verify().err
    monkeypatch.setenv("LMHEAD_API_KEY", "made-up\n")
    assert verify().code == 0


def test_a_busy_server_is_asked_again(verify, server):
    server.complete = lambda body: (503, {}) if len(server.bodies) < 3 else echo(body)
    assert [token["glitch"] for token in verify().json] == [True, False]


def test_a_failure_keeps_the_answers_so_far(verify, server, tiny_model):
    def failing(body):
        return (500, {}) if body["prompt"].count(GLITCH) > 2 else echo(body)

    server.complete = failing
    assert "status 500" in verify().err
    repeats = open_model(str(tiny_model), OpenOptions()).repeats
    np.testing.assert_allclose(repeats[[GLITCH, CAT]], [np.nan, 0.5])


@pytest.mark.parametrize(
    ("complete", "said"),
    [
        (lambda body: (200, {"choices": [{"logprobs": None}]}), "gives no probabilities"),
        (lambda body: (200, []), "gives no probabilities"),
        (lambda body: (400, "strings only"), "strings only"),
        (lambda body: echo(body, lambda token: "other"), "whose tokens are not this model's"),
        (listing(20), "lists 20 likely tokens, too few"),
    ],
)
def test_an_unfit_server_is_refused(verify, server, complete, said):
    server.complete = complete
    run = verify()
    assert (run.code, run.out) == (2, "")
    assert said in run.err


def test_a_wrong_url_is_explained_without_its_password(verify, server):
    assert "takes the URL of a server" in verify("").err
    assert "takes the URL of a server" in verify(server.url.replace("http", "ftp")).err
    assert "status 404" in verify(f"{server.url}/elsewhere").err
    server.verify_request = lambda request, address: False  # It hangs up.
    run = verify(server.url.replace("//", "//me:made-up@"))
    assert f"Cannot reach {server.url}/v1" in run.err
    assert "made-up" not in run.err
