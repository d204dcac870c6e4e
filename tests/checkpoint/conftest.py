"""A Hub on this machine, with one repo and a switch for each fault."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from lmhead_tui.checkpoint.hub import ranges


class FakeHub(ThreadingHTTPServer):
    commit = "a" * 40
    access = "public"
    """Or gated or private, which the token `good` opens."""
    down = False
    ignores_ranges = False
    shift = 0
    """How far from the asked range the sent one lies."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.requests = []
        self.sent = []
        """The name, start and length of each body."""
        self.limits = {}
        """The headers of a 429, which answers the next request that holds the key."""
        self.faults = []
        """For each further large transfer, a status, or the bytes after which it breaks."""

    def bytes_sent(self, name):
        return sum(length for sent, _, length in self.sent if sent == name)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        if hub.down:
            return None
        for key in list(hub.limits):
            if key in f"{self.path} {self.headers['Range']}":
                return self.answer(429, hub.limits.pop(key), b"{}")
        asked = re.fullmatch(
            r"(?:/api/models)?/(?:acme/)?model/(revision|resolve)/([^/?]+)/?([^?]*).*", self.path
        )
        allowed = hub.access == "public" or self.headers["Authorization"] == "Bearer good"
        if not asked or (hub.access == "private" and not allowed):
            return self.refuse(401, "RepoNotFound")
        action, revision, name = asked.groups()
        if revision not in ("main", hub.commit):
            return self.refuse(404, "RevisionNotFound")
        if action == "revision":
            files = [path.relative_to(hub.folder) for path in hub.folder.rglob("*.*")]
            siblings = [{"rfilename": str(file)} for file in files]
            info = {"id": "acme/model", "sha": hub.commit, "siblings": siblings}
            return self.answer(200, {}, json.dumps(info).encode())
        return self.send_file(name) if allowed else self.refuse(401, "GatedRepo")

    do_HEAD = do_GET

    def send_file(self, name):
        hub, status, start = self.server, 200, 0
        body = (hub.folder / name).read_bytes()
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Repo-Commit": hub.commit}
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if asked and not hub.ignores_ranges:
            start, last = (int(edge) + hub.shift for edge in asked.groups())
            headers["Content-Range"] = f"bytes {start}-{min(last, len(body) - 1)}/{len(body)}"
            status, body = 206, body[start : last + 1]
        fault = hub.faults.pop(0) if hub.faults and len(body) > 2000 else {}
        if "status" in fault:
            return self.answer(fault["status"], {}, b"")
        if self.command == "GET":
            hub.sent.append((name, start, len(body[: fault.get("after")])))
        return self.answer(status, headers, body, fault.get("after"))

    def refuse(self, status, code):
        self.answer(status, {"X-Error-Code": code}, b"{}")

    def answer(self, status, headers, body, after=None):
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:after])

    def log_message(self, *arguments):
        """Requests are kept in `requests` instead."""


@pytest.fixture
def fake_hub(tmp_path, monkeypatch):
    """Serves the files of `fake_hub.folder` as acme/model."""
    (tmp_path / "served").mkdir()
    with FakeHub(tmp_path / "served") as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
            "HF_TOKEN_PATH": str(tmp_path / "token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(ranges, "RETRY_WAITS", (0, 0))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
