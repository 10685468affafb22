"""From a batch file to the list of its clusterings. Everything that can be checked is checked here."""

import os
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from cso_ray.batch import options as rules
from cso_ray.batch.clustering import BatchPlan, Clustering, ClusteringKey
from cso_ray.batch.document import Node, read_document
from cso_ray.batch.options import Options
from cso_ray.errors import InputError
from cso_ray.io.discovery import Found, find_inputs, merged
from cso_ray.io.fields import FieldOfView, files_of, group_fields
from cso_ray.io.protection import protect_inputs
from cso_ray.io.sources import Source
from cso_ray.io.storage import is_url, open_store
from cso_ray.settings.apply import apply_options
from cso_ray.settings.batch import MAX_CLUSTERINGS, JobSettings
from cso_ray.settings.search import PlaceSettings
from cso_ray.tasks.job import SIDE_INPUTS, TASKS, Job, SideInputs, find_side_input, open_model, suffixes

_JOB_KEYS = set(JobSettings.model_fields)


def read_plan(path: str | os.PathLike[str], output: str | os.PathLike[str] | None = None, **place: Any) -> BatchPlan:
    """`output` and the options of `PlaceSettings` override the file's."""
    root = read_document(Path(path))
    top = root.mapping("A batch")
    rules.refuse_unknown(top, ("output", "defaults", "jobs"), "the top level, which has output, defaults and jobs")
    jobs = top.get("jobs", root)
    if "jobs" not in top or not isinstance(jobs.value, list) or not jobs.value:
        raise jobs.error("A batch needs `jobs`, a list in which each job starts with `- name:`.")
    defaults = top["defaults"].mapping("defaults") if "defaults" in top else {}
    rules.refuse_unknown(defaults, rules.ALL_OPTIONS | _JOB_KEYS - {"name"}, "defaults")

    base = Path(path).absolute().parent
    if output is None:
        node = top.get("output", Node("results", root.place))
        if not isinstance(node.value, str) or not node.value or "\0" in node.value:
            raise node.error("output should be a folder or an s3:// URL.")
        with node.blamed():
            output = located(node.value, base)
    else:
        output = located(os.fspath(output), Path.cwd())

    planner = _Planner(base, output, defaults)
    for job in jobs.value:
        planner.add(job)
    planner.protect_inputs()
    rules.check_defaults(defaults, planner.used)
    mentions = [defaults, *(job.mapping("A job") for job in jobs.value)]
    return BatchPlan(output, rules.place_settings(mentions, root, place), list(planner.clusterings.values()))


def located(location: str, base: Path) -> str:
    """An absolute path or a checked URL."""
    if is_url(location):
        open_store(location)
        return location.rstrip("/")
    return Path(os.path.realpath(base / os.path.expanduser(_writable(location)))).as_posix()  # noqa: PTH111


def _writable(location: str) -> str:
    if not is_url(location):
        try:
            os.fsencode(location)
        except UnicodeEncodeError as error:
            raise InputError(
                f"This locale's encoding, {error.encoding}, cannot spell the folder {location!a}; set PYTHONUTF8=1."
            ) from None
    return location


class _Planner:
    def __init__(self, base: Path, output: str, defaults: Options) -> None:
        self.clusterings: dict[str, Clustering] = {}
        self.used: set[str] = set()
        self._base, self._output, self._defaults = base, output, defaults
        self._names: dict[str, Node] = {}
        self._inputs: dict[str, Node] = {}  # by the folder of the output that they lie in

    def add(self, node: Node) -> None:
        own = node.mapping("A job")
        rules.refuse_unknown(own, rules.ALL_OPTIONS | _JOB_KEYS, "a job")
        given = self._defaults | own
        job = rules.validated(JobSettings, rules.only(given, _JOB_KEYS), node)
        if first := self._names.get(_folded(job.name)):
            raise own["name"].error(f"Two jobs are named {job.name!r}; the first is at {first.place}.")
        self._names[_folded(job.name)] = own["name"]
        kind = rules.SETTINGS[job.task]
        known = {*kind.model_fields, *_JOB_KEYS} - (set() if job.task == "apply" else {"model"})
        rules.refuse_unknown(own, known, f"the task {job.task}")

        task, model, after, inherited = (
            (job.task, None, None, {}) if job.task != "apply" else self._model(job, given, node)
        )
        names = apply_options(TASKS[task]) if job.task == "apply" else set(kind.model_fields)
        names -= PlaceSettings.model_fields.keys()
        rules.refuse_unknown(own, {*names, *_JOB_KEYS, *PlaceSettings.model_fields}, f"a model made by {task}")
        self.used |= names
        options = rules.only(given, names)
        side_inputs = self._side_inputs(options)
        points = list(rules.swept(kind, options, node))
        sources = self._sources(given["inputs"], suffixes(task))
        pictures: list[Any] = list(sources)
        notes = sources.notes
        if job.each and task != "table":  # the files of one picture stay together
            reading = {"channel_files": None, "z": "max"} | inherited | points[0][1].model_dump(exclude_unset=True)
            with given["inputs"].blamed():
                pictures, passed_over = group_fields(sources, reading["channel_files"], str(reading["z"]))
            notes = notes + passed_over
        if len(self.clusterings) + len(points) * (len(pictures) if job.each else 1) > MAX_CLUSTERINGS:
            raise node.error(f"With this job, the batch passes the limit of {MAX_CLUSTERINGS:,} clusterings.")

        each = _with_own_masks(pictures, side_inputs, options) if job.each else []
        note = " ".join(notes)
        for point, settings in points:
            name = f"{job.name}/{point}" if point else job.name
            whole = Job(task, list(sources), settings, side_inputs, given=job.inputs, model_file=model)
            if not job.each:
                self.clusterings[name] = Clustering(ClusteringKey(name, name, " ".join(job.inputs), note), whole, after)
            for source, its_own in each:
                key = ClusteringKey(f"{name}/{source.stem}", name, source.name, note)
                files = list(files_of(source))
                alone = replace(whole, inputs=files, side_inputs=its_own, given=[file.given for file in files])
                self.clusterings[key.folder] = Clustering(key, alone, after)

    def _model(self, job: JobSettings, given: Options, node: Node) -> tuple[str, Source, str | None, dict[str, Any]]:
        """The task that made an `apply` job's model, the model, the job that will write it, and its settings."""
        if not job.model:
            raise node.error("An apply job needs a `model`.")
        with given["model"].blamed():
            location = located(job.model.replace("\0", ""), self._base)
            within = location.removesuffix("/model.npz").removeprefix(f"{self._output}/")
            folder = job.model if job.model in self.clusterings else within
            if maker := self.clusterings.get(folder):
                model = Source(f"{self._output}/{folder}/model.npz", "model.npz", "model", given=job.model)
                return maker.job.task, model, folder, maker.job.settings.model_dump()
            saved, model = open_model(job.model, self._base)
            self._note(model, given["model"])
            return saved.task, model, None, saved.settings

    def _side_inputs(self, options: Options) -> SideInputs:
        """Find the files that options name, which travel with the job."""
        side_inputs = {}
        for name in SIDE_INPUTS:
            if (node := options.get(name)) and isinstance(node.value, str):
                with node.blamed():
                    side_inputs[name] = find_side_input(name, node.value, self._base)
        return side_inputs

    def _sources(self, inputs: Node, endings: Collection[str]) -> Found:
        nodes = inputs.value if isinstance(inputs.value, list) else [inputs]
        parts = []
        for node in nodes:
            with node.blamed():
                found = find_inputs([str(node.value)], endings, base=self._base)
            for source in found:
                self._note(source, node)
            parts.append(found)
        return found if len(parts) == 1 else merged(parts)

    def _note(self, source: Source, node: Node) -> None:
        if source.location.startswith(f"{self._output}/"):
            self._inputs.setdefault(source.location.removeprefix(f"{self._output}/").rpartition("/")[0], node)

    def protect_inputs(self) -> None:
        for folder, node in self._inputs.items():
            if folder in self.clusterings:
                raise node.error(f"This lies in {self._output}/{folder}, where the batch itself writes a result.")
        files = dict.fromkeys(
            file.location for clustering in self.clusterings.values() for file in clustering.existing_files()
        )
        protect_inputs([self._output, *(_writable(f"{self._output}/{folder}") for folder in self.clusterings)], files)


def _folded(name: str) -> str:
    """What macOS and Windows take for the same name."""
    return unicodedata.normalize("NFC", name).casefold()


def _with_own_masks(
    sources: list[Source | FieldOfView], side_inputs: SideInputs, options: Options
) -> list[tuple[Source | FieldOfView, SideInputs]]:
    """Each picture with its own mask only. One that has none is given another's, so that it fails by name."""
    if "mask" not in side_inputs:
        return [(source, side_inputs) for source in sources]
    from cso_ray.tasks.matching import match_masks

    with options["mask"].blamed():
        pairs = match_masks(sources, side_inputs["mask"], str(options["mask"].value))
    return [(source, {**side_inputs, "mask": [mask or side_inputs["mask"][0]]}) for source, mask in pairs]
