"""The rules by which a model becomes champion. A holder stands until a rival beats it by more than noise."""

from collections.abc import Mapping
from dataclasses import dataclass

from faceguise.core.progress import counted
from faceguise.core.tables import points
from faceguise.experiment.outcomes import ADAPTED, PATCH, Outcomes
from faceguise.metrics.intervals import Estimate, Interval

# Names that no generator can have.
REAL, SOURCES = "real photos", "unchanged photos"
NEW, HOLDER = "new", "holder"  # the two arms in the outcomes of rival recognisers


@dataclass(frozen=True)
class Kids:
    """Several sets' KID against one reference, all on the same people."""

    of: dict[str, Estimate]
    simulated: bool
    ranks: bool  # whether the samples can tell real photos from unchanged ones


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str

    def __str__(self) -> str:
        return f"{'champion' if self.promoted else 'challenger'}: {self.reason}"


def generator_fault(name: str, identity: float | None, least_identity: float, kids: Kids | None) -> str:
    """What bars a generator from the title, whoever holds it."""
    if identity is None:
        return "the filter has no figure for whether its images keep the person"
    if identity < least_identity:
        return f"only {identity:.0%} of its images keep the person, and {least_identity:.0%} must"
    if kids and kids.of[SOURCES].is_below(kids.of[name]):
        return "by KID its images are less like the reference than unchanged photos are, by more than noise"
    return ""


def best_generator(faults: Mapping[str, str], kids: Kids | None) -> str:
    """The first sound one, unless others beat it. Then the best of those."""
    sound = [name for name, fault in faults.items() if not fault] or list(faults)
    if not kids or not kids.ranks:
        return sound[0]
    winners = [name for name in sound if kids.of[name].is_below(kids.of[sound[0]])]
    return min(winners, key=lambda name: kids.of[name].value, default=sound[0])


def against_generator(name: str, holder: str, together: Kids | None, measured: bool, holder_measured: bool) -> Decision:
    """`together` scores both on people who taught neither. The flags say who was ever scored on real photos."""
    if together and together.ranks:
        ours, theirs = together.of[name], together.of[holder]
        scores = f"its KID is {ours.value:.4f}, against {theirs.value:.4f} for {holder}"
        rule = f"it must be lower by more than the noise of {ours.people} people, {ours.noise_against(theirs):.4f}"
        return Decision(ours.is_below(theirs), f"{scores}, and {rule}")
    if measured and not holder_measured:
        return Decision(True, f"it was measured on real photos, and {holder} never was")
    return Decision(False, f"{holder} stands, as too few photos of people who taught neither can rank the two")


def list_rivals(faults: Mapping[str, str], kids: Kids | None) -> str:
    if kids is None:
        return f"Offered: {', '.join(faults)}. There are too few photos for a KID."
    scores = [f"{name} {kid.value:.4f}" + (" (barred)" if faults.get(name) else "") for name, kid in kids.of.items()]
    rule = "The first that is not barred stands unless another is lower by more than noise"
    if not kids.ranks:
        rule = "The samples can't tell real from unchanged photos, so the first that is not barred stands"
    return f"KID against {'simulated' if kids.simulated else 'real'} photos: {', '.join(scores)}. {rule}."


def recogniser_fault(outcomes: Outcomes, arm: str) -> str:
    """A recogniser must not do worse than one with no augmentation."""
    for kind, probes in (("real variants", outcomes.variants), ("plain photos", outcomes.plain)):
        if len(probes) and (gain := probes.gain(arm, "none")).high < 0:
            return f"on {kind} it is worse than no augmentation by more than noise: {_points(gain)}"
    return ""


def adaptation_fault(outcomes: Outcomes, arm: str) -> str:
    """A tuned embedder must beat the original in the same gallery, and not lose to the tuning on flat patches."""
    variants, plain, untuned = outcomes.variants, outcomes.plain, arm.removesuffix(ADAPTED)
    if not len(variants):
        return "no tested person has real photos of a variant to score it on"
    if variants.gain(arm, untuned).low <= 0:
        return "it does not beat the original embedder by more than noise"
    if variants.mean(arm) < variants.mean(PATCH + ADAPTED):
        return "it does worse than the same tuning on flat patches"
    if len(plain) and (gain := plain.gain(arm, untuned)).high < 0:
        return f"on plain photos it is worse than the original by more than noise: {_points(gain)}"
    return ""


def list_gains(outcomes: Outcomes, arm: str) -> str:
    if not len(variants := outcomes.variants):
        return ""
    original, patches = (_points(variants.gain(arm, rival)) for rival in (arm.removesuffix(ADAPTED), PATCH + ADAPTED))
    return f"Over the original: {original}. Over the tuning on flat patches: {patches}."


def against_recogniser(
    holder: str, shared: Outcomes, same_people: bool, same_photos: bool, measured: bool, holder_measured: bool
) -> Decision:
    """`shared` has the probes that both recipes were scored on, as the arms `NEW` and `HOLDER`."""
    if not same_people:
        return Decision(True, f"it passed its checks, and {holder} knows other people than today's")
    if measured and not holder_measured:
        return Decision(True, f"it was measured on real variants, and {holder} never was")
    probes = shared.variants if len(shared.variants) else shared
    if not len(probes):
        outcome = "so the holder stands" if same_photos else "and it has learned from today's photos"
        return Decision(not same_photos, f"no probe compares it with {holder}, {outcome}")
    gain = probes.gain(NEW, HOLDER)
    scores = f"it scores {probes.mean(NEW):.1%}, against {probes.mean(HOLDER):.1%} for {holder}: {_points(gain)}"
    if same_photos:
        return Decision(gain.low > 0, f"{scores}. On the same photos it must be better by more than noise")
    return Decision(gain.high >= 0, f"{scores}. With newer photos it must only not be worse by more than noise")


def _points(gain: Interval) -> str:
    return f"{points(gain)} points on {counted(gain.probes, 'photo')} of {counted(gain.people, 'person', 'people')}"
