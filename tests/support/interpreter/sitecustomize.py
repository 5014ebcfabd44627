"""Loaded by every process of a test of vLLM's V2 runner, whose kernels Triton then interprets."""

import os
import sys
import types

os.environ["TRITON_INTERPRET"] = "1"


class _NoDriver:
    @staticmethod
    def is_active():
        return False


def _before_import(event, arguments):
    if event != "import":
        return
    if arguments[0] == "vllm.triton_utils.importing":
        from triton.backends import backends

        # vLLM turns Triton off unless it has a CPU back end, which the interpreter does not need.
        backends["cpu"] = types.SimpleNamespace(driver=_NoDriver, compiler=None)
    elif arguments[0] == "goodform.engine.vllm.raw_logprobs":
        from vllm.v1.sample.ops import topk_topp_sampler

        # The interpreter fails on this one kernel, for which vLLM also has plain torch.
        topk_topp_sampler.HAS_TRITON = False


sys.addaudithook(_before_import)
