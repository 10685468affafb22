"""`--export`: a result in the formats of other programs, a module for each."""

from collections.abc import Iterator

from cso_ray.io.publish import Content
from cso_ray.report.exports import coco, crops, features, geojson, roi, xlsx
from cso_ray.report.legend import Legend
from cso_ray.segmentation.contours import trace
from cso_ray.tasks.outcome import Outcome


def export_files(outcome: Outcome, formats: list[str]) -> Iterator[tuple[str, Content]]:
    legend = Legend.of(outcome)
    if "features" in formats:
        yield "features.npy", features.npy_bytes(outcome)
    if "crops" in formats:
        yield from crops.crop_files(outcome)
    if {"geojson", "roi", "coco"} & {*formats}:
        annotations = []
        for number, scene in enumerate(outcome.scenes, 1):
            assert scene.outlines
            contours = trace(scene.outlines)
            if "geojson" in formats:
                yield f"{scene.stem}.geojson", geojson.geojson_bytes(outcome, scene, contours, legend)
            if "roi" in formats:
                yield f"{scene.stem}.rois.zip", roi.roi_set_bytes(outcome, scene, contours, legend)
            if "coco" in formats:
                annotations.append(coco.annotations(outcome, scene, contours, number))
        if "coco" in formats:
            yield "coco.json", coco.coco_chunks(outcome, annotations, legend)
    if "xlsx" in formats:
        yield "results.xlsx", xlsx.workbook_bytes(outcome, legend)
