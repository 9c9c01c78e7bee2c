"""Dense motion between frames."""

import operator
from typing import TYPE_CHECKING, SupportsIndex

from . import _native
from ._arrays import Frames, export, pieces
from ._session import Keyword, prepare, tell

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def flow(frames: Frames, *, block: SupportsIndex = 16, **keywords: Keyword) -> "NDArray[np.float32]":
    """Returns the motion from each frame to the next, of shape (T - 1, H, W, 2): right and down, in pixels.

    `frames` are as for `write`, and may have odd sides. `block` is the side of the blocks that are matched: 8, 16, 32
    or 64. The keywords are the flags of the motion search, and `threads`.
    """
    if block not in (8, 16, 32, 64):
        raise ValueError(f"block is {block!r}, but must be 8, 16, 32 or 64")
    arrays = pieces(frames)
    context, options = prepare(keywords.items(), for_flow=True)
    search = _native.Flow(context, options, operator.index(block), operator.length_hint(frames) or None)
    for array, is_clip in arrays:
        search.write(export(array, context), is_clip)
    motion, notices = search.finish()
    tell(notices)
    return motion
