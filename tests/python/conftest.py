import faulthandler
import socket

import pytest

import plait
from brokers import PATIENCE, Broker

STORING = """
data_dir = 'store'
[[topic]]
pattern = 'kept/#'
delivery = 'durable'
"""


@pytest.fixture(autouse=True)
def never_hang():
    faulthandler.dump_traceback_later(3 * PATIENCE, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def start(tmp_path):
    """Starts brokers."""
    started = []

    def one(settings="", name="a"):
        started.append(Broker(tmp_path, settings, name))
        return started[-1]

    yield one
    for each in started:
        each.kill()


@pytest.fixture
def broker(start):
    return start(STORING)


@pytest.fixture
def errors():
    """What the client's on_error has had. A test removes those that it expects."""
    seen = []
    yield seen
    assert seen == []


@pytest.fixture
def client(broker, errors):
    with plait.Client(broker.address, on_error=errors.append) as connected:
        yield connected


@pytest.fixture
def refusing():
    """An address that is ours, and where nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def silent():
    """An address that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
