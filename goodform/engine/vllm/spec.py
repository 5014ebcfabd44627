"""What one engine needs, settled and checked before any model loads."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from goodform.contracts.learnt import Learnt
from goodform.engine.language_model import Capabilities
from goodform.engine.vllm.installation import cores, cpu_has_bfloat16, installed_device
from goodform.errors import SettingsError
from goodform.grammar.isolation import CompileLimits
from goodform.model_files import ModelFiles
from goodform.settings import Device, ModelRunner, Settings

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

DEFAULT_MODELS: dict[Device, str] = {
    "cpu": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "gpu": "Qwen/Qwen3-4B-Instruct-2507",
}
SMALL_CPU_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_PROCESS_BYTES = 3 << 30
_CPU_ARGUMENTS = {
    "enforce_eager": True,
    # With the default of 128, up to that many shared prompt tokens are computed again.
    "block_size": 32,
    "max_num_seqs": 32,
    "kv_cache_memory_bytes": 2 << 30,
}
_GPU_ARGUMENTS = {"max_num_seqs": 256}
# Full CUDA graphs would be captured only for multiples of the longest draft, and pad every step.
_GPU_DRAFTING_ARGUMENTS = {"compilation_config": {"cudagraph_mode": "PIECEWISE"}}
# vLLM would take Mistral's own formats, beside the ones that we fetch and compile masks for.
_HUGGING_FACE_FORMATS = {"tokenizer_mode": "hf", "config_format": "hf", "load_format": "hf"}
# A server's steps are short, so that one caller's long prompt does not slow all other answers.
_STEP_TOKENS_A_PROMPT: dict[Device, int] = {"cpu": 32, "gpu": 1024}
_CPU_STEP_TOKENS = 256
_MAX_IMAGES = 8
# Each tile of 512 pixels takes seconds on a CPU. This makes 5 of an image, where 2,048 makes 17.
_CPU_TILED_EDGE = 1024
_RESERVED_ARGUMENTS = {
    "model": "use the `model` setting",
    "data_parallel_size": "use `engine.replicas`",
    "tokenizer": "masks are compiled for the model's own tokenizer",
    "logits_processors": "goodform installs its own",
    "worker_extension_cls": "goodform installs its own",
    "scheduler_cls": "goodform installs its own",
    "async_scheduling": "the mask needs each token before the next step",
    "logprobs_mode": "the audit needs probabilities from before the mask",
}


@dataclass(frozen=True)
class EngineSpec:
    name: str
    location: str
    revision: str | None
    device: Device
    threads: int
    arguments: dict[str, Any]
    """vLLM's engine arguments: our defaults for the device, under the user's."""
    compile_limits: CompileLimits
    stall_seconds: float
    speculates: bool = False
    max_images: int = 0
    """In one prompt. It is 0 for a model that can't see."""
    adapters: tuple[Learnt, ...] = ()
    merges_adapter: bool = False
    """Whether its one adapter is added to the weights, and so answers every request."""
    model_runner: ModelRunner = "v1"
    is_for_job: bool = False
    """A job wants throughput, where a server also wants short steps."""
    is_dtype_given: bool = True
    """If not, it is ours for the CPU that made this plan, and another node may have another."""

    def with_adapters(self, adapters: Iterable[Learnt], files: ModelFiles) -> "EngineSpec":
        """Raises ModelError for one that was trained on another model."""
        distinct = {learnt.digest: learnt for learnt in adapters}
        for learnt in distinct.values():
            learnt.check_base(files)
        return replace(self, adapters=tuple(distinct.values()))

    def only_for(self, learnt: Learnt | None, files: ModelFiles) -> "EngineSpec":
        """For a job, with its contract's adapter. On a CPU, merged weights are faster."""
        if learnt is None:
            return self
        spec = replace(self.with_adapters([learnt], files), merges_adapter=self.device == "cpu")
        if spec.merges_adapter and not self.is_dtype_given:
            # In 16 bits, much of a small change would be rounded away.
            return replace(spec, arguments=self.arguments | {"dtype": "float32"})
        return spec

    def for_many_callers(self, files: ModelFiles) -> "EngineSpec":
        """For a replica of the endpoint. The user's own arguments stand."""
        usual = _STEP_TOKENS_A_PROMPT[self.device]
        defaults: dict[str, Any] = {"scheduling_policy": "priority"}
        if self._can_split_prompts:
            limit = min(usual, self.context_length(files) or usual)
            defaults["long_prefill_token_threshold"] = limit
        if self._can_split_prompts and self.device == "cpu":
            defaults["max_num_batched_tokens"] = max(_CPU_STEP_TOKENS, 2 * self.batch_size)
        return replace(self, arguments=defaults | self.arguments)

    @property
    def _can_split_prompts(self) -> bool:
        """On a GPU, vLLM reads an image of some models only whole, and would wait for ever."""
        keeps_images_whole = self.arguments.get("disable_chunked_mm_input", self.device == "gpu")
        if self.max_images and keeps_images_whole:
            return False
        return bool(self.arguments.get("enable_chunked_prefill", True))

    @property
    def step_tokens(self) -> int:
        """How much of one prompt is read in a step, while others are running."""
        given = self.arguments.get("long_prefill_token_threshold")
        return int(given or _STEP_TOKENS_A_PROMPT[self.device])

    @property
    def gpus(self) -> int:
        if self.device != "gpu":
            return 0
        tensor_size = self.arguments.get("tensor_parallel_size", 1)
        return int(tensor_size * self.arguments.get("pipeline_parallel_size", 1))

    @property
    def batch_size(self) -> int:
        return int(self.arguments["max_num_seqs"])

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            max_images=self.max_images,
            adapters=frozenset(learnt.digest for learnt in self.adapters),
        )

    def files(self) -> ModelFiles:
        return ModelFiles.find(self.location, self.revision, with_code=self.trusts_code)

    @property
    def trusts_code(self) -> bool:
        return bool(self.arguments.get("trust_remote_code"))

    def tokenizer(self, files: ModelFiles) -> "PreTrainedTokenizerBase":
        return files.load_tokenizer(trust_remote_code=self.trusts_code)

    def context_length(self, files: ModelFiles) -> int | None:
        """An upper bound. The engine may settle on less, to fit its memory."""
        chosen = self.arguments["max_model_len"]
        if isinstance(chosen, int) and chosen > 0:
            return chosen
        scaled = files.config.get("rope_scaling") or "hf_overrides" in self.arguments
        return None if scaled else files.config.get("max_position_embeddings")

    def least_memory(self, files: ModelFiles) -> int:
        """The main memory that the engine takes beside its KV cache, once weights are fetched."""
        if self.device == "gpu":
            return _PROCESS_BYTES
        doubles = self.arguments["dtype"] == "float32" and files.dtype in ("bfloat16", "float16")
        return _PROCESS_BYTES + files.weight_bytes * (2 if doubles else 1)

    def fetch_weights(self, files: ModelFiles) -> None:
        if self.arguments.get("load_format", "auto") in ("auto", "hf", "safetensors"):
            files.fetch_weights()
        for learnt in self.adapters:
            learnt.check_base(files)


def plan_engine(
    settings: Settings, *, is_for_job: bool = False, is_shown_images: bool = True
) -> tuple[EngineSpec, ModelFiles]:
    device = installed_device()
    engine = settings.engine
    chosen = _chosen_arguments(settings)
    files = ModelFiles.find(
        settings.model or DEFAULT_MODELS[device],
        chosen.pop("revision", None),
        with_code=bool(chosen.get("trust_remote_code")),
    )
    arguments = _default_arguments(files, device, speculates=bool(engine.speculate)) | chosen
    if files.has_vision:
        # Otherwise vLLM would load its image encoder, and set memory aside for it.
        text_only = {} if is_shown_images else {"language_model_only": True}
        arguments = _with_vision_defaults(text_only | arguments, files, device)
    spec = EngineSpec(
        files.name,
        files.location,
        files.revision,
        device,
        engine.threads or (cores() if device == "cpu" else 1),
        arguments,
        CompileLimits(engine.compile_seconds, engine.compile_megabytes),
        engine.stall_seconds,
        bool(engine.speculate),
        _max_images(arguments) if files.has_vision else 0,
        model_runner=engine.model_runner,
        is_for_job=is_for_job,
        is_dtype_given="dtype" in chosen,
    )
    return spec, files


def plan_extraction_engine(settings: Settings) -> tuple[EngineSpec, ModelFiles]:
    """For an extraction job, which on a CPU drafts unless the settings say otherwise."""
    spec, files = plan_engine(settings, is_for_job=True, is_shown_images=settings.vision)
    is_free_to_draft = settings.engine.speculate is None and spec.model_runner == "v1"
    is_one_stage = spec.arguments.get("pipeline_parallel_size", 1) == 1
    if is_free_to_draft and is_one_stage and spec.device == "cpu" and _is_plain_transformer(files):
        return replace(spec, speculates=True), files
    return spec, files


def _is_plain_transformer(files: ModelFiles) -> bool:
    """Drafts are untried with an image encoder, and with layers that keep a running state."""
    layers = set(files.config.get("layer_types") or ())
    has_states = any(key.startswith(("mamba_", "ssm_", "conv_")) for key in files.config)
    return layers <= {"full_attention", "sliding_attention"} and not (
        has_states or files.has_vision
    )


def _chosen_arguments(settings: Settings) -> dict[str, Any]:
    chosen = {name.replace("-", "_"): value for name, value in settings.engine.vllm.items()}
    if reserved := chosen.keys() & _RESERVED_ARGUMENTS.keys():
        name = min(reserved)
        raise SettingsError(f"engine.vllm.{name} can't be set: {_RESERVED_ARGUMENTS[name]}")
    if "speculative_config" in chosen and not settings.engine.speculate:
        raise SettingsError("engine.vllm.speculative_config needs --speculate, or engine.speculate")
    for name in ("max_num_seqs", "tensor_parallel_size", "pipeline_parallel_size"):
        if not isinstance(count := chosen.get(name, 1), int) or count < 1:
            raise SettingsError(f"engine.vllm.{name} must be a positive whole number")
    if settings.engine.speculate and chosen.get("pipeline_parallel_size", 1) > 1:
        raise SettingsError("vLLM can't check drafts with engine.vllm.pipeline_parallel_size")
    return chosen


def _default_arguments(files: ModelFiles, device: Device, *, speculates: bool) -> dict[str, Any]:
    # -1 asks for the longest context that the KV cache can hold.
    defaults: dict[str, Any] = {"max_model_len": -1}
    if device == "cpu":
        keeps_bfloat16 = files.dtype == "bfloat16" and cpu_has_bfloat16()
        defaults |= _CPU_ARGUMENTS | {"dtype": "bfloat16" if keeps_bfloat16 else "float32"}
    else:
        defaults |= _GPU_ARGUMENTS | (_GPU_DRAFTING_ARGUMENTS if speculates else {})
    return defaults | (_HUGGING_FACE_FORMATS if files.is_also_in_mistrals_format else {})


def _with_vision_defaults(
    arguments: dict[str, Any], files: ModelFiles, device: Device
) -> dict[str, Any]:
    # vLLM's default is 4 GiB, in each of two processes.
    defaults: dict[str, Any] = {"mm_processor_cache_gb": 0.25}
    if device == "cpu":
        # It would take minutes to measure memory, and the KV cache's size is given anyway.
        defaults["skip_mm_profiling"] = True
        preprocessor = files.read_json("preprocessor_config.json")
        is_tiled = preprocessor.get("do_image_splitting") and "max_image_size" in preprocessor
        if is_tiled and preprocessor.get("size", {}).get("longest_edge", 0) > _CPU_TILED_EDGE:
            defaults["mm_processor_kwargs"] = {"size": {"longest_edge": _CPU_TILED_EDGE}}
    limits = arguments.get("limit_mm_per_prompt", {})
    if not isinstance(limits, dict):
        raise SettingsError("engine.vllm.limit_mm_per_prompt must be a mapping, such as {image: 4}")
    # No route takes video or sound, for which vLLM would set memory aside.
    limits = {"image": _MAX_IMAGES, "video": 0, "audio": 0} | limits
    return defaults | arguments | {"limit_mm_per_prompt": limits}


def _max_images(arguments: dict[str, Any]) -> int:
    limit = arguments["limit_mm_per_prompt"]["image"]
    # vLLM also takes a mapping, with the size of the image that it profiles.
    count = limit.get("count", _MAX_IMAGES) if isinstance(limit, dict) else limit
    if not isinstance(count, int) or count < 0:
        raise SettingsError("engine.vllm.limit_mm_per_prompt.image must be a whole number")
    return 0 if arguments.get("language_model_only") else count
