"""What a predictor's process is told to serve."""

from dataclasses import dataclass, field
from typing import Any

from tickgate_core.predictor import PredictorSpec
from tickgate_core.stage import Stage
from tickgate_core.task import Task


@dataclass(frozen=True)
class Launch:
    predictor: PredictorSpec
    task: Task
    settings: dict[str, Any] = field(default_factory=dict)  # keywords for its class or function
    kaggle_rules: bool = False  # a submission gets only what Kaggle would give it
    pdb: bool = False
    profile: bool = False
    stage: Stage = field(default_factory=Stage)
