"""What a series description or a file name says about a scan."""

import re

LOCALISER = "localiser"


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


# The first match wins: a "T2 FLAIR" is a FLAIR, and a "T1 FLAIR" is a T1.
_SEQUENCES = [
    (LOCALISER, _words(r"\w*(?:locali[sz]er|scout)\w*|survey|(?:3|three)[ _-]?plane\w*|loc|calibration")),
    ("T1", _words(r"t1w?[ _-]?flair")),
    ("FLAIR", _words(r"\w*flair\w*|dark[ _-]?fluid|fluid_attenuated")),
    ("DWI", _words(r"dwi|dti|adc|diff|diffusion")),
    ("ASL", _words(r"(?:[23]d)?p?c?asl|perfusion")),
    ("BOLD", _words(r"bold|(?:rs)?fmri|resting[ _-]state")),
    ("fieldmap", _words(r"field[ _-]?map\w*|fmap|phasediff|b1[ _-]?map")),
    ("PET", _words(r"pet|fdg|av45")),
    ("T2*", _words(r"t2[ _-]?starw?|t2\*|swi")),
    ("T1", _words(r"(?:s|e|3d)?t1(?:w|wi|weighted)?|mp[ _-]?2?rage\w*|mpr(?=-\d|_n\d)|(?:ir-?)?f?spgr|bravo")),
    ("T2", _words(r"(?:s|e|3d)?t2(?:w|wi|weighted)?")),
    ("PD", _words(r"pdw|proton_density")),
]
NAMES = sorted({name for name, _ in _SEQUENCES} - {LOCALISER})

_NOT_A_SCAN = _words(r"(?:brain)?mask|[adf]?seg|probseg|segmentation|aparc|labels?|tissue")
_DERIVED = _words(
    r"derived|secondary|derivatives|reformat\w*|processed|gradwarp|n3|scaled|masked|brain|desc-\w+|space-\w+"
)
_REPEAT = _words(r"repeat\w*|rpt")
_OASIS_AVERAGE = _words(r"t88_gfc")


def sequence_of(*texts: str) -> str | None:
    """The sequence named by the first text that names one."""
    return next((name for text in texts for name, pattern in _SEQUENCES if pattern.search(text)), None)


def is_mask(name: str) -> bool:
    return bool(_NOT_A_SCAN.search(name))


def rank(text: str) -> int:
    """Among a visit's scans of one sequence, the lowest is taken: an original, then a repeat, then a derived copy.

    OASIS-1's motion-corrected average in atlas space comes before all, as the scan that the set is known by.
    """
    return -1 if _OASIS_AVERAGE.search(text) else 2 * bool(_DERIVED.search(text)) + bool(_REPEAT.search(text))
