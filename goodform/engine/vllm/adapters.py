"""Gives vLLM the adapters of learnt contracts: beside the base model, or merged into it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goodform.contracts.learnt import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Learnt
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import ContractError, one_line

if TYPE_CHECKING:
    from torch import Tensor
    from vllm.lora.request import LoRARequest

RANK = 16

_PREFIX = "base_model.model."


def lora_arguments(spec: EngineSpec) -> dict[str, Any]:
    """Each adapter has a slot of its own, so none is ever read a second time."""
    if not spec.adapters or spec.merges_adapter:
        return {}
    return {"enable_lora": True, "max_loras": len(spec.adapters), "max_lora_rank": RANK}


def lora_requests(spec: EngineSpec, scratch: Path) -> dict[str, "LoRARequest"]:
    """By digest. Only an adapter's two known files are copied, so vLLM opens no pickle."""
    from vllm.lora.request import LoRARequest

    requests = {}
    for number, learnt in enumerate(spec.adapters, 1):
        folder = scratch / learnt.digest
        folder.mkdir()
        config, weights = _contents(learnt)
        (folder / ADAPTER_CONFIG).write_bytes(config)
        (folder / ADAPTER_WEIGHTS).write_bytes(weights)
        requests[learnt.digest] = LoRARequest(learnt.digest, number, str(folder))
    return requests


def write_merged_model(spec: EngineSpec, folder: Path) -> None:
    """Fills a folder with the base model, whose weights have the one adapter added to them."""
    import torch
    from safetensors.torch import load_file, save_file

    [learnt] = spec.adapters
    factors = _factors(learnt)
    for path in spec.files().folder.iterdir():
        if path.suffix != ".safetensors":
            (folder / path.name).symlink_to(path)
            continue
        tensors = load_file(path)
        for name in tensors.keys() & factors.keys():
            left, right = factors.pop(name)
            dtype = torch.float32 if spec.arguments["dtype"] == "float32" else tensors[name].dtype
            tensors[name] = (tensors[name].float() + left @ right).to(dtype)
        save_file(tensors, folder / path.name, {"format": "pt"})
    if factors:
        raise ContractError(
            f"the adapter in {learnt.folder} changes {min(factors)}, which {spec.name} lacks"
        )


def _factors(learnt: Learnt) -> dict[str, tuple["Tensor", "Tensor"]]:
    """By the name of a weight, the two matrices whose product is added to it."""
    from safetensors import SafetensorError
    from safetensors.torch import load

    written_config, weights = _contents(learnt)
    try:
        config, tensors = json.loads(written_config), load(weights)
        scale = config["lora_alpha"] / config["r"]
        layers = {name.rpartition(".lora_")[0] for name in tensors}
        return {
            f"{layer.removeprefix(_PREFIX)}.weight": (
                scale * tensors[f"{layer}.lora_B.weight"].float(),
                tensors[f"{layer}.lora_A.weight"].float(),
            )
            for layer in layers
        }
    except (SafetensorError, ValueError, KeyError, TypeError) as cause:
        reason = one_line(cause)
        raise ContractError(f"the adapter in {learnt.folder} is damaged: {reason}") from None


def _contents(learnt: Learnt) -> tuple[bytes, bytes]:
    assert learnt.adapter
    config, weights = learnt.adapter.files
    return learnt.read(config), learnt.read(weights)
