"""Reading and writing video, a frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from faceguise.errors import UnusablePhoto, one_file
from faceguise.files import atomic
from faceguise.photos.originals import MAX_PIXELS
from faceguise.photos.provenance import SOFTWARE, Origin

SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"}
# FFmpeg also opens playlists, which would make it read other files.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,h264,hevc"}
_UNREADABLE = "not a readable video: it is damaged, or its codec is not supported"
# How much sooner than its header says a whole video may end: a few frames, and a share of its length.
_SLACK_FRAMES, _SLACK_SHARE = 2, 0.02


class Frame(NamedTuple):
    number: int
    image: np.ndarray
    seconds: float  # from the first frame


class Video:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        with self._open() as container:
            stream = container.streams.video[0]
            self.rate = stream.average_rate or stream.guessed_rate or Fraction(25)
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise UnusablePhoto(f"frames larger than the limit of {MAX_PIXELS // 10**6} megapixels")

    def frames(self, every: int = 1) -> Iterator[Frame]:
        """Every `every`-th frame, upright. A video that is cut off raises after its last one."""
        with self._open() as container:
            stream, count, start, end = container.streams.video[0], 0, 0.0, 0.0
            # Of an AVI that is cut off, only the number of frames still tells the whole length.
            length = max((container.duration or 0) / av.time_base, float(stream.frames * (stream.time_base or 0)))
            for packet in container.demux():
                if (time := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                    end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
                for frame in stream.decode(packet) if packet.stream is stream else ():
                    seconds = float(count / self.rate) if frame.time is None else frame.time
                    start = start if count else seconds
                    if count % every == 0:
                        yield Frame(count, _upright(frame), seconds - start)
                    count += 1
            if not count:
                raise UnusablePhoto(_UNREADABLE)
            if end < length * (1 - _SLACK_SHARE) - _SLACK_FRAMES / self.rate:
                raise UnusablePhoto(f"damaged or unreadable: it is cut off after {end:.1f} of {length:.1f} seconds")

    @contextmanager
    def _open(self) -> Iterator[av.container.InputContainer]:
        with one_file():
            try:
                container = av.open(self._path, container_options=_CONTAINERS)
            except av.FFmpegError:
                raise UnusablePhoto(_UNREADABLE) from None
            with container:
                if not container.streams.video or not container.streams.video[0].codec_context:
                    raise UnusablePhoto(_UNREADABLE)
                yield container


def _upright(frame: av.VideoFrame) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


@contextmanager
def video_writer(path: Path, rate: Fraction, origin: Origin) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that appends a frame to an H.264 file, which browsers play. `origin` is read at the end."""
    with atomic(path.resolve()) as draft:
        unmarked = draft.with_name("unmarked.mp4")
        with av.open(unmarked, "w") as container:
            stream = container.add_stream("libx264", rate.limit_denominator(1001), {"preset": "veryfast"})

            def append(image: np.ndarray) -> None:
                if not (codec := stream.codec_context).is_open:
                    codec.height, codec.width = (side + side % 2 for side in image.shape[:2])  # the codec's rule
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))

            yield append
            container.mux(stream.encode())
        _copy_with_mark(unmarked, draft, origin)


def _copy_with_mark(source: Path, target: Path, origin: Origin) -> None:
    """A mark must be set before the first frame, when it is not yet known whom the video names."""
    with av.open(source) as unmarked, av.open(target, "w", options={"movflags": "faststart"}) as marked:
        marked.metadata["comment"] = f"{SOFTWARE} {origin}"
        stream = marked.add_stream_from_template(unmarked.streams.video[0])
        for packet in unmarked.demux():
            if packet.size:
                packet.stream = stream
                marked.mux(packet)
