"""Run torch on a chosen number of threads, whatever the machine has."""

from contextlib import contextmanager

import torch


@contextmanager
def torch_threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
