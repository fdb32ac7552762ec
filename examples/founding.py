"""Four SavedModels whose sizes depend on their inputs: their shapes as formulas, and a run of each."""

from pathlib import Path

import numpy as np

import flexor


def show(name: str, **inputs: object) -> None:
    model = flexor.load(Path(__file__).parent / name / "model")
    for output, result in model(**inputs).items():
        print(f"{name}: {model.outputs[output].shape} is {result.shape}", result.tolist() if result.size < 20 else "")
    for requirement in model.requires:
        print("  it needs", requirement.text)


show("reshape_to_max_length", outputs=np.zeros((2, 9, 500), "float32"), length=[7, 7])
show("tile_by_batch", b=np.zeros((3, 12), "float32"))
show("segment_max", data=[[1, 2, 3, 4], [5, 6, 7, 8], [4, 3, 2, 1]], ids=[0, 1, 0], count=2)
show("maximum", a=[[2, 7, 6]], b=[[2, 7, 5]])
