"""What a user should know about how the objects were found."""

from collections import Counter

from cso_ray.io.labels import Label
from cso_ray.tasks.corrections import Corrected
from cso_ray.tasks.finding import Finding
from cso_ray.tasks.job import Job

_MOST_NOTES = 8


def count_dropped(findings: list[Finding]) -> Counter[str]:
    return sum((Counter({why: len(boxes) for why, boxes in found.dropped.items()}) for found in findings), Counter())


def finding_notes(job: Job, taken: int, pictures: list[Corrected], unplaced: list[Label]) -> list[str]:
    """`taken` counts the inputs that are no masks, and `unplaced` holds the labels that name none of the pictures."""
    settings, findings = job.settings, [picture.found for picture in pictures]
    dropped = count_dropped(findings)
    notes = list(dict.fromkeys(note for found in findings for note in found.notes))[:_MOST_NOTES]
    if beside := len(job.inputs) - taken:
        notes.append(f"Inputs that are masks of the others, or were saved with those masks: {beside:,}.")
    if getattr(job.model, "from_masks", False) and not settings.mask:
        notes.append("The model's objects came from a mask, but these were segmented; --mask gives them one too.")
    if dropped or not settings.mask:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        notes.append(f"Candidates dropped: {reasons or 'none'}.")
    if blank := [found.name for found in findings if not len(found.ids)]:
        notes.append(f"No objects were found in {blank[0]}" + (f" and {len(blank) - 1} more." if blank[1:] else "."))
    if settings.preview:
        notes.append("This is a preview: the objects were found, but not sorted.")
    return notes + _label_notes(pictures, unplaced)


def _label_notes(pictures: list[Corrected], unplaced: list[Label]) -> list[str]:
    missed = [label for picture in pictures for label, own in picture.labelled if label.is_object and not own]
    notes = []
    for labels, what in (
        (missed, "Nothing could be outlined at the"),
        (unplaced, "No picture of this run is named by the"),
    ):
        if lines := sorted(label.line for label in labels):
            more = f" and {len(lines) - _MOST_NOTES:,} more" * (len(lines) > _MOST_NOTES)
            several = "labels on lines" if len(lines) > 1 else "label on line"
            notes.append(f"{what} {several} {', '.join(map(str, lines[:_MOST_NOTES]))}{more}.")
    return notes
