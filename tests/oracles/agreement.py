"""When two runs of a model agree, given that a top-k may break a near tie either way.

Such a position is far off, and a few later ones that attend to it may be. So a model with a top-k
may have a bounded share of positions beyond the tolerance, and any other model none.
"""

import numpy as np
from designs import WITHOUT_TOP_K
from tools import position_errors

# Of the length of one position's logits.
TOLERANCE = 0.005
TIED_SHARE = 0.05


def allowed_share(name):
    return 0 if name in WITHOUT_TOP_K else TIED_SHARE


def share_beyond(tolerance, logits, reference):
    return float(np.mean(~(position_errors(logits, reference) <= tolerance)))


def assert_agree(name, logits, reference, tolerance=TOLERANCE):
    errors = position_errors(logits, reference)
    share = share_beyond(tolerance, logits, reference)
    print(f"{name}: median {np.median(errors):.1e}, worst {errors.max():.1e}, beyond {share:.1%}")
    assert share <= allowed_share(name), f"first at {np.flatnonzero(errors > tolerance)[:20]}"


def would_fail(name, logits, reference):
    """True if a run would fail with room to spare, in the size and the number of its errors."""
    return share_beyond(2 * TOLERANCE, logits, reference) > 2 * allowed_share(name)
