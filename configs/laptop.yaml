# For a CPU with 8 GiB of memory. The small model is quicker than the default, and less accurate.
model: HuggingFaceTB/SmolLM2-360M-Instruct
engine:
  vllm:
    max_num_seqs: 8
    kv_cache_memory_bytes: 1073741824
