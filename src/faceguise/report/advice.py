"""The recommendation in plain words. Every figure in it but the cross-validated one is also in the table of arms."""

from collections.abc import Iterator

from faceguise.core.progress import counted
from faceguise.experiment.comparison import Comparison
from faceguise.experiment.outcomes import ADAPTED, PATCH
from faceguise.experiment.recommendation import harms_plain
from faceguise.metrics.intervals import Interval
from faceguise.workspace.results import FILTERED, REVIEWED, method_of_arm

FEW_PEOPLE = 10
_CONTROLS = {
    "none": "plain photos alone",
    "jitter": "plain photos, slightly moved and relit",
    "classical": "plain photos, turned, shifted and relit",
    "erasing": "plain photos, with a rectangle blanked at random",
    PATCH: "plain photos, and copies with a black patch where the variant would be",
}


def recipe_of(arm: str) -> str:
    if arm.endswith(ADAPTED):
        return f"as {arm.removesuffix(ADAPTED)}, with the recogniser tuned on those images"
    chosen = {FILTERED: " that the filter kept", REVIEWED: " that you accepted"}
    method = method_of_arm(arm)
    return _CONTROLS.get(arm, f"plain photos, and the images from {method}{chosen.get(arm.removeprefix(method), '')}")


def advice(comparison: Comparison) -> Iterator[str]:
    yield f"Train on “{comparison.recommended}”. {_why(comparison)}"
    if comparison.shipped != comparison.recommended:
        yield f"The final recogniser is fitted on “{comparison.shipped}” instead, as recommendation.ship asks."
    if expected := comparison.expected:
        yield _what_to_expect(comparison, expected)
        yield _on_synthesis(comparison)
        yield from _on_adapting(comparison)
        if expected.people < FEW_PEOPLE:
            yield f"With real variants of only {_people(expected)}, small differences can't be told from chance."
    if comparison.validation_left_out:
        yield "Validation people are left out of these figures, since they chose a checkpoint or a sweep's winner."


def _why(comparison: Comparison) -> str:
    variants, arm = comparison.outcomes.variants, comparison.recommended
    if not len(variants):
        return "That is the default, since no tested person has real photos of a variant to choose by."
    if arm == comparison.default:
        reason = "That is the default, and no arm beats it by more than noise."
    else:
        lead = variants.mean(arm) - variants.mean(comparison.default)
        reason = f"It leads the default, “{comparison.default}”, by {100 * lead:.1f} points, which is enough to switch."
    top = max(variants.correct, key=variants.mean)
    if variants.mean(top) <= variants.mean(arm):
        return f"{reason} No arm scores higher."
    lead = variants.mean(top) - variants.mean(arm)
    doubt = (
        "it does worse on plain photos"
        if harms_plain(comparison.outcomes, top, comparison.default)
        else "that may be chance"
    )
    return f"{reason} “{top}” scores {100 * lead:.1f} points higher, but {doubt}."


def _what_to_expect(comparison: Comparison, expected: Interval) -> str:
    outcomes, arm = comparison.outcomes, comparison.recommended
    sentences = [
        f"On {counted(expected.probes, 'real variant photo')} of {_people(expected)} it names "
        f"{outcomes.variants.mean(arm):.1%}, against {outcomes.variants.mean('none'):.1%} with no augmentation.",
        f"Expect {expected.mean:.1%} (95% interval {expected.low:.0%} to {expected.high:.0%}): "
        "that scores each person by the arm that is chosen without them.",
    ]
    if len(outcomes.plain):
        sentences.append(
            f"On plain photos it changes accuracy by {100 * outcomes.plain.gain(arm, 'none').mean:+.1f} points."
        )
    return " ".join(sentences)


def _on_synthesis(comparison: Comparison) -> str:
    variants, control = comparison.outcomes.variants, comparison.best_control
    if not variants.pool_arms or control is None:
        return "No pool holds an image of a tested person, so synthesis is not measured."
    is_pool = comparison.recommended in variants.pool_arms
    arm = comparison.recommended if is_pool else max(variants.pool_arms, key=variants.mean)
    gain = variants.gain(arm, control)
    figures = (
        f"against the best cheap control, “{control}”, {'it' if is_pool else f'the best pool, “{arm}”,'} has "
        f"{_points(gain)}"
    )
    if comparison.synthesis_helps:
        return f"Synthesis helps: {figures}."
    if gain.low > 0:
        return f"Synthesis may help: {figures}. With so many arms compared, that could still be chance."
    if gain.high < 0:
        return f"Synthesis did not help here: {figures}."
    return f"These photos can't tell whether synthesis helps: {figures}."


def _on_adapting(comparison: Comparison) -> Iterator[str]:
    variants = comparison.outcomes.variants
    for arm in (arm for arm in variants.pool_arms if arm.endswith(ADAPTED)):
        gain = variants.gain(arm, untuned := arm.removesuffix(ADAPTED))
        verdict = "helps" if gain.low > 0 else "hurts" if gain.high < 0 else "makes no clear difference"
        yield (
            f"Tuning the embedder on “{untuned}” {verdict}: {_points(gain)}. "
            f"Against the same tuning on flat patches it has {_points(variants.gain(arm, PATCH + ADAPTED))}."
        )


def _points(gain: Interval) -> str:
    return f"{100 * gain.mean:+.1f} points (interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"


def _people(interval: Interval) -> str:
    return counted(interval.people, "person", "people")
