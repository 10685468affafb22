"""One result under review: edits go to its labels file, and a refit is the run that the command would make."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock
from typing import NamedTuple

import numpy as np

from cso_ray.errors import InputError, some_of
from cso_ray.io.labels import REGION, Label, read_labels
from cso_ray.io.publish import Content, publish
from cso_ray.io.sources import Version, disk_version
from cso_ray.parallel.runtime import Runtime
from cso_ray.report.outputs import outputs
from cso_ray.review.changes import Changes, changes_between
from cso_ray.review.labels_file import NAME, Difference, LabelsFile
from cso_ray.review.places import Places
from cso_ray.review.saved import SavedOutcome, read_saved
from cso_ray.tasks.job import Job, job_command, run_job
from cso_ray.tasks.kept import KeptWork
from cso_ray.tasks.outcome import Outcome
from cso_ray.tasks.reopen import reopen


class Teaching(NamedTuple):
    """All that a fit depends on, beside the result's own job."""

    labels: bytes
    k: int | str


@dataclass(frozen=True)
class Fit:
    places: Places
    teaching: Teaching
    changes: Changes = Changes()
    number: int = 0  # rises with each fit

    @property
    def outcome(self) -> Outcome:
        return self.places.outcome


class _Outdated(Exception):
    """Stops the writing of a result that something newer has overtaken."""


class Session:
    """Its methods may be called from several threads."""

    def __init__(self, folder: str, inputs: Sequence[str] = (), runtime: Runtime | None = None) -> None:
        self.folder, self._inputs, self._runtime = folder, inputs, runtime or Runtime()
        self._fitting, self._saving = RLock(), RLock()
        self._edits: list[tuple[Difference, int | str | None]] = []  # each with the k that it replaced, if any
        self._open(0)

    def _open(self, number: int) -> None:
        version, job = self._version_now(), reopen(self.folder, self._inputs)
        if job.task not in ("objects", "images"):
            raise InputError(f"review opens the results of objects and images, and {self.folder} is one of {job.task}.")
        own = Path(self.folder, NAME)
        others = [file for file in job.side_inputs.get("labels", []) if Path(file.location).resolve() != own.resolve()]
        self.labels = LabelsFile(self.folder, job.task, [x for file in others for x in read_labels(file, job.task)])
        self._job, self._version = job, version
        self.k: int | str = job.settings.k
        self._kept: KeptWork | None = None
        # The tables lack the file's labels if the app was killed before it wrote them, or a run was given others.
        is_ahead = own.exists() and (bool(others) or not version or own.stat().st_mtime_ns > int(version.modified))
        self._saved = Teaching(self.labels.content() if job.settings.labels and not is_ahead else b"", self.k)
        try:
            self.fit = Fit(Places(read_saved(self.folder, job)), self._saved, number=number)
        except Exception:  # the tables may have been edited in any way, and a fit needs none of them
            teaching = self.teaching()
            self.fit = Fit(Places(self._run(teaching)), teaching, number=number)

    def teaching(self) -> Teaching:
        return Teaching(self.labels.content(), self.k)

    @property
    def is_fitted(self) -> bool:
        return not isinstance(self.fit.outcome, SavedOutcome) and self.fit.teaching == self.teaching()

    @property
    def is_saved(self) -> bool:
        """Whether the result's files show all that has been taught."""
        return self._saved == self.teaching()

    def edit(
        self,
        put: Sequence[Label] = (),
        drop: Sequence[Label] = (),
        rename: Mapping[str, str] | None = None,
        k: int | str | None = None,
    ) -> int:
        """Change the labels file, and return the number by which to undo that."""
        if k is not None:
            self._job.settings.changed(k=k)  # refuses a bad value

        def edited(labels: list[Label]) -> list[Label]:
            unwanted = set(drop)
            kept = [x._replace(name=(rename or {}).get(x.name, x.name)) for x in labels if x not in unwanted]
            return self._with(kept, list(put))

        self._edits.append((self.labels.change(edited), None if k is None else self.k))
        self.k = self.k if k is None else k
        return len(self._edits) - 1

    def undo(self, edit: int) -> None:
        if not 0 <= edit < len(self._edits):
            raise InputError("There is no such edit to undo.")
        difference, k = self._edits[edit]
        self.labels.change(difference.undone)
        self.k = self.k if k is None else k

    def _with(self, labels: list[Label], new: list[Label]) -> list[Label]:
        """A new label renames those that mean the same sample. They keep their places, which may be what added it."""
        places = self.fit.places
        pictures = {places.picture_named(label.image) for label in new}
        nearby = [label for label in labels if places.picture_named(label.image) in pictures]

        def meanings(some: list[Label]) -> list[object]:
            named = zip(some, places.rows_named(some), strict=True)
            return [(x.name == REGION, x._replace(name="")) if row is None else row for x, row in named]

        meant = dict(zip(nearby, meanings(nearby), strict=True))
        # A new box may ask for a part of an object that has a label already.
        wanted = {label if label.box else meaning: label for meaning, label in zip(meanings(new), new, strict=True)}
        renamed = [x._replace(name=wanted[meant[x]].name) if meant.get(x) in wanted else x for x in labels]
        taken = set(meant.values())
        return renamed + [label for meaning, label in wanted.items() if meaning not in taken]

    def refit(self) -> None:
        with self._fitting:
            self.follow_folder()
            if self.is_fitted:
                return
            old, teaching = self.fit, self.teaching()
            outcome = self._run(teaching)
            changes = changes_between(old.outcome, outcome)
            if teaching == self._saved == old.teaching and (any(changes) or outcome.names != old.outcome.names):
                self._saved = teaching._replace(labels=b"")  # the labels changed while the result was being made
            self.fit = Fit(Places(outcome), teaching, changes, old.number + 1)

    def _run(self, teaching: Teaching) -> Outcome:
        if self._kept is None:
            kept = KeptWork.after(self.folder)
            self._check_inputs(kept)
            self._kept = kept
        outcome = run_job(replace(self._job_with(teaching), earlier=self._kept), self._runtime)
        self._kept = outcome.kept
        return outcome

    def _check_inputs(self, kept: KeptWork) -> None:
        """Labels name places, so they must not be fitted to other pictures than those that the result shows."""
        known = {checksum for checksums, _ in kept.earlier.values() for checksum in checksums}
        now = {file: kept.checksum(file) for file in self._job.files()}
        if known <= set(now.values()):
            return
        changed = [file.name for file in self._job.inputs if now[file] not in known]
        what = f"New or changed: {some_of(changed)}." if changed else "Some have been moved, removed or changed."
        raise InputError(
            f"The inputs are not those that this result was made from. {what} Put them back, or run again with "
            f"--labels {self._folder_from_base()}/{NAME} if the labels still fit them."
        )

    def _job_with(self, teaching: Teaching) -> Job:
        job, folder = self._job, self._folder_from_base()
        side_inputs = {option: files for option, files in job.side_inputs.items() if option != "labels"}
        if teaching.labels:
            side_inputs["labels"] = [self.labels.source(teaching.labels)]
        settings = job.settings.changed(k=teaching.k, labels=f"{folder}/{NAME}" if teaching.labels else None)
        if getattr(settings, "preview", False) and any(
            x.name and x.is_object for x in self.labels.parse(teaching.labels)
        ):
            settings = settings.changed(preview=False)  # a preview has no classes to teach
        return replace(job, settings=settings, side_inputs=side_inputs)

    def _folder_from_base(self) -> str:
        folder, base = Path(self.folder).resolve(), Path(self._job.base).resolve()
        return (folder.relative_to(base) if folder.is_relative_to(base) else folder).as_posix()

    def command(self) -> str:
        """What gives the same result in a shell, from any folder."""
        change_folder = shlex.join(["cd", os.fspath(Path(self._job.base).resolve())])
        output = shlex.join(["-o", os.path.join(".", self._folder_from_base())])  # noqa: PTH118
        return f"{change_folder} &&\n{job_command(self._job_with(self.teaching()))} {output}"

    def queue(self, count: int) -> tuple[Fit, np.ndarray]:
        """The latest fit, and its rows whose labels would teach most."""
        from cso_ray.model.queue import most_informative

        if isinstance(self.fit.outcome, SavedOutcome):
            self.refit()
        places = (fit := self.fit).places
        labels, samples = [label for label in self.labels.read() if label.name], places.outcome.samples
        labelled = np.array([row for row in places.rows_named(labels) if row is not None], int)
        return fit, most_informative(samples.features, samples.classes, samples.confidence, labelled, count)

    def save(self) -> list[str]:
        """Write the latest fit as the result, unless an edit overtakes it. Returns notes for the user."""
        with self._saving:
            fit = self.fit
            if fit.teaching == self._saved or not self.is_fitted:
                return []
            try:
                notes = publish(self.folder, self._files_while_current(fit))
            except _Outdated:
                return []
            self._saved, self._version = fit.teaching, self._version_now()
            return notes

    def _files_while_current(self, fit: Fit) -> Iterator[tuple[str, Content]]:
        for file in outputs(fit.outcome):
            if fit.teaching != self.teaching() or self._version != self._version_now():
                raise _Outdated
            yield file

    def follow_folder(self) -> None:
        """Open the result anew if another run has replaced it."""
        if self._version_now() in (self._version, None) or not self._saving.acquire(blocking=False):
            return
        try:
            with self._fitting:
                if self._version != self._version_now():
                    self._open(self.fit.number + 1)
        finally:
            self._saving.release()

    def _version_now(self) -> Version | None:
        return disk_version(os.fspath(Path(self.folder, "result.json")))
