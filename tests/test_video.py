import numpy as np
import pytest
from support import faceguise, run, with_little_disk, write_video

from faceguise import FaceguiseError, Identifier
from faceguise.api.annotation import annotate, legible
from faceguise.api.identify import Match
from faceguise.photos.video import Video

FORMS = {"mp4": "libx264", "avi": "mpeg4", "mkv": "libx264", "webm": "libvpx", "mov": "mpeg4"}


@pytest.fixture(scope="module")
def frames(portrait):
    grain = np.random.default_rng(0).integers(12, size=(50, *portrait.shape), dtype=np.uint8)
    return list(portrait // 16 * 15 + grain)


def test_an_annotated_video_plays_in_a_browser(gallery, frames, browser, tmp_path):
    write_video(tmp_path / "clip.mp4", [frame[:111, :91] for frame in frames[:6]])
    matches = list(Identifier(gallery).files(tmp_path / "clip.mp4", tmp_path / "out", every=2))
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
