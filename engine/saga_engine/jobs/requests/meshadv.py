"""The request to fool an image model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from saga_engine.errors import InputError
from saga_engine.jobs.options import REQUIRED, option
from saga_engine.jobs.requests.shared import Computes, Writes


@dataclass(frozen=True, kw_only=True)
class MeshAdvRequest(Computes, Writes):
    """Change the shape or the colours of MESH until an image classifier or detector is fooled by its picture."""

    job = "meshadv"
    mesh: Path = option(
        REQUIRED, "A mesh file, or a .csv list of cases whose columns are these options.", positional=True
    )
    out: Path = option(REQUIRED, "The folder for the result.")
    model: str = option("timm/resnet50.a1_in1k", "A timm or transformers name, a folder, or path.py:function.")
    target: str | None = option(None, "Classifier: the class to be seen, by name or number. Default: any wrong one.")
    label: str | None = option(None, "What the mesh really is. You are told if the model sees something else.")
    hide: str | None = option(None, "Detector: what must get no box: a class, all, or itself (the default).")
    threshold: float = option(0.5, "Detector: the score from which an object counts as found.", low=0.01, high=0.99)
    perturb: Literal["shape", "texture"] = option("shape", "What to change.")
    colours: Literal["vertices", "faces", "image"] | None = option(
        None, "texture: what carries the colours. Default: the mesh's image, else vertices; for paper, faces."
    )
    texture: Path | None = option(None, "An image that colours the mesh through its UVs, in place of its own.")
    materials: Literal["use", "ignore"] = option("use", "The base colours and images of an OBJ or glTF file.")
    preset: Literal["robust", "paper"] = option("robust", "paper is the published method, as far as it is known.")
    max_normal_change: float = option(8.0, "robust: the faces turn less on average, in degrees.", low=0.1, high=45)
    max_colour_change: float = option(0.15, "robust: the RMS change of colour stays below this.", low=0.001, high=1)
    subdivide: int | None = option(
        None, "Split each face in four this often. Default: until there are 2,000 triangles.", low=0, high=8
    )
    steps: int | None = option(None, "Give up after this many steps. Default: 300, and 30 per further view.", low=1)
    jitter: float | None = option(
        None, "The camera's random turn in degrees; lights vary with it. Default: 3; for paper 0.", low=0, high=20
    )
    views: int = option(1, "Fool the model from this many views at once.", low=1, high=100)
    view_range: float = option(60.0, "The arc round the mesh that --views are spread over.", low=0, high=360)
    unseen: int | None = option(
        None, "Also test this many other views, nearby or in the arc. Default: 20 with --views.", low=0, high=1000
    )
    up: Literal["y", "z"] = option("y", "The mesh's vertical axis.")
    azimuth: float | None = option(
        None, "Degrees round from the front. Default: 35, or where --label or --hide is seen.", low=-360, high=360
    )
    elevation: float = option(18.0, "Degrees above the horizon.", low=-90, high=90)
    field_of_view: float = option(30.0, "The camera's horizontal angle in degrees.", low=1, high=120)
    fill: float = option(0.8, "How much of the picture the mesh spans.", low=0.05, high=1)
    shading: Literal["smooth", "flat"] = option("smooth", "smooth keeps edges of over 60 degrees sharp.")
    background: Path | None = option(None, "A photograph to put behind the mesh.")
    mask: Path | None = option(
        None, "White where --background shows the mesh. The camera and the light are then estimated from the two."
    )
    mitsuba: Literal["off", "check", "loop"] = option(
        "off", "check lets Mitsuba's pictures decide on success; loop also uses them while attacking."
    )
    input_size: int | None = option(
        None, "The short side of the model's input, if it takes any size, as DETR does.", low=32, high=2048
    )
    seed: int = option(0, "The seed of the jitter and the renders.", low=0, high=2**31)
    scheduler: str | None = option(None, "The address of a Dask scheduler whose workers run a list's cases.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler and not self.is_list:
            raise InputError("--scheduler needs a .csv list of cases in place of the mesh")
        if self.mask and not self.background:
            raise InputError("--mask needs --background, the picture that it belongs to")
        if self.colours and self.perturb != "texture":
            raise InputError("--colours needs --perturb texture")

    @property
    def is_list(self) -> bool:
        return self.mesh.suffix.lower() == ".csv"

    def carrier(self, has_image: bool) -> Literal["vertices", "faces", "image"]:
        return self.colours or ("image" if has_image else "faces" if self.preset == "paper" else "vertices")
