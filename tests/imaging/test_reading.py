import gzip
import io
import itertools
import shutil
import subprocess
import sys
import zipfile

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image as Pillow
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from neurosweep.cohort.audit import audit
from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.preprocess import preprocess
from neurosweep.imaging.read import content_digest, read_image
from neurosweep.imaging.sequences import sequence_of

GREY = np.arange(240, dtype=np.uint8).reshape(12, 20)
PHANTOM = np.random.default_rng(0).integers(0, 999, (10, 12, 14), np.int16)
AFFINE = nibabel.affines.from_matvec(np.diag([14.0, 15, 11]), [-60, -90, -70])


def saved(picture, kind, **options):
    picture.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [*(("PNG", mode) for mode in ("L", "RGB", "P", "RGBA", "LA")), ("BMP", "RGB"), ("TIFF", "L"), ("WEBP", "RGB")],
)
def test_every_lossless_picture_gives_the_same_grey(kind, mode):
    image = read_image(saved(Pillow.fromarray(GREY).convert(mode), kind, lossless=True))
    np.testing.assert_allclose(image.values, GREY / 255, atol=1e-7)
    assert content_digest(image) == content_digest(read_image(saved(Pillow.fromarray(GREY), "PNG")))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bits_are_scaled_and_not_clipped(kind):
    image = read_image(saved(Pillow.fromarray(GREY.astype(np.uint16) * 257), kind))
    np.testing.assert_allclose(image.values, GREY / 255, atol=1e-7)


def test_12_bits_in_a_16_bit_file_fill_the_range():
    image = read_image(saved(Pillow.fromarray(GREY.astype(np.uint16) * 16), "PNG"))
    np.testing.assert_allclose(image.values, GREY / GREY.max(), atol=1e-7)


def test_what_is_transparent_is_black_and_exif_turns_the_picture():
    assert read_image(saved(Pillow.new("RGBA", (4, 4), (255, 255, 255, 0)), "PNG")).values.max() == 0
    exif = Pillow.Exif()
    exif[0x0112] = 6
    turned = read_image(saved(Pillow.fromarray(np.rot90(GREY)), "JPEG", exif=exif, quality=100))
    np.testing.assert_allclose(turned.values, GREY / 255, atol=0.01)


def test_all_48_orientations_give_the_same_volume_and_slices():
    config = PreprocessConfig(size=24)
    expected = preprocess(read_image(nibabel.Nifti1Image(PHANTOM, AFFINE).to_bytes()), config)
    assert expected.std() > 0
    for axes, signs in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        values, affine = PHANTOM.transpose(axes), AFFINE[:, [*axes, 3]]
        for axis in np.flatnonzero(np.array(signs) < 0):
            values = np.flip(values, axis)
            affine[:, 3] += affine[:, axis] * (values.shape[axis] - 1)
            affine[:, axis] *= -1
        image = read_image(nibabel.Nifti1Image(values, affine).to_bytes())
        np.testing.assert_array_equal(image.values, PHANTOM)
        np.testing.assert_allclose(image.affine, AFFINE)
        np.testing.assert_array_equal(preprocess(image, config), expected)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_gzipped_volume_is_told_by_content(kind, tmp_path):
    (tmp_path / "scan_FLAIR").write_bytes(gzip.compress(kind(PHANTOM[..., None], AFFINE).to_bytes()))
    image = read_image(tmp_path / "scan_FLAIR")
    np.testing.assert_array_equal(image.values, PHANTOM)
    assert image.sequence == "FLAIR"


@pytest.mark.parametrize(("orient", "axes"), [(0, (0, 1, 2)), (1, (0, 2, 1)), (2, (1, 2, 0))])
def test_analyze_is_turned_by_its_orient_byte(orient, axes, tmp_path):
    """The format stores transverse, coronal and sagittal volumes right to left, back to front and bottom to top."""
    volume = nibabel.AnalyzeImage(PHANTOM[::-1].transpose(axes), np.eye(4))
    volume.header["orient"] = bytes([orient])
    volume.to_filename(tmp_path / "scan.hdr")
    np.testing.assert_array_equal(read_image(tmp_path / "scan.img").values, PHANTOM)


def write_series(folder, description="t1_mprage_sag", offset=0):
    """The phantom as sagittal slices, whose names and instance numbers are out of order."""
    folder.mkdir(parents=True, exist_ok=True)
    series = generate_uid(entropy_srcs=[description])
    for number, x in enumerate(np.random.default_rng(0).permutation(len(PHANTOM))):
        file = pydicom.Dataset()
        file.file_meta = pydicom.dataset.FileMetaDataset()
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        file.set_pixel_data(np.ascontiguousarray(PHANTOM[x, ::-1, ::-1].T + offset), "MONOCHROME2", 16)
        file.SOPClassUID, file.Modality, file.PatientID, file.StudyInstanceUID = MRImageStorage, "MR", "P7", "1.2.3"
        file.SeriesInstanceUID, file.SeriesDescription, file.InstanceNumber = series, description, number
        file.ImageOrientationPatient, file.PixelSpacing = [0, 1, 0, 0, 0, -1], [11, 15]
        file.ImagePositionPatient = list(nibabel.affines.apply_affine(AFFINE, [x, 11, 13]) * [-1, -1, 1])
        file.save_as(folder / f"{offset}_{number}", enforce_file_format=True)


def test_a_series_is_read_from_a_folder_a_file_or_a_zip_of_the_exam(tmp_path):
    exam = tmp_path / "exam"
    for offset, description in enumerate(["Localizer", "t2_flair", "t1_mprage_sag"], -2):
        write_series(exam, description, offset)
    packed = (tmp_path / shutil.make_archive(tmp_path / "exam", "zip", exam)).read_bytes()
    for source in (exam, exam / "0_3", packed):
        image = read_image(source)
        np.testing.assert_array_equal(image.values, PHANTOM)
        np.testing.assert_allclose(image.affine, AFFINE)
        assert image.sequence == "T1"
    np.testing.assert_array_equal(read_image(exam, sequence="FLAIR").values, PHANTOM - 1)
    found = audit(exam)
    assert found.manifest[["path", "subject"]].to_numpy().tolist() == [["0_0", "P7"]]
    assert [entry["reason"].partition(":")[0] for entry in found.summary["left_out"]] == [
        "another sequence",
        "localiser",
    ]


def test_a_series_alone_in_a_class_folder_keeps_its_label(tmp_path):
    write_series(tmp_path / "train" / "AD")
    assert audit(tmp_path).manifest[["path", "label", "shipped"]].to_numpy().tolist() == [["train/AD", "AD", "train"]]


def test_an_incomplete_series_is_refused(tmp_path):
    write_series(tmp_path)
    with pytest.raises(UserError, match="whole series"):
        read_image((tmp_path / "0_0").read_bytes())
    (tmp_path / "0_0").unlink()
    with pytest.raises(UserError, match="slices are missing"):
        read_image(tmp_path)


@pytest.mark.parametrize(("sample", "sequence"), [("philips-classic", "ASL"), ("siemens-enhanced", "T1")])
def test_real_dicom_matches_dcm2niix(real_data, sample, sequence):
    image = read_image(real_data / "dicom" / sample / "series")
    reference = nibabel.as_closest_canonical(nibabel.load(real_data / "dicom" / sample / "reference.nii.gz"))
    np.testing.assert_allclose(image.values, reference.get_fdata(), rtol=1e-6)
    np.testing.assert_allclose(image.affine, reference.affine, atol=1e-3)
    assert image.sequence == sequence


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a JPEG"),
        (saved(Pillow.fromarray(GREY), "PNG")[:50], "damaged"),
        (nibabel.Nifti1Image(PHANTOM, AFFINE).to_bytes()[:500], "cut short"),
        (nibabel.Nifti1Image(np.ones((4, 4, 4, 2)), AFFINE).to_bytes(), "4×4×4×2"),
        (gzip.compress(b"text"), "not a whole NIfTI"),
        (b"PK\3\4", "cannot be unpacked"),
    ],
    ids=range(6),
)
def test_bad_bytes_are_refused_by_name_and_cause(content, cause):
    with pytest.raises(UserError, match=f"upload cannot be read: .*{cause}"):
        read_image(content, "upload")


@pytest.mark.filterwarnings("ignore:Image size")
def test_a_header_past_a_limit_is_refused_without_its_data(monkeypatch):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1000, 1000, 1000))
    monkeypatch.setattr(limits, "SCAN_BYTES", 999)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(1000))
    pictures = [saved(Pillow.new("1", (side, side)), "PNG")[:100] for side in (7100, 10000, 14000)]
    for content in (header.binaryblock + bytes(4), packed.getvalue(), *pictures):
        with pytest.raises(limits.TooLarge):
            read_image(content)


@pytest.mark.parametrize(
    ("text", "sequence"),
    [
        ("Accelerated Sag IR-FSPGR", "T1"),
        ("sT1W_3D_TFE", "T1"),
        ("Ax T1 FLAIR", "T1"),
        ("t2_tirm_tra_dark-fluid", "FLAIR"),
        ("Axial PD/T2 FSE", "T2"),
        ("Axial_T2_STAR", "T2*"),
        ("AAHead_Scout_MPR_sag", "localiser"),
        ("patient2_test1.nii", None),
    ],
)
def test_descriptions_name_their_sequence(text, sequence):
    assert sequence_of(text) == sequence


def test_reading_a_picture_loads_no_heavy_library(tmp_path):
    Pillow.fromarray(GREY).save(tmp_path / "a.jpg")
    script = (
        "import pathlib, sys; from neurosweep.cohort.scans import find_scans; "
        "from neurosweep.imaging.read import read_image\n"
        "with find_scans([pathlib.Path('a.jpg')]) as scans: read_image(scans[0].shown)\n"
        "print({'SimpleITK', 'nibabel', 'pydicom', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"
