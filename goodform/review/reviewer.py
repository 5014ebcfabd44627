"""The person who is reviewing."""

from dataclasses import dataclass

from goodform.review.keys import key_of


@dataclass(frozen=True)
class Reviewer:
    name: str
    client_id: str = ""
    """Tells apart one person's browser tabs, each of which holds separate leases."""

    @property
    def holder(self) -> str:
        """The key under which this client's leases are stored."""
        return key_of(self.name, self.client_id)
