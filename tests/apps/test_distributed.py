"""Two processes of PyTorch's DistributedDataParallel over NCCL, against one on the CPU."""

import torch
from torch import distributed, multiprocessing, nn

RANKS = 2


def train(model, inputs, targets):
    optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
    for _ in range(4):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def problem(seed):
    torch.manual_seed(1)
    inputs, targets = torch.randn(16, 8), torch.randn(16, 4)
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 4)), inputs, targets


def one_rank(rank, folder):
    torch.cuda.set_device(rank)
    distributed.init_process_group("nccl", f"file://{folder}/store", rank=rank, world_size=RANKS)
    # The models start out different, so rank 0's must be broadcast.
    model, *data = problem(seed=rank)
    parallel = nn.parallel.DistributedDataParallel(model.cuda())
    losses = train(parallel, *(whole.chunk(RANKS)[rank].cuda() for whole in data))
    distributed.all_reduce(losses, distributed.ReduceOp.AVG)
    torch.save((losses.cpu(), model.cpu().state_dict()), folder / f"{rank}.pt")
    distributed.barrier(device_ids=[rank])
    distributed.destroy_process_group()


def test_two_ranks_train_as_one(tmp_path):
    multiprocessing.spawn(one_rank, (tmp_path,), RANKS)
    model, *data = problem(seed=0)
    losses = train(model, *data)
    assert losses[-1] < 0.95 * losses[0], "the model should learn"
    for rank in range(RANKS):
        found = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(found, (losses, model.state_dict()))
