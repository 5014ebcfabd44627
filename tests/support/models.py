import contextlib
import json
import shutil

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


# Think tags and tool calls, laid out as in the templates of Qwen3.
THINKING_TEMPLATE = (
    "{% if tools %}<|im_start|>system\nTools: {{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if loop.last and m.role == 'assistant' %}<think>\n\n</think>\n\n{% endif %}{{ m.content }}"
    "{% for c in m.tool_calls or [] %}{{ '' if loop.first else '\n' }}<call>"
    '{"tool": "{{ c.function.name }}", "with": {{ c.function.arguments | tojson }}}</call>'
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}{% endif %}"
)
THINKING_TOKENS = ["<think>", "</think>", "<call>", "</call>"]


def load_tokenizer(template=None, control_tokens=()):
    from goodform.model_files import ModelFiles

    tokenizer = ModelFiles.find(SMALL_MODEL).load_tokenizer()
    tokenizer.add_tokens(list(control_tokens), special_tokens=True)
    tokenizer.chat_template = template or tokenizer.chat_template
    return tokenizer


def tokenizer_of_few_tokens(count=896):
    """The real one, with only its commonest merges."""
    import tokenizers
    import transformers

    real = load_tokenizer()
    described = json.loads(real.backend_tokenizer.to_str())
    pieces = described["model"]
    kept = pieces["vocab"] = {piece: n for piece, n in pieces["vocab"].items() if n < count}
    pieces["merges"] = [pair for pair in pieces["merges"] if {*pair, "".join(pair)} <= kept.keys()]
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(json.dumps(described)),
        chat_template=real.chat_template,
        bos_token=real.bos_token,
        eos_token=real.eos_token,
    )


def write_random_model(folder, tokenizer=None):
    """A one-layer model with a real tokenizer. It babbles, which is the hardest test of a mask."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    tokenizer = tokenizer or load_tokenizer()
    config = LlamaConfig(
        # Wider than the tokenizer, as the logits of many models are.
        vocab_size=len(tokenizer) + 128,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=12288,
        initializer_range=0.3,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_random_vision_model(folder):
    """SmolVLM's architecture, tokenizer and template. An image is up to 5 tiles of 16 tokens."""
    import torch
    from transformers import Idefics3Config, Idefics3ForConditionalGeneration

    from goodform.model_files import ModelFiles

    real = ModelFiles.find(VISION_MODEL)
    layer = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1}
    layer |= {"num_attention_heads": 1, "initializer_range": 0.3}
    text = {"model_type": "llama", "vocab_size": real.config["vocab_size"], "pad_token_id": 2}
    config = Idefics3Config(
        text_config=layer | text | {"max_position_embeddings": 2048},
        vision_config=layer | {"image_size": 128, "patch_size": 16},
        image_token_id=real.config["image_token_id"],
        scale_factor=2,
        pad_token_id=2,
    )
    torch.manual_seed(0)
    Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    for name in ("tokenizer.json", "chat_template.json", "generation_config.json"):
        shutil.copyfile(real.folder / name, folder / name)
    changes = {
        # So that the template is only where the first vision models kept it.
        "tokenizer_config.json": {"chat_template": None},
        "processor_config.json": {"image_seq_len": 16},
        "preprocessor_config.json": {
            "size": {"longest_edge": 256},
            "max_image_size": {"longest_edge": 128},
        },
    }
    for name, changed in changes.items():
        (folder / name).write_text(json.dumps(real.read_json(name) | changed))
    return folder


@contextlib.asynccontextmanager
async def small_engine(model, model_runner="v1", **more):
    """Its KV cache and prefill chunks are tiny, so that tests meet preemption and chunking."""
    from goodform.engine.engine import Engine
    from goodform.engine.vllm.spec import plan_engine
    from goodform.settings import load_settings

    vllm = {
        # The default depends on the CPU, and some tests compare two engines exactly.
        "dtype": "float32",
        "max_model_len": 1024,
        "num_gpu_blocks_override": 40,
        "kv_cache_memory_bytes": 64 << 20,
        "max_num_batched_tokens": 48,
        "max_num_seqs": 24,
        "disable_log_stats": False,
    }
    options = {
        "vllm": vllm | more,
        "speculate": "speculative_config" in more,
        "model_runner": model_runner,
    }
    engine = await Engine.start(
        plan_engine(load_settings(flags={"model": model, "engine": options}))[0]
    )
    try:
        yield engine
    finally:
        engine.shutdown()
