"""Reading and writing video, a frame at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from faceguise.errors import UnusablePhoto
from faceguise.files import atomic
from faceguise.photos.images import MAX_PIXELS

SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"}

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we report unreadable files ourselves


class Video:
    def __init__(self, path: Path) -> None:
        self._capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        self.rate = self._capture.get(cv2.CAP_PROP_FPS) or 25
        if self._capture.get(cv2.CAP_PROP_FRAME_WIDTH) * self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise UnusablePhoto(f"frames larger than the limit of {MAX_PIXELS // 10**6} megapixels")
        if not self._capture.grab():
            raise UnusablePhoto("not a readable video: it is damaged, or its codec is not supported")

    def frames(self, every: int = 1) -> Iterator[tuple[int, np.ndarray]]:
        """Every `every`-th frame, with its number."""
        number, more = 0, True
        while more:
            if number % every == 0 and (frame := self._capture.retrieve()[1]) is not None:
                yield number, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            number, more = number + 1, self._capture.grab()


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that appends a frame to an MP4 file."""
    with atomic(path) as draft, ExitStack() as cleanup:
        writer = cv2.VideoWriter()
        cleanup.callback(writer.release)

        def append(frame: np.ndarray) -> None:
            if not writer.isOpened():
                writer.open(str(draft), cv2.VideoWriter.fourcc(*"mp4v"), rate, frame.shape[1::-1])
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

        yield append
