import numpy as np
import pytest
from support import faceguise, run, with_little_disk, write_video

from faceguise import FaceguiseError, Identifier
from faceguise.api.annotation import annotate, legible
from faceguise.api.appearances import Sighting, Tracker
from faceguise.api.identify import Match
from faceguise.photos.images import read_image
from faceguise.photos.video import Frame, Video

FORMS = {"mp4": "libx264", "avi": "mpeg4", "mkv": "libx264", "webm": "libvpx", "mov": "mpeg4"}


@pytest.fixture(scope="module")
def frames(portrait):
    grain = np.random.default_rng(0).integers(12, size=(50, *portrait.shape), dtype=np.uint8)
    return list(portrait // 16 * 15 + grain)


def test_an_annotated_video_plays_in_a_browser(gallery, frames, browser, tmp_path):
    write_video(tmp_path / "clip.mp4", [frame[:111, :91] for frame in frames[:6]])
    matches = list(Identifier(gallery).files(tmp_path / "clip.mp4", tmp_path / "out", every=2, frames=True))
    assert [(match.frame, match.nearest) for match in matches] == [(0, "s1"), (2, "s1"), (4, "s1")]
    assert len(list(Video(result := tmp_path / "out/clip.mp4.identified.mp4").frames())) == 3
    (tmp_path / "page.html").write_text(f'<video muted src="{result.as_uri()}"></video>')
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert (
        page.evaluate("async () => { const v = document.querySelector('video'); await v.play(); return v.videoWidth }")
        == 92
    )


@pytest.mark.parametrize("suffix", FORMS)
def test_a_whole_video_is_read_whole_and_half_of_one_is_refused(suffix, frames, tmp_path):
    streamable = {"movflags": "faststart"} if suffix in ("mp4", "mov") else None
    path = write_video(tmp_path / f"clip.{suffix}", frames, FORMS[suffix], options=streamable)
    assert len(list(Video(path).frames())) == 50
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FaceguiseError, match="damaged"):
        list(Video(path).frames())


def test_a_video_cut_in_half_does_not_count_as_used(gallery, frames, tmp_path):
    path = write_video(tmp_path / "clip.avi", frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    done = faceguise("identify", gallery, tmp_path, "--every", 10)
    assert "cut off after" in done.stdout and "0 used" in done.stderr
    assert "cut off after" in faceguise("identify", gallery, path, "--every", 10, fails=True).stderr


def test_a_video_gives_a_line_for_each_appearance(gallery, orl, tmp_path):
    portrait, stranger = (np.pad(read_image(orl[0] / f"s{n}/1.pgm"), [(0,), (20,), (0,)]) for n in (1, 34))
    wall = 0 * portrait
    left = [portrait] * 10 + [wall] * 5 + [portrait] * 10 + [wall] * 30 + [portrait] * 5
    right = [wall] * 20 + [stranger] * 20 + [wall] * 20
    clip = write_video(tmp_path / "clip.mp4", [np.hstack(pair) for pair in zip(left, right, strict=True)])
    found = sorted(Identifier(gallery, far=0.1).files(clip), key=lambda match: (match.start, match.box))
    assert [(match.person, match.start, match.end, match.frames) for match in found] == [
        ("s1", 0, 0.96, 20),
        (None, 0.8, 1.56, 20),
        ("s1", 2.2, 2.36, 5),
    ]
    assert "clip.mp4, 0:02.2 to 0:02.4: s1 (" in faceguise("identify", gallery, clip).stdout


def test_two_people_who_cross_or_take_each_others_place_keep_their_tracks():
    def seen(person, left):
        return Sighting(np.array([left, 0, left + 10, 10]), np.eye(4)[person], np.eye(4)[person, :2], 0.5)

    tracker = Tracker()
    # The first two are enrolled, and swap places. The third is a stranger, whom a fourth replaces.
    for number, (first, second, stranger) in enumerate([(0, 1, 2), (1, 0, 2), (1, 0, 3)]):
        tracker.update(Frame(number, np.empty(0), number / 25), [seen(first, 0), seen(second, 50), seen(stranger, 99)])
    assert [(track.mean.named, track.frames) for track in tracker.open] == [(0, 3), (1, 3), (None, 2), (None, 1)]


def test_a_face_in_every_frame_that_is_looked_at_is_one_appearance(gallery, portrait, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [portrait] * 81)
    assert [(match.end, match.frames) for match in Identifier(gallery).files(clip, every=40)] == [(3.2, 3)]
    empty = write_video(tmp_path / "empty.mp4", [np.full_like(portrait, 90)] * 3)
    assert [match.reason for match in Identifier(gallery).files(empty)] == ["no face found"]


def test_a_phones_sideways_video_is_turned_upright(portrait, tmp_path):
    write_video(tmp_path / "clip.mp4", [np.rot90(portrait).copy()] * 2, rotation=-90)
    assert np.abs(next(Video(tmp_path / "clip.mp4").frames())[1].astype(int) - portrait).mean() < 5


def test_a_playlist_is_no_video(frames, tmp_path):
    write_video(tmp_path / "other.avi", frames)
    (tmp_path / "clip.mp4").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(FaceguiseError, match="not a readable video"):
        Video(tmp_path / "clip.mp4")


def test_a_full_disk_fails_and_leaves_no_half_video(gallery, frames, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", frames)
    done = run(
        *with_little_disk(3000), "faceguise", "identify", gallery, clip, "--annotate", tmp_path / "out", fails=True
    )
    assert "Free some space" in done.stderr and not list((tmp_path / "out").iterdir())


def test_accented_letters_are_drawn_as_themselves():
    def drawn(name):
        annotate(image := np.zeros((400, 400, 3), np.uint8), [Match(person=name, score=0.5, box=(9, 9, 300, 300))])
        return image.tobytes()

    assert len({drawn(name) for name in ("Jose", "José", "Josü", "Josł", "Josж", "Jos李", "Jos王")}) == 7
    assert legible("José Müller")[0] == "José Müller"
