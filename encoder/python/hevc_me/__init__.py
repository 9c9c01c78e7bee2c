"""Arrays and tensors to HEVC video, on any GPU or none.

Keywords are the long flags of `hevc-me encode`: `crf=23` is `--crf 23`, and `open_gop=False` is `--no-open-gop`.
"""

from ._flow import flow
from ._native import VERSION as __version__
from ._writer import Writer, encode, write

__all__ = ["Writer", "__version__", "encode", "flow", "write"]
