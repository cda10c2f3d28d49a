"""Twelve adult heads with expressions, from Anny's MakeHuman assets."""

import numpy as np

from baking.common import classes, compact_offsets, largest_part
from saga_engine.arrays import Array

PEOPLE = 12
FEATURES = ("cheek", "chin", "ear", "eye", "mouth", "nose")
# Moving a whole feature sideways looks like an injury; moving the gaze or tongue needs parts that are left out.
LOPSIDED = ("mouth-trans-out", "nose-trans-out")
UNUSED_ACTIONS = ("eyeLook", "tongue", "mouthClose")
ACTIVE_SHARE = 0.14


def make(rng: np.random.Generator) -> dict[str, Array]:
    import anny

    model = anny.Anny(
        rig="makehuman-head", topology="head-quads", local_changes="default", facial_actions="all", phenotypes="all"
    )
    kept, inside, quads = largest_part(model.faces.numpy())

    def head(**settings: dict[str, float]) -> Array:
        return np.asarray(model(**settings)["rest_vertices"][0].numpy()[kept])

    people = [
        head(phenotype_kwargs=_phenotype(person, rng), local_changes_kwargs=_features(model.local_change_labels, rng))
        for person in range(PEOPLE)
    ]
    adult = {"age": 0.75}
    actions = [name for name in model.facial_action_labels if not name.startswith(UNUSED_ACTIONS)]
    offsets = np.stack([head(phenotype_kwargs=adult, facial_actions={name: 1.0}) for name in actions])
    offsets -= head(phenotype_kwargs=adult)
    table = classes([f"person-{i + 1:02}" for i in range(PEOPLE)], train=200, val=10, test=50, unseen=PEOPLE - 1)
    size = (len(table["labels"]), len(actions))
    weights = 0.6 * rng.random(size) * (rng.random(size) < ACTIVE_SHARE)
    for left, name in enumerate(actions):
        if name.endswith("Left") and name not in ("jawLeft", "mouthLeft"):
            # Faces mostly move both sides together.
            right = actions.index(name.replace("Left", "Right"))
            weights[:, right] = weights[:, left] * rng.uniform(0.7, 1.3, len(weights))
    uvs = model.texture_coordinates.numpy()[model.face_texture_coordinate_indices.numpy()[inside]]
    return {
        **table,
        **compact_offsets(offsets),
        "rest": np.stack([person - person.mean(0) for person in people]).astype(np.float32),
        "weights": weights.astype(np.float16),
        "polygons": quads,
        "uvs": uvs.astype(np.float32),
    }


def _phenotype(person: int, rng: np.random.Generator) -> dict[str, float]:
    ancestry = rng.dirichlet(0.4 + 2.5 * (np.arange(3) == person % 3))
    return {
        "gender": abs(person % 2 - rng.uniform(0, 0.15)),
        "age": rng.uniform(0.68, 1.0),  # two thirds is a young adult
        "muscle": rng.uniform(0.3, 0.8),
        "weight": rng.uniform(0.2, 0.9),
        **dict(zip(("african", "asian", "caucasian"), ancestry, strict=True)),
    }


def _features(labels: list[str], rng: np.random.Generator) -> dict[str, float]:
    """Random facial features, the same on both sides."""
    drawn: dict[str, float] = {}
    values = {"head-fat-incr": rng.uniform(-0.5, 0.6)}
    for label in labels:
        feature = label.removeprefix("l-").removeprefix("r-")
        if feature.startswith(FEATURES) and feature not in LOPSIDED:
            values[label] = drawn.setdefault(feature, float(np.clip(rng.normal(0, 0.17), -0.35, 0.35)))
    return values
