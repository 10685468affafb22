"""STEM.geojson: a picture's objects as QuPath's detections, in pixels."""

from pydantic_core import to_json

from cso_ray.report.legend import Legend
from cso_ray.segmentation.contours import Contours
from cso_ray.tasks.outcome import Outcome, Scene


def geojson_bytes(outcome: Outcome, scene: Scene, contours: Contours, legend: Legend) -> bytes:
    classes = [{"name": name, "color": rgb} for name, rgb in zip(legend.names, legend.colours.tolist(), strict=True)]
    columns = (outcome.columns[name][scene.rows].tolist() for name in ("object", "class", "confidence"))
    features = []
    for parts, number, own_class, confidence in zip(contours.polygons(contours.points.tolist()), *columns, strict=True):
        closed = [[ring + ring[:1] for ring in rings] for rings in parts]
        kind, coordinates = ("MultiPolygon", closed) if closed[1:] else ("Polygon", closed[0])
        measurements = {"object": number, "class": own_class, "confidence": round(confidence, 4)}
        properties = {"objectType": "detection", "measurements": measurements}
        if own_class:
            properties["classification"] = classes[own_class]
        geometry = {"type": kind, "coordinates": coordinates}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return to_json({"type": "FeatureCollection", "features": features})  # several times as fast as the json module
