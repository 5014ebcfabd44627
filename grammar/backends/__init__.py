"""The two libraries that turn grammars into token masks, behind one small interface."""

from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

BackendName: TypeAlias = Literal["xgrammar", "llguidance"]
Bits: TypeAlias = "NDArray[np.int32]"
"""One bit a token, set where the token is allowed."""


class Matcher(Protocol):
    """One sequence's position in a grammar."""

    def fill(self, bits: Bits) -> None: ...

    def accept(self, token: int) -> bool: ...

    def allows(self, token: int) -> bool: ...

    def forced(self) -> bytes:
        """The text that must come next."""

    def roll_back(self, count: int) -> None: ...


class Compiled(Protocol):
    """A grammar that a backend has compiled."""

    size: int
    """About how many bytes of memory it takes."""

    def matcher(self) -> Matcher: ...

    def dump(self) -> bytes | None:
        """The compiled form, where the backend has one."""


class Backend(Protocol):
    """One library, set up for one vocabulary."""

    def compile(self, source: str) -> Compiled:
        """Raises ConstraintError."""

    def load(self, dumped: bytes) -> Compiled: ...
