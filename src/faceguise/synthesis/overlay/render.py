"""Wrapping a texture round a head, and matching it to the photo's light, blur and grain."""

import math
import random
from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from faceguise.core.names import variant_name
from faceguise.faces.geometry import bounds, cut
from faceguise.synthesis.overlay.canvas import BRIGHTEST
from faceguise.synthesis.overlay.head import MOUTH, NOSE, WRAP, Pose, Surface
from faceguise.synthesis.overlay.looks import Look, Outfit
from faceguise.synthesis.overlay.wearables import CHOICES, WEARABLES, Wearable, texture

SHAPES = 48  # cuts of each wearable. Colours and fit vary freely on top of them
_GRAIN = np.random.default_rng(0).standard_normal((128, 128), np.float32)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Overlay:
    """A `Painter` that needs landmarks and nothing else."""

    variants = tuple(CHOICES)

    def __init__(self, looks: Mapping[str, Look] | None = None) -> None:
        chosen = dict.fromkeys(CHOICES, Look()) | {variant_name(name): look for name, look in (looks or {}).items()}
        self._outfits = {variant: Outfit(variant, look) for variant, look in chosen.items()}

    def crop_for(self, variant: str) -> None:
        return None

    def paint(
        self, image: np.ndarray, landmarks: np.ndarray, variant: str, seed: int, person: str = ""
    ) -> tuple[np.ndarray, np.ndarray]:
        draw, outfit = random.Random(seed), self._outfits[variant]
        name = draw.choice(outfit.choices)
        wearable, pose = WEARABLES[name], Pose.of(landmarks)
        if wearable.grown:
            pose = _following_the_mouth(pose, wearable.surface, landmarks)
        if wearable.loose:
            pose = _askew(pose, draw)
        result, alpha = image.copy(), np.zeros(image.shape[:2], np.uint8)
        left, top, right, bottom = box = _reach(pose, wearable.surface, image.shape)
        if right <= left or bottom <= top:
            return result, alpha

        columns = min(max(2 ** math.ceil(math.log2(3.2 * pose.scale)), 32), 512)
        x, y = pose.to_head(*box)
        if outfit.picture is None:
            flat = texture(name, draw.randrange(SHAPES), columns, outfit.pattern)
        else:
            flat = outfit.picture_texture(columns)
        layers = _wrapped(flat, wearable.surface, pose, x, y, draw)
        exposure, slope, blur, grain, grey = _conditions(image, pose)
        if wearable.loose:
            blur, grain, slope = 1.5 * blur, 0, slope + draw.uniform(-0.12, 0.12)
        inks = _inks(wearable, outfit, draw)
        if wearable.grown and not outfit.colour:
            inks[:] = _brow_colour(image, landmarks) / exposure
        inks *= np.array([draw.uniform(0.95, 1.05) for _ in range(3)], np.float32) * exposure * BRIGHTEST
        if grey:
            inks[:] = (inks @ _LUMA)[:, None]
        *amounts, darkening, cover = cv2.split(cv2.GaussianBlur(layers, (0, 0), blur))
        light = 1 + slope * x
        noise = np.tile(_GRAIN, (len(x) // 128 + 1, x.shape[1] // 128 + 1))[: len(x), : x.shape[1]]
        lit = cv2.merge([*(amount * light for amount in amounts), noise * cover])
        paint = cv2.transform(lit, np.vstack([inks, np.full(3, grain)]).T)
        behind = cv2.multiply(image[top:bottom, left:right], cv2.merge([1 - darkening] * 3), dtype=cv2.CV_32F)
        result[top:bottom, left:right] = cv2.add(behind, paint, dtype=cv2.CV_8U)
        # Shadows count, so that no pixel outside the map has changed.
        alpha[top:bottom, left:right] = np.ceil(darkening.clip(0, 1) * 255)
        return result, alpha


def _inks(wearable: Wearable, outfit: Outfit, draw: random.Random) -> np.ndarray:
    if outfit.picture is not None:
        return 255 * np.eye(3, dtype=np.float32)
    inks = np.array([draw.choice(wearable.first_inks), draw.choice(wearable.second_inks)], np.float32)
    if outfit.colour:
        inks[wearable.dyed] = outfit.colour
    if outfit.pattern not in (None, "plain"):  # one that is asked for must show
        inks[1] = 235 if inks[0] @ _LUMA < 140 else 30
    return inks


def _following_the_mouth(pose: Pose, surface: Surface, landmarks: np.ndarray) -> Pose:
    """Hair must clear the lips, which a guess at the head's turn does not ensure."""
    ahead = np.interp(MOUTH, surface.heights, surface.depths) - surface.behind
    expected = pose.to_image(np.array([ahead * math.sin(pose.yaw), MOUTH]))
    return replace(pose, origin=pose.origin + landmarks[3:].mean(0) - expected)


def _askew(pose: Pose, draw: random.Random) -> Pose:
    down = pose.down * draw.uniform(0.94, 1.08) + pose.right * draw.uniform(-0.04, 0.04)
    return replace(pose, down=down, yaw=pose.yaw + draw.uniform(-0.1, 0.1))


def _brow_colour(image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """That of the darkest tenth of the strip above the eyes, a little darker, since skin shows through brows."""
    pose = Pose.of(landmarks)
    frame = np.column_stack([1.5 * pose.right, 0.3 * pose.down, pose.to_image(np.array([-0.75, -0.45]))])
    pixels = cut(image, frame, 32, densest=1).reshape(-1, 3)
    return 0.7 * pixels[np.argsort(pixels @ _LUMA)[: len(pixels) // 10]].mean(0)


def _reach(pose: Pose, surface: Surface, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    middle = -surface.behind * math.sin(pose.yaw)
    half = math.hypot(max(surface.widths) * math.cos(pose.yaw), max(surface.depths) * math.sin(pose.yaw)) + 0.1
    heights = surface.heights[0] - 0.1, surface.heights[-1] + 0.15
    return bounds(pose.to_image(np.array([[middle + x, y] for x in (-half, half) for y in heights])), shape)


def _wrapped(
    flat: np.ndarray, surface: Surface, pose: Pose, x: np.ndarray, y: np.ndarray, draw: random.Random
) -> np.ndarray:
    """Find where each pixel's line of sight meets the surface, and read the texture there."""
    highest = min(-1, surface.heights[0] - 0.2)
    steps = np.linspace(highest, 3.5, 256, dtype=np.float32)
    sin, cos, fit = math.sin(pose.yaw), math.cos(pose.yaw), draw.uniform(0.96, 1.04)
    seen = [highest, 0, (pose.nose + NOSE) / 2, MOUTH, 3.5]
    height = np.interp(steps, seen, [highest, 0, NOSE, MOUTH, 3.5]).astype(np.float32) + draw.uniform(-0.03, 0.03)
    width, depth = surface.section(height)
    row = (height - surface.heights[0]) * (len(flat) - 1) / (surface.heights[-1] - surface.heights[0])
    by_height = np.dstack([np.hypot(width * cos, depth * sin) * fit, np.arctan2(depth * sin, width * cos), row])
    step = (y - highest) * (255 / (3.5 - highest))
    lookup = cv2.remap(by_height, step, np.zeros_like(y), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    radius, turn, rows = cv2.split(lookup)
    offset = x + surface.behind * sin
    angle = np.arcsin((offset / radius).clip(-1, 1)) - turn
    if surface.closed:
        angle = angle.clip(-WRAP, WRAP)
    layers = cv2.remap(flat, (angle + WRAP) * ((flat.shape[1] - 1) / (2 * WRAP)), rows, cv2.INTER_LINEAR)
    outline = ((radius - np.abs(offset)) * pose.scale + 0.5).clip(0, 1) / 255
    return cv2.multiply(layers, cv2.merge([outline] * flat.shape[2]), dtype=cv2.CV_32F)


def _conditions(image: np.ndarray, pose: Pose) -> tuple[float, float, float, float, bool]:
    """Exposure, the light's slope from left to right, blur in pixels, grain, and whether the photo is grey."""
    frame = np.column_stack([2 * pose.right, 2 * pose.down, pose.to_image(np.array([-1, -0.7]))])
    side = min(max(round(2 * pose.scale), 12), 48)
    face = cut(image, frame, side, densest=1)
    red, green, blue = cv2.split(face)
    grey = cv2.norm(red, green, cv2.NORM_INF) + cv2.norm(blue, green, cv2.NORM_INF) <= 4
    # Highlights, not the mean, so that dark skin is not taken for dim light.
    highlight = float(np.partition(red.ravel(), -side)[-side])
    exposure = min(max(highlight / 245, 0.2), 0.97) ** 0.9
    left, right = cv2.mean(green[:, : side // 2])[0], cv2.mean(green[:, side // 2 :])[0]
    slope = min(max(1.2 * (right - left) / (right + left + 1), -0.5), 0.5)
    contrast = float(cv2.meanStdDev(green)[1][0, 0]) + 1
    detail = cv2.norm(cv2.Laplacian(green, cv2.CV_16S), cv2.NORM_L1) / green.size / contrast
    blur = min(max(0.17 / (detail + 0.05), 0.35), 1.2) * max(1, pose.scale / 60)
    return exposure, slope, blur, min(0.12 * detail * contrast, 3), grey
