def vllm_counter(name):
    """A counter of the shared engine, which runs with vLLM's statistics on."""
    from vllm.v1.metrics.reader import get_metrics_snapshot

    return sum(metric.value for metric in get_metrics_snapshot() if metric.name == f"vllm:{name}")
