"""Keep transformers from fetching kernels, which are code from the Hub, without consent."""

import os
from collections.abc import Iterator

from transformers import PreTrainedConfig

from lmhead_tui.errors import LmheadError
from lmhead_tui.process_wide import shared_setting

# transformers runs these quantised formats with such kernels, whatever `use_kernels` says.
_CAN_BE_UNPACKED = ("fp8", "mxfp4")
_NEED_KERNELS = ("eetq", "metal", "nvfp4")
_SWITCH = "USE_HUB_KERNELS"


def avoid_kernels(config: PreTrainedConfig, label: str) -> None:
    """Change a config so that its model runs without kernels from the Hub, or refuse it."""
    if "/" in str(config._attn_implementation):  # It names a Hub repo.
        config._attn_implementation = None
    settings = getattr(config, "quantization_config", None) or {}
    if (method := settings.get("quant_method")) in _CAN_BE_UNPACKED:
        settings["dequantize"] = True
    elif method in _NEED_KERNELS:
        raise LmheadError(
            f"{label} is quantised with {method}, which transformers runs with code that it "
            "fetches from the Hub. Allow that with --trust-remote-code, or serve the model and "
            "give --endpoint."
        )


@shared_setting
def no_hub_kernels() -> Iterator[None]:
    """Turn off Hub kernels, which some architectures, such as Mamba, look for as they are built."""
    before, os.environ[_SWITCH] = os.environ.get(_SWITCH), "NO"
    try:
        yield
    finally:
        del os.environ[_SWITCH]
        os.environ.update({} if before is None else {_SWITCH: before})
