from types import SimpleNamespace

import pytest
import torch

from jurystream.schemes import SCHEMES
from jurystream_training.learner import _binary_loss, _choice_loss
from jurystream_training.screening import fit_label_gate
from tests.systems.scripted import scripted


@pytest.mark.parametrize(
    ("scheme", "lowest", "gate"), [("germs", 0.1, 0.17), ("germs", 0, 0), ("binary", 0.1, 0)]
)
def test_the_gate_for_labels_stops_at_the_first_loss_and_not_at_a_lucky_later_one(scheme, lowest, gate):
    def task_scores(manifest, system, screen=False):
        lost = screen and 0.175 < manifest.gates.clear_below < 0.25
        return {"subtask1": 0.66, "subtask2": 0.27 + 0.004 * lost}

    voted = SimpleNamespace(scheme=SCHEMES[scheme], task_scores=task_scores)
    assert fit_label_gate(voted, scripted(scheme, gates={"clear_below": lowest}).manifest) == gate


@pytest.mark.parametrize(("loss", "exact"), [(_binary_loss, torch.logit), (_choice_loss, torch.log)])
def test_a_temperature_keeps_the_teachers_answer_best_and_minds_an_error_in_a_tiny_share_more(loss, exact):
    shares = torch.tensor([[0.998, 0.002]])

    def pull(error, temperature):
        logits = (exact(shares) + torch.tensor([0, error])).requires_grad_()
        loss(logits, shares, temperature).sum().backward()
        return logits.grad[0, 1].item()

    assert pull(0, 3) == pytest.approx(0, abs=1e-5)
    assert pull(1, 3) > 10 * pull(1, 1) > 0
