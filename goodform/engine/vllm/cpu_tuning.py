"""Makes a loaded model's steps cheaper on a CPU, where vLLM runs it without compiling it."""

import contextlib
import ctypes
from typing import Any

import torch
from vllm import _custom_ops as kernels
from vllm.model_executor.layers.layernorm import RMSNorm

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_KEPT_BYTES = 256 << 20
# The kernel works on whole vectors.
_VECTOR_FLOATS = 16


def keep_freed_memory() -> None:
    """Otherwise glibc gives each large tensor back, and every step faults its pages in again."""
    # Another C library has no such call.
    with contextlib.suppress(AttributeError):
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, _KEPT_BYTES)


def fuse_norms(model: torch.nn.Module) -> None:
    """vLLM has one kernel for a residual and its norm, and on a CPU takes seven steps instead."""
    for layer in model.modules():
        is_plain = type(layer) is RMSNorm and layer.has_weight and not layer.variance_size_override
        if isinstance(layer, RMSNorm) and is_plain and layer.hidden_size % _VECTOR_FLOATS == 0:
            _fuse(layer)


def _fuse(layer: RMSNorm) -> None:
    usual = layer._forward_method
    weight, epsilon = layer.weight.data, layer.variance_epsilon

    def forward(x: torch.Tensor, residual: torch.Tensor | None = None) -> Any:
        if residual is None or not all(_suits_the_kernel(each, weight) for each in (x, residual)):
            return usual(x, residual)
        kernels.fused_add_rms_norm(x, residual, weight, epsilon)
        return x, residual

    layer._forward_method = forward


def _suits_the_kernel(rows: torch.Tensor, weight: torch.Tensor) -> bool:
    return rows.dim() == 2 and rows.is_contiguous() and rows.dtype == weight.dtype
