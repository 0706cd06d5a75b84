"""The committee is the mean of members that learn apart."""

import torch
from torch.nn import functional as F
from torch.testing import assert_close

from sktoolwear.nn import ResNetCommittee


def with_positions(x):
    return torch.cat([x, torch.linspace(-2, 2, 16)[:, None].expand(len(x), 1, 16, x.shape[3])], 1)


def test_it_answers_with_the_mean_over_members_and_parts():
    torch.manual_seed(0)
    committee = ResNetCommittee(2, 3, width=4, n_parts=2).eval()
    x = torch.randn(5, 2, 16, 16)
    answers = [
        F.linear(member.features(with_positions(part)), weight, committee.head.bias)
        for member, weight in zip(committee.members, committee.head.weight.chunk(3, 1), strict=True)
        for part in x.chunk(2, dim=3)
    ]
    assert_close(committee(x), torch.stack(answers).mean(dim=0))


def test_a_training_row_teaches_one_member_only():
    torch.manual_seed(0)
    committee = ResNetCommittee(2, 3, width=4, n_parts=2)
    committee(torch.randn(6, 2, 16, 16))[2:4].square().sum().backward()
    learns = [bool(member.reduction.weight.grad.any()) for member in committee.members]
    assert learns == [False, True, False]


def test_training_sees_one_part_shifted_within_bounds():
    torch.manual_seed(0)
    committee = ResNetCommittee(1, 2, width=4, n_members=1, n_parts=2, max_shift=(2, 1))
    seen = []
    committee.members[0].stem.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    numbered = 100 * torch.arange(16.0)[:, None] + torch.arange(16.0)
    committee(numbered.expand(400, 1, 16, 16))
    expected = {100 * row + column for row in range(6, 11) for column in (3, 4, 5, 11, 12, 13)}
    assert set(seen[0][:, 0, 8, 4].tolist()) == expected
