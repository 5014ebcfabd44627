"""Faster LoRA kernels for vLLM's CPU build, which copies an adapter's weights for every token.

vLLM's own also give a row without an adapter the last slot's. Only a worker imports this module.
"""

import importlib

import torch

_USERS = ("vllm.lora.ops.torch_ops.lora_ops", "vllm.lora.punica_wrapper.punica_cpu")


def install() -> None:
    for module in map(importlib.import_module, _USERS):
        vars(module).update(bgmv_shrink=_shrink, bgmv_expand=_expand, bgmv_expand_slice=_add_slice)


def _shrink(
    rows: torch.Tensor,
    weights: torch.Tensor,
    output: torch.Tensor,
    slots: torch.Tensor,
    scaling: float = 1.0,
) -> None:
    product = _product(rows, weights, slots)
    output[:, : product.shape[1]] = scaling * product


def _expand(
    rows: torch.Tensor,
    weights: torch.Tensor,
    output: torch.Tensor,
    slots: torch.Tensor,
    add_inputs: bool = True,
) -> None:
    size = min(weights.shape[-2], output.shape[1])
    _add_slice(rows, weights, output, slots, 0, size, add_inputs)


def _add_slice(
    rows: torch.Tensor,
    weights: torch.Tensor,
    output: torch.Tensor,
    slots: torch.Tensor,
    slice_offset: int,
    slice_size: int,
    add_inputs: bool = True,
) -> None:
    part = output[:, slice_offset : slice_offset + slice_size]
    if not add_inputs:
        part.zero_()
    part += _product(rows, weights, slots)[:, :slice_size]


def _product(rows: torch.Tensor, weights: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
    """Each row times the matrix in its slot. A slot of -1 gives zeros."""
    matrices = weights.reshape(weights.shape[0], *weights.shape[-2:])
    rows = rows.to(matrices.dtype)
    used = set(slots.tolist())
    if len(used) == 1 and -1 not in used:
        return rows @ matrices[used.pop()].T
    product = rows.new_zeros(len(rows), matrices.shape[1])
    for slot in used - {-1}:
        chosen = slots == slot
        product[chosen] = rows[chosen] @ matrices[slot].T
    return product
