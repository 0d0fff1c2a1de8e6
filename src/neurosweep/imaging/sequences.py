"""What kind of image a scan is, by its names and by how it was acquired."""

import re
from collections.abc import Callable
from typing import Any

LOCALISER, PHASE, LATER_ECHO, CT, MAP, MASK = "localiser", "phase", "later-echo", "CT", "derived", "mask"
NOT_ANATOMICAL = {
    LOCALISER: "localiser",
    MASK: "mask or segmentation",
    PHASE: "phase image",
    LATER_ECHO: "later echo",
    CT: "not an MRI",
    MAP: "derived map or projection",
}
"""The kinds that no `data.sequence` takes, with the reason that is shown."""


def words(pattern: str) -> re.Pattern[str]:
    """A pattern that matches whole words of a name, in any letter case."""
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


# The first match wins: a "T2 FLAIR" is a FLAIR, and a "T1 FLAIR" is a T1.
_SEQUENCES = [
    (LOCALISER, words(r"\w*(?:locali[sz]er|scout)\w*|survey|(?:3|three)[ _-]?plane\w*|loc|calibration|asset[ _]cal")),
    (CT, re.compile(r"^ct\.|(head|brain)[ _-]?ct(?![a-z])", re.IGNORECASE)),
    (MAP, words(r"t[12][ _-]?map|inv-?[12]|mip|tof|mra|angio\w*")),
    ("T1", words(r"t1w?[ _-]?flair")),
    ("FLAIR", words(r"\w*flair\w*|dark[ _-]?fluid|fluid_attenuated")),
    ("DWI", words(r"dwi|dti|adc|diff|diffusion")),
    ("ASL", words(r"(?:[23]d)?p?c?asl|perfusion|m0scan|cbf|relcbf")),
    ("BOLD", words(r"bold(?:ref)?|sbref|(?:rs)?f(?:c)?mri|resting[ _-]state|func|ep2d|moco\w*")),
    ("fieldmap", words(r"field[ _-]?map\w*|fmap|phasediff|b1[ _-]?map")),
    ("PET", words(r"pet|fdg|av45|av1451|pib")),
    ("T2*", words(r"t2[ _-]?starw?|t2\*|swi")),
    ("T1", words(r"(?:s|e|3d)?t1(?:w|wi|weighted)?|(?:me)?mp[ _-]?2?rage\w*|mpr(?=-\d|_n\d)|(?:ir-?)?f?spgr|bravo")),
    ("T2", words(r"(?:s|e|3d)?t2(?:w|wi|weighted)?|[tf]se|high[ _]?res[ _]?hippo\w*")),
    ("PD", words(r"pdw|proton_density")),
]
NAMES = sorted({name for name, _ in _SEQUENCES} - NOT_ANATOMICAL.keys())

_IMAGE_TYPES = {
    LOCALISER: {"LOCALIZER"},
    PHASE: {"P", "PHASE", "PHASE MAP", "R", "REAL", "I", "IMAGINARY"},
    MAP: {"MIP", "PROJECTION IMAGE", "SCREEN SAVE", "T1 MAP", "T2 MAP"},
    "DWI": {"DIFFUSION", "ADC"},
    "ASL": {"ASL", "PERFUSION"},
    "BOLD": {"FMRI"},
}
_MASK = words(r"(?:brain|deface)?mask|[adf]?seg|probseg|segmentation|aparc|harp|labels?|tissue")
_DERIVED = words(
    r"derived|secondary|derivatives|reformat\w*|processed|gradwarp|n3m?|scaled|masked|brain|desc-\w+|space-\w+"
)
_REPEAT = words(r"repeat\w*|rpt|mpr-r")


def sequence_of(*texts: str) -> str | None:
    """The sequence named by the first text that names one."""
    return next((name for text in texts for name, pattern in _SEQUENCES if pattern.search(text)), None)


def sequence_by_tags(named: str | None, tag: Callable[[str], Any], milliseconds: float = 1) -> str | None:
    """The sequence of a scan whose names say `named`, once its DICOM tags have been heard.

    `tag` gives a value by keyword, from a header or from dcm2niix's sidecar. Its times are in units of `milliseconds`.
    """
    if (modality := tag("Modality") or "MR") != "MR" and modality != "OT":
        return "PET" if modality == "PT" else CT
    types = {*(tag("ImageType") or ()), tag("ComplexImageComponent")}
    if kind := next((kind for kind, marks in _IMAGE_TYPES.items() if types & marks), None):
        return named if named and kind in NAMES and named != "T1" else kind
    if named not in (None, "T1"):
        return named
    echo, repetition, inversion = (
        float(tag(name) or 0) * milliseconds for name in ("EchoTime", "RepetitionTime", "InversionTime")
    )
    method = str(tag("ScanningSequence"))
    if "EP" in method or "MOSAIC" in types:
        return "BOLD"
    if echo >= 45:
        return "FLAIR" if inversion > 1500 else "T2"
    if float(tag("EchoNumbers") or tag("EchoNumber") or 1) > 1:
        return LATER_ECHO
    if named or not echo:
        return named
    if "GR" in method and echo >= 15:
        return "T2*"
    if 300 <= inversion <= 1500 or ("SE" in method and 0 < repetition <= 800):
        return "T1"
    return "PD" if "SE" in method and repetition >= 1800 else None


def is_mask(name: str) -> bool:
    return bool(_MASK.search(name))


def rank(text: str) -> int:
    """Among a visit's scans of one sequence, the lowest is taken: an original, then a repeat, then a derived copy."""
    return 2 * bool(_DERIVED.search(text)) + bool(_REPEAT.search(text))
