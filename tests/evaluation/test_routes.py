from itertools import permutations
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from jurystream.evaluation import routes
from jurystream.messages import Post
from jurystream.schemes.item import Item
from jurystream.settings import Settings


@pytest.mark.parametrize("topics", list(permutations(Settings().output_topics)))
def test_a_dead_letter_fails_a_run_in_whichever_order_its_records_come(topics, monkeypatch):
    def record(topic):
        value = None if topic == settings.distributions_topic else b"{}"
        return Mock(error=lambda: None, topic=lambda: topic, key=lambda: b"forum:a", value=lambda: value)

    def reads_as(**fields):
        return Mock(model_validate_json=lambda _: SimpleNamespace(**fields))

    settings = Settings()
    monkeypatch.setattr(routes, "Sender", Mock())
    monkeypatch.setattr(routes, "Label", reads_as(status="failed"))
    monkeypatch.setattr(routes, "DeadLetter", reads_as(cause="poison"))
    answers = Mock(poll=Mock(side_effect=map(record, topics)))
    with pytest.raises(routes.UnansweredError, match="dead letter: poison"):
        routes.Pipeline(Mock(settings=settings), answers, Mock()).run(
            [Item(Post(id="a", text="a"), "forum", "binary")]
        )
