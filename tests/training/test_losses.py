import pytest
import torch

from jurystream_training.learner import _binary_loss, _choice_loss


@pytest.mark.parametrize(("loss", "exact"), [(_binary_loss, torch.logit), (_choice_loss, torch.log)])
def test_a_temperature_keeps_the_teachers_answer_best_and_minds_an_error_in_a_tiny_share_more(loss, exact):
    shares = torch.tensor([[0.998, 0.002]])

    def pull(error, temperature):
        logits = (exact(shares) + torch.tensor([0, error])).requires_grad_()
        loss(logits, shares, temperature).sum().backward()
        return logits.grad[0, 1].item()

    assert pull(0, 3) == pytest.approx(0, abs=1e-5)
    assert pull(1, 3) > 10 * pull(1, 1) > 0
