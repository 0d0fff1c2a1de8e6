"""The `simulate` section of `params.yaml`."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from neurosweep.settings import Section

FolderName = Annotated[str, Field(pattern=r"^\w[\w -]*$")]


class SimulateConfig(Section):
    subjects: int = Field(160, ge=1, description="People in the simulated cohort")
    stages: list[tuple[FolderName, PositiveFloat]] = Field(
        [("CN", 0.5), ("MCI", 0.3), ("AD", 0.2)],
        min_length=2,
        description="Each class and its share of the people, from healthy to most atrophied",
    )
    overlap: float = Field(0.2, ge=0, description="Spread of atrophy within a stage, where stages are 1 apart")
    slices: int = Field(6, ge=1, le=99, description="Axial slices of each person")
    size: int = Field(128, ge=16, le=1024, description="A slice's side in pixels")
    volumes: bool = Field(False, description="Write one NIfTI volume of each person in place of slices")
    voxel: float = Field(3.0, ge=1, le=6, description="A volume's voxel edge in mm")
    seed: int = Field(0, ge=0, description="Another seed gives other people")
