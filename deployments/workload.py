"""How much work a request is, for admission and for autoscaling."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray.serve.config import AutoscalingContext

    from goodform.documents.document import Document
    from goodform.engine.requests import Request

EXTRA_SEQUENCES = "extra_sequences"
"""The figure that a replica reports: its sequences beyond one for each request."""

# About one chunk of a long document.
_CHARACTERS_A_PLACE = 8000


def weight_of_request(request: "Request") -> int:
    """In places of the queue, of which a short request takes one."""
    sequences = request.n * max(len(request.prompts), 1)
    return sequences + sum(map(len, request.texts)) // _CHARACTERS_A_PLACE


def weight_of_document(document: "Document") -> int:
    shown_pages = len(document.pages) if document.file else 0
    return max(1 + len(document.text) // _CHARACTERS_A_PLACE, shown_pages)


def replicas_wanted(context: "AutoscalingContext") -> tuple[float, dict[str, Any]]:
    """Serve's usual autoscaling policy, but a request counts once for each of its sequences."""
    if not context.current_num_replicas:
        return context.target_num_replicas, {}
    by_replica = (context.aggregated_metrics or {}).get(EXTRA_SEQUENCES, {})
    load = context.total_num_requests + sum(by_replica.values())
    config: Any = context.config
    return load / config.get_target_ongoing_requests(), {}
