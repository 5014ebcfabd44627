SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_random_model(folder):
    """A one-layer model with a real tokenizer. It babbles, which is the hardest test of a mask."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    from goodform.model import ModelFiles

    tokenizer = ModelFiles.find(SMALL_MODEL).load_tokenizer()
    config = LlamaConfig(
        # Wider than the tokenizer, as the logits of many models are.
        vocab_size=len(tokenizer) + 128,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=2048,
        initializer_range=0.3,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
