"""Our graphs, with the real weights, give what the reference implementation gives."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

from cso_ray.networks import dino, sam
from cso_ray.networks.weights import DINO, SAM

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def photo(rows, columns):
    return np.asarray(Image.fromarray(data.astronaut()).resize((columns, rows)))


def standardized(pictures):
    values = (pictures / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(values, dtype=torch.float32).permute(0, 3, 1, 2)


def reference(kind, weights):
    return kind.from_pretrained(weights.repository, revision=weights.revision).eval().requires_grad_(False)


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


@pytest.mark.parametrize("shape", [(126, 126), (56, 154)])
def test_dino(shape):
    crops = np.stack([photo(*shape), photo(*shape)[::-1]])
    expected = reference(transformers.Dinov2Model, DINO)(standardized(crops)).last_hidden_state.numpy()

    def tokens(int8):
        classes, patches = dino.embed(crops, int8=int8)
        assert patches.shape == (2, shape[0] // 14, shape[1] // 14, 384)
        return np.hstack([classes[:, None], patches.reshape(2, -1, 384)])

    np.testing.assert_allclose(tokens(False), expected, atol=5e-3)
    assert cosines(tokens(True), expected).mean() > 0.98


@pytest.fixture(scope="module")
def sam_reference():
    model = reference(transformers.Sam2Model, SAM)
    return model, model.get_image_embeddings(standardized(photo(1024, 1024)[None]))


@pytest.mark.parametrize("int8", [False, True])
def test_sam(sam_reference, int8):
    model, features = sam_reference
    encoding = sam.encode(photo(1024, 1024), int8=int8)
    expected = features[-1][0].flatten(1).T.numpy()
    assert cosines(encoding.embedding, expected).mean() > (0.99 if int8 else 0.99999)

    points, boxes = np.array([[240.0, 450], [860, 720]]), np.array([[30.0, 300, 380, 600]])
    # transformers takes x before y, and counts from the first pixel's centre.
    as_points = {"input_points": torch.tensor(points[None, :, None, [1, 0]] - 0.5).float()}
    as_boxes = {"input_boxes": torch.tensor(boxes[None, :, [1, 0, 3, 2]] - 0.5).float()}
    for prompts, given in ((points, as_points), (boxes, as_boxes)):
        ours = sam.decode(encoding, prompts, np.zeros((len(prompts), 2), int), (64, 64))
        theirs = model(image_embeddings=features, multimask_output=True, **given)
        logits, expected = ours.logits[:, 1:], theirs.pred_masks[0].numpy()
        np.testing.assert_allclose(ours.quality[:, 1:], theirs.iou_scores[0], atol=0.15 if int8 else 1e-3)
        if int8:
            inside, truly = logits > 0, expected > 0
            assert np.median((inside & truly).sum((2, 3)) / (inside | truly).sum((2, 3))) > 0.95
        else:
            np.testing.assert_allclose(logits, expected, atol=0.02)


def test_sam_encodes_other_shapes(sam_reference):
    picture = photo(288, 480)
    features = sam_reference[0].vision_encoder(standardized(picture[None])).fpn_hidden_states[-1]
    expected = features[0].flatten(1).T + sam_reference[0].no_memory_embedding[0]
    np.testing.assert_allclose(sam.encode(picture, int8=False).embedding, expected, atol=1e-3)
