"""Trains a LoRA adapter with PEFT, for a given time. Only the trainer's process imports this."""

import json
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import peft
import safetensors.torch
import torch
import transformers

from goodform.contracts.learnt import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from goodform.engine.vllm.adapters import RANK
from goodform.engine.vllm.spec import EngineSpec
from goodform.errors import ModelError, one_line
from goodform.learning.lessons import EncodedLesson
from goodform.storage.path import StoragePath

# This rate suits a model of this width. A wider one needs a lower rate.
_LEARNING_RATE = 1e-3
_WIDTH = 576
_ALPHA = 32
_LESSONS_A_STEP = 4
_WARM_UP_STEPS = 5
_MOST_PASSES = 3
# Tokens times width times layers. Above it, activations are computed again, and not kept.
_MOST_KEPT_ACTIVATIONS = 20_000_000
_CHECKPOINT_SECONDS = 60
_DONE_KEY = "lessons_done"
_SECONDS_KEY = "seconds_trained"


@dataclass(frozen=True)
class Progress:
    lessons_done: int
    passes: float
    loss: float
    seconds_left: float


class Trainer:
    def __init__(
        self, spec: EngineSpec, lessons: Sequence[EncodedLesson], checkpoint: StoragePath
    ) -> None:
        """Goes on from the checkpoint, if there is one."""
        torch.manual_seed(0)
        torch.set_num_threads(spec.threads)
        self._device = "cuda" if spec.device == "gpu" else "cpu"
        self._base_name = spec.location
        base = _base_model(spec, self._device)
        config = base.config.get_text_config()
        self._activations_a_token = config.hidden_size * config.num_hidden_layers
        self._rate = _LEARNING_RATE * min(_WIDTH / config.hidden_size, 1.0)
        lora = peft.LoraConfig(
            r=RANK, lora_alpha=_ALPHA, target_modules="all-linear", task_type="CAUSAL_LM"
        )
        self._model = peft.get_peft_model(base, lora).train()
        self._parameters = [each for each in self._model.parameters() if each.requires_grad]
        self._optimizer = torch.optim.AdamW(self._parameters, self._rate, weight_decay=0.0)
        self._lessons = len(lessons)
        self._schedule = [
            lesson
            for number in range(_MOST_PASSES)
            for lesson in random.Random(number).sample(lessons, len(lessons))
        ]
        self._checkpoint = checkpoint
        self._done = 0
        self._seconds = 0.0
        if saved := checkpoint.read():
            self._restore(saved[0])

    def train(self, seconds: float) -> Iterator[Progress]:
        """Yields after each step. The learning rate falls to 0 as the time or the passes end."""
        earlier_seconds, started = self._seconds, time.monotonic()
        all_seconds = earlier_seconds + seconds
        saved_at = self._seconds
        steps = 0
        while self._done < len(self._schedule) and self._seconds < all_seconds:
            steps += 1
            share_done = max(self._seconds / all_seconds, self._done / len(self._schedule))
            rate = self._rate * min(steps / _WARM_UP_STEPS, 1.0) * (1 - share_done)
            batch = self._schedule[self._done : self._done + _LESSONS_A_STEP]
            loss = self._step(batch, rate)
            self._done += len(batch)
            self._seconds = earlier_seconds + time.monotonic() - started
            if self._seconds - saved_at > _CHECKPOINT_SECONDS:
                self._save()
                saved_at = self._seconds
            for_the_rest = self._seconds / self._done * (len(self._schedule) - self._done)
            left = max(min(all_seconds - self._seconds, for_the_rest), 0)
            yield Progress(self._done, self._done / self._lessons, loss, left)

    def adapter_files(self) -> dict[str, bytes]:
        """By name, in PEFT's own format."""
        config = self._model.peft_config["default"].to_dict()
        config |= {"base_model_name_or_path": self._base_name, "inference_mode": True}
        return {
            ADAPTER_CONFIG: json.dumps(config, indent=1, default=sorted).encode(),
            ADAPTER_WEIGHTS: safetensors.torch.save(self._weights(), {"format": "pt"}),
        }

    def _step(self, batch: Sequence[EncodedLesson], rate: float) -> float:
        """Returns the mean loss of a token. Lessons run one by one, so none needs padding."""
        taught = sum(len(lesson.taught) for lesson in batch)
        total = 0.0
        try:
            for lesson in batch:
                loss = self._loss(lesson) / taught
                torch.autograd.backward(loss)
                total += loss.item()
        except torch.OutOfMemoryError:
            raise ModelError("the GPU has too little memory to train this model") from None
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        if torch.nn.utils.clip_grad_norm_(self._parameters, 1.0).isfinite():
            self._optimizer.step()
        self._optimizer.zero_grad()
        return total

    def _loss(self, lesson: EncodedLesson) -> torch.Tensor:
        is_long = len(lesson.tokens) * self._activations_a_token > _MOST_KEPT_ACTIVATIONS
        if is_long and not self._model.is_gradient_checkpointing:
            self._model.gradient_checkpointing_enable({"use_reentrant": False})
        elif not is_long and self._model.is_gradient_checkpointing:
            self._model.gradient_checkpointing_disable()
        tokens = torch.tensor(lesson.tokens, device=self._device)
        taught = torch.tensor(lesson.taught, device=self._device)
        output = self._model(input_ids=tokens[None], logits_to_keep=taught - 1, use_cache=False)
        logits = output.logits[0].float()
        return torch.nn.functional.cross_entropy(logits, tokens[taught], reduction="sum")

    def _weights(self) -> dict[str, torch.Tensor]:
        weights = peft.get_peft_model_state_dict(self._model, save_embedding_layers=False)
        return {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}

    def _save(self) -> None:
        """The optimizer's state is left out: a short warm-up makes up for it."""
        counts = {_DONE_KEY: torch.tensor(self._done), _SECONDS_KEY: torch.tensor(self._seconds)}
        self._checkpoint.write(safetensors.torch.save(self._weights() | counts))

    def _restore(self, saved: bytes) -> None:
        tensors = safetensors.torch.load(saved)
        self._done = int(tensors.pop(_DONE_KEY))
        self._seconds = float(tensors.pop(_SECONDS_KEY))
        peft.set_peft_model_state_dict(self._model, tensors)


def _base_model(spec: EngineSpec, device: str) -> transformers.PreTrainedModel:
    files = spec.files()
    spec.fetch_weights(files)
    transformers.utils.logging.disable_progress_bar()
    is_half = device == "cuda" and torch.cuda.is_bf16_supported()
    try:
        return transformers.AutoModelForCausalLM.from_pretrained(
            files.folder,
            dtype=torch.bfloat16 if is_half else torch.float32,
            device_map=device,
            trust_remote_code=spec.trusts_code,
        )
    except Exception as cause:
        raise ModelError(f"{spec.name} can't be loaded for training: {one_line(cause)}") from None
