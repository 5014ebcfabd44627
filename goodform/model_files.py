"""Finds a model's files, on the hub or in a folder, and loads its tokenizer."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goodform.errors import ModelError, one_line

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
_WEIGHT_FILES = ("*.safetensors", "*.bin", "*.pt")
# Mistral publishes its weights twice, and this is the copy in a format of its own.
_MISTRAL_WEIGHTS = "consolidated*"


@dataclass(frozen=True)
class ModelFiles:
    """A model's files on this machine. Get them from `find`."""

    name: str
    folder: Path
    revision: str | None
    """The hub commit, or None for a folder of the user's."""

    @classmethod
    def find(
        cls, name: str, revision: str | None = None, *, with_code: bool = False
    ) -> "ModelFiles":
        """Fetch the configuration and tokenizer, and the model's own code if it is trusted."""
        folder = Path(os.path.expanduser(name))  # noqa: PTH111
        if folder.is_dir():
            files = cls(name, folder.resolve(), None)
        elif name.startswith(("/", ".", "~")) or folder.exists():
            raise ModelError(f"the model '{name}' is not a folder")
        else:
            folder = _download(
                name, revision, [*_SMALL_FILES, "*.py"] if with_code else _SMALL_FILES
            )
            files = cls(name, folder, folder.name)
        if not files.config:
            raise ModelError(f"the model '{name}' has no config.json")
        return files

    @property
    def location(self) -> str:
        """What another process passes to `find`, whatever its working directory."""
        return self.name if self.revision else str(self.folder)

    @property
    def config(self) -> dict[str, Any]:
        """The language model's part of config.json."""
        config = self.read_json("config.json")
        return config | (config.get("text_config") or {})

    @property
    def has_vision(self) -> bool:
        """Whether the model has an image encoder: `vision_config` or the like is in its config."""
        config = self.read_json("config.json")
        return any(key.startswith("vision_") and isinstance(config[key], dict) for key in config)

    @property
    def dtype(self) -> str | None:
        """That of the stored weights."""
        return self.config.get("dtype") or self.config.get("torch_dtype")

    @property
    def is_also_in_mistrals_format(self) -> bool:
        """Whether it has Mistral's files beside weights in Hugging Face's format."""
        names = {path.name for path in self.folder.iterdir()}
        # The hub's weights are not fetched yet. There, a config.json comes with the usual ones.
        has_usual_weights = bool(self.revision) or any(self.folder.glob("model*.safetensors*"))
        return has_usual_weights and not names.isdisjoint({"params.json", "tekken.json"})

    def weight_files(self, pattern: str) -> list[Path]:
        paths = list(self.folder.glob(pattern))
        return [path for path in paths if not path.match(_MISTRAL_WEIGHTS)] or paths

    @property
    def weight_bytes(self) -> int:
        """0 until they have been fetched."""
        return sum(path.stat().st_size for path in self.weight_files("*.safetensors"))

    def identity(self) -> str:
        """A value that differs between models, and stays the same if a folder is moved."""
        if self.revision:
            return f"{self.name}@{self.revision}"
        patterns = (*_SMALL_FILES, *_WEIGHT_FILES)
        return _sampled_digest([path for each in patterns for path in self.folder.glob(each)])

    @property
    def architecture(self) -> str:
        """Its kind and its sizes, which are known before its weights are fetched."""
        keys = ("model_type", "num_hidden_layers", "hidden_size", "vocab_size")
        return "-".join(str(self.config.get(key)) for key in keys)

    def weights_digest(self) -> str | None:
        """The same on the hub and in a copy. None until the weights have been fetched."""
        for pattern in _WEIGHT_FILES:
            if paths := self.weight_files(pattern):
                return _sampled_digest(paths)
        return None

    def read_json(self, filename: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / filename).read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as cause:
            raise ModelError(f"can't read {filename} of '{self.name}': {one_line(cause)}") from None

    def fetch_weights(self) -> None:
        wanted = [(pattern, [_MISTRAL_WEIGHTS]) for pattern in _WEIGHT_FILES]
        for pattern, skipped in [*wanted, (f"{_MISTRAL_WEIGHTS}.safetensors", [])]:
            if self.revision:
                _download(self.name, self.revision, [pattern], skipped)
            if any(self.folder.glob(pattern)):
                return
        raise ModelError(f"the model '{self.name}' has no weights that vLLM can load")

    def load_tokenizer(self, *, trust_remote_code: bool = False) -> "PreTrainedTokenizerBase":
        from transformers import AutoTokenizer

        # Mistral's own class has no chat template. The converted one has a known fault in a regex.
        options = {"mistral_format": False}
        if (self.folder / "tekken.json").exists():
            options["fix_mistral_regex"] = True
        try:
            tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
                self.folder, trust_remote_code=trust_remote_code, **options
            )
        except Exception as cause:
            reason = one_line(cause)
            raise ModelError(f"can't load the tokenizer of '{self.name}': {reason}") from None
        # Vision models once kept their template in this file, which only their processor reads.
        template = self.read_json("chat_template.json").get("chat_template")
        is_superseded = (self.folder / "chat_template.jinja").exists()
        if template and (not tokenizer.chat_template or (self.has_vision and not is_superseded)):
            tokenizer.chat_template = template
        return tokenizer

    def vocabulary_size(self) -> int:
        """How many logits the model gives, or 0 if that is not known before it loads."""
        if size := self.config.get("vocab_size"):
            return int(size)
        from transformers import AutoConfig

        # Gemma 3, for one, leaves it to the default of its architecture.
        try:
            config = AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
        except (OSError, ValueError):
            return 0
        return int(getattr(config.get_text_config(), "vocab_size", 0))


def _sampled_digest(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        size = path.stat().st_size
        with path.open("rb") as file:
            # Samples from across a file tell two sets of weights apart.
            for start in range(0, size, size // 64 + 1):
                file.seek(start)
                digest.update(file.read(4096))
    return digest.hexdigest()[:16]


def _download(
    name: str, revision: str | None, patterns: list[str], skipped: Sequence[str] = ()
) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with disable_progress_bars():
            return _snapshot(name, revision, patterns, skipped)
    except GatedRepoError:
        reason = "it is gated, so accept its terms on the hub and set HF_TOKEN"
    except RepositoryNotFoundError:
        reason = "it is neither a folder nor on the hub (set HF_TOKEN if it is private)"
    except Exception as cause:
        # The library blames the connection even where the hub answered.
        error = cause.__cause__ if isinstance(cause.__cause__, HfHubHTTPError) else cause
        first_line = str(error).strip().partition("\n")[0]
        detail = one_line(first_line or error)
        reason = f"it is not a folder, and the hub did not supply it ({detail})"
    raise ModelError(f"can't find the model '{name}': {reason}")


def _snapshot(name: str, revision: str | None, patterns: list[str], skipped: Sequence[str]) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    # Subfolders hold other formats of the same weights.
    fetch = partial(
        snapshot_download, name, allow_patterns=patterns, ignore_patterns=["*/*", *skipped]
    )
    try:
        return Path(fetch(revision=revision))
    except LocalEntryNotFoundError as error:
        if not (
            isinstance(error.__cause__, HfHubHTTPError)
            and error.__cause__.response.status_code == HTTPStatus.NOT_FOUND
        ):
            raise
    # A mirror can name a commit that it can't list. One of its files says which commit it has.
    config = Path(hf_hub_download(name, "config.json", revision=revision))
    return Path(fetch(revision=config.parent.name))
