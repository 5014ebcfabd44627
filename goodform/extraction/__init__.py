"""One document in, one audited record out. It knows nothing of vLLM, Ray or HTTP."""
