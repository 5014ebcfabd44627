import pickle

import pytest

from goodform.errors import ConstraintError, TokenLimitError


@pytest.mark.parametrize(
    "error", [ConstraintError("x", keyword="a", pointer="/a"), TokenLimitError("x", (("{", ()),))]
)
def test_errors_cross_processes_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
