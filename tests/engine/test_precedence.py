import threading

from jurystream_engine import precedence
from jurystream_engine.precedence import Precedence


def test_a_backlog_waits_until_every_live_pass_has_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(precedence, "PATIENCE", 60)
    one, other, backlog = (Precedence(tmp_path) for _ in range(3))
    waiting = threading.Thread(target=backlog.give_way)
    with one.live():
        with other.live():
            waiting.start()
        waiting.join(0.2)
        assert waiting.is_alive()
    waiting.join(30)
    assert not waiting.is_alive()


def test_a_live_pass_that_hangs_does_not_stop_the_backlog(tmp_path):
    waiting = threading.Thread(target=Precedence(tmp_path).give_way, daemon=True)
    with Precedence(tmp_path).live():
        waiting.start()
        waiting.join(30)
        assert not waiting.is_alive()
