"""The reasons to distrust a score."""

from pydantic import BaseModel


class Caveats(BaseModel):
    """Results, bundles and evaluations extend it, so their files hold these fields. Every output shows `reasons`."""

    leaky: bool = False
    subject_level: bool = True
    """False when the evidence for who is who was weak, and under the leaky protocol."""
    simulated: bool = False
    unknown_weights: bool = False
    """Whether it started from a weights file that does not say whom it has seen."""

    @property
    def flags(self) -> dict[str, bool]:
        return self.model_dump(include=set(Caveats.model_fields))

    @property
    def reasons(self) -> dict[str, str]:
        """For each caveat that holds, a sentence that states it and one that explains it."""
        found = {
            "Leaky protocol: these scores do not hold on new patients.": self.leaky
            and "The same people are in training and in the test. Set split.protocol to subject.",
            "It is not certain who is who: these scores may be inflated.": not (self.subject_level or self.leaky)
            and "Someone may be both in training and in the test. Give a label table with a subject column.",
            "Weights of unknown origin: these scores may be inflated.": self.unknown_weights
            and "The file in model.weights does not say whom it has seen, so it may know the test people.",
            "Simulated data.": self.simulated and "The model was trained on simulated scans, and on no patient's.",
        }
        return {statement: explanation for statement, explanation in found.items() if explanation}

    @property
    def sentences(self) -> list[str]:
        return list(map(" ".join, self.reasons.items()))
