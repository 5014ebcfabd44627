# A CPU with little memory: the small model, which needs examples in the contract to do well.
model: HuggingFaceTB/SmolLM2-360M-Instruct
engine:
  vllm:
    max_num_seqs: 8
    kv_cache_memory_bytes: 1073741824
