"""Two CUDA cards for a machine that has none.

A tensor "on a card" is a CPU tensor whose storage is tagged with the card's index. A
TorchFunctionMode gives it that device, and raises where CUDA would: on tensors of two devices in
one operation, on `.numpy()`, and on operations that only a CPU has. It also records the operations
that would make the host wait for the card. It cannot show races between CUDA streams, or how a
card rounds.
"""

import threading
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import pynvml
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GIGABYTE = 1 << 30
_ACROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as"}
_INDEXING = {"__getitem__", "__setitem__"}
_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm"}
# Each gives the host a value, or a tensor whose shape depends on the values.
_WAITING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal"}
_WAITING |= {"nonzero", "argwhere", "bincount", "unique", "masked_select", "repeat_interleave"}


def card_of(tensor):
    """The index of the tensor's card, or None on the CPU."""
    if tensor.layout != torch.strided:
        return None
    return getattr(tensor.untyped_storage(), "card", None)


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def _is_mask(index):
    return index.dtype == torch.bool


def _stream(device=None):
    return torch.Stream(device="cpu")


class FakeCards:
    def __init__(self):
        self.free = [16 * GIGABYTE, 16 * GIGABYTE]
        """What each card reports. At 0 it is too full to answer."""
        self.cached = [0, 0]
        self.largest_tensor = GIGABYTE
        """In bytes. A larger one raises OutOfMemoryError."""
        self.used = set()
        """The cards that have been given a tensor."""
        self.contexts = set()
        """The cards on which CUDA has been started just to answer a question."""
        self.waits = []
        """The name of each operation that made the host wait for a card."""
        self._thread = threading.local()

    @contextmanager
    def installed(self):
        """For this thread and each that starts meanwhile, since a mode belongs to one thread."""
        start = threading.Thread._bootstrap_inner

        def start_in_mode(thread):
            with _Mode(self):
                start(thread)

        cuda = {
            "is_available": lambda: True,
            "device_count": lambda: len(self.free),
            "current_device": self._current,
            "set_device": self._set_current,
            "device": self._switched_to,
            "mem_get_info": self._memory,
            "memory_reserved": lambda device: self.cached[self.index(device)],
            "memory_allocated": lambda device: 0,
            "empty_cache": lambda: None,
            "get_device_capability": lambda device=None: (9, 0),
            "get_device_properties": lambda device: SimpleNamespace(uuid=self.index(device)),
            "get_arch_list": lambda: ["sm_80", "sm_90"],
            "is_current_stream_capturing": lambda: False,
            "Stream": _stream,
            "current_stream": _stream,
            "default_stream": _stream,
            "stream": lambda stream: nullcontext(),
        }
        nvml = {
            "nvmlInit": lambda: None,
            "nvmlDeviceGetHandleByUUID": lambda uuid: int(uuid.removeprefix("GPU-")),
            "nvmlDeviceGetMemoryInfo": lambda card: SimpleNamespace(free=self.free[card]),
        }
        with ExitStack() as stack:
            stack.enter_context(patch.multiple(pynvml, **nvml))
            stack.enter_context(patch.multiple(torch.cuda, **cuda))
            stack.enter_context(patch.object(threading.Thread, "_bootstrap_inner", start_in_mode))
            stack.enter_context(_Mode(self))
            yield self

    def index(self, device):
        """The card that `device` means to this thread, or None for any other kind of device."""
        if isinstance(device, int):
            return device
        device = torch.device(device)
        if device.type != "cuda":
            return None
        return self._current() if device.index is None else device.index

    def place(self, result, card):
        for tensor in _tensors(result) if card is not None else ():
            if tensor.untyped_storage().nbytes() > self.largest_tensor or not self.free[card]:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            tensor.untyped_storage().card = card
            self.used.add(card)
        return result

    def _current(self):
        return getattr(self._thread, "card", 0)

    def _set_current(self, device):
        self._thread.card = self.index(device)

    @contextmanager
    def _switched_to(self, device):
        before = self._current()
        self._set_current(device)
        try:
            yield
        finally:
            self._set_current(before)

    def _memory(self, device):
        self.contexts.add(self.index(device))
        if not (free := self.free[self.index(device)]):
            raise RuntimeError("CUDA error: out of memory")
        return free, 80 * GIGABYTE


class _Mode(TorchFunctionMode):
    def __init__(self, cards):
        super().__init__()
        self._cards = cards

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__":
            return self._attribute(func, args[0])
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, args, kwargs)
        if name in ("pin_memory", "record_stream"):
            if (card_of(args[0]) is None) != (name == "pin_memory"):
                raise RuntimeError(f"{name} was given a tensor on the wrong kind of device.")
            return args[0].clone() if name == "pin_memory" else None
        if name in _ACROSS_DEVICES or name in ("device", "_parse_to"):
            return func(*args, **kwargs)
        if kwargs.get("device") is not None:
            return self._created(func, args, kwargs)
        card = _indexed_card(name, args) if name in _INDEXING else _shared_card(name, args, kwargs)
        if card is not None:
            _refuse_what_cuda_lacks(func, name, args, kwargs)
            if name in _WAITING or (name in _INDEXING and any(map(_is_mask, _tensors(args[1])))):
                self._cards.waits.append(name)
        return self._cards.place(func(*args, **kwargs), card)

    def _attribute(self, getter, tensor):
        name, card = getattr(getter.__self__, "__name__", ""), card_of(tensor)
        if card is None:
            return getter(tensor)
        answers = {"device": torch.device("cuda", card), "is_cuda": True, "is_cpu": False}
        return answers[name] if name in answers else getter(tensor)

    def _moved(self, name, args, kwargs):
        tensor, *rest = args
        card, copy, dtype = card_of(tensor), kwargs.pop("copy", False), None
        if name == "cpu":
            target = None
        elif name == "cuda":
            target = self._cards.index(rest[0] if rest else "cuda")
        else:
            if rest and isinstance(rest[0], int):
                rest[0] = f"cuda:{rest[0]}"
            device, dtype, *_ = torch._C._nn._parse_to(*rest, **kwargs)
            if device is not None and device.type == "meta":
                return tensor.to(device, dtype)
            if rest and isinstance(rest[0], torch.Tensor):
                target = card_of(rest[0])
            else:
                target = card if device is None else self._cards.index(device)
        if target != card and not kwargs.get("non_blocking"):
            self._cards.waits.append(name)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or target != card)
        return self._cards.place(moved, target)

    def _created(self, func, args, kwargs):
        card = self._cards.index(kwargs["device"])
        if card is not None:
            _refuse_what_cuda_lacks(func, func.__name__, args, kwargs)
            kwargs["device"] = "cpu"
        made = func(*args, **kwargs)
        # A copy, since `as_tensor` may share its argument's memory.
        return self._cards.place(made if card_of(made) == card else made.clone(), card)


def _shared_card(name, args, kwargs):
    """A CPU scalar may join an operation on a card, unless it is what the operation writes to."""
    tensors = _tensors((args, kwargs))
    in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
    cards = {
        card_of(tensor)
        for place, tensor in enumerate(tensors)
        if tensor.ndim or card_of(tensor) is not None or (in_place and not place)
    }
    return _only(cards, name)


def _indexed_card(name, args):
    """CPU indices serve any device. A slice can be copied to from any device."""
    indices = [one for one in _tensors(args[1]) if one.ndim]
    cards = {card_of(args[0]), *(card_of(one) for one in indices if card_of(one) is not None)}
    if name == "__setitem__" and indices:
        cards |= {card_of(value) for value in _tensors(args[2]) if value.ndim}
    return _only(cards, name)


def _only(cards, name):
    if len(cards) > 1:
        found = " and ".join(sorted("cpu" if card is None else f"cuda:{card}" for card in cards))
        raise RuntimeError(f"Expected all tensors to be on the same device in {name}: {found}.")
    return next(iter(cards), None)


def _refuse_what_cuda_lacks(func, name, args, kwargs):
    if name in ("numpy", "__array__"):
        raise TypeError("can't convert a cuda tensor to numpy. Use Tensor.cpu() first.")
    if "mkldnn" in str(func):
        raise NotImplementedError(f"{func} runs only on a CPU.")
    if name in _PRODUCTS and not args[0].is_floating_point():
        raise RuntimeError("CUDA has no product of integer matrices.")
    if kwargs.get("generator") is not None:
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'.")
