def vllm_counter(engine, name):
    """A counter of a shared engine, which runs with vLLM's statistics on."""
    loggers = engine.host.llm.logger_manager.stat_loggers
    [counters] = filter(None, (getattr(logger, f"counter_{name}", None) for logger in loggers))
    return sum(counter._value.get() for counter in counters.values())
