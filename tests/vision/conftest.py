import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rushlight as rl
from rushlight.vision import datasets
from rushlight.vision.models import _weights


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
        elif callable(content):
            content(self)
        else:
            self.send(content, len(content))

    def send(self, content, claimed):
        self.send_response(200)
        self.send_header("Content-Length", str(claimed))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def _loopback():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def server(_loopback, monkeypatch, tmp_path):
    """Stands in for every published address. `files` maps a path to bytes, or to a handler."""
    _loopback.files, _loopback.requests = {}, []
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    for kind in datasets.MNIST, datasets.FashionMNIST, datasets.KMNIST:
        monkeypatch.setattr(kind, "mirrors", [_loopback.url])
    for kind in datasets.CIFAR10, datasets.CIFAR100:
        monkeypatch.setattr(kind, "url", f"{_loopback.url}/{kind.filename}")
    monkeypatch.setattr(_weights, "MIRROR", f"{_loopback.url}/")
    return _loopback


@pytest.fixture(params=["at hand", "recorded"])
def as_tensor(request):
    """Makes a tensor of an array, for each of the two ways in which transforms compute."""
    with rl.settings.override(engine="interpreted"):
        yield rl.tensor if request.param == "at hand" else lambda array: rl.tensor(array) * 1
