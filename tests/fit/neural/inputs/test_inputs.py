import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import pyontram as pt
from pyontram.data.inputs import image

QUICK = {"seed": 0, "progress": False, "epochs": 3}


def encoded(picture, **options):
    file = io.BytesIO()
    picture.save(file, "PNG", **options)
    return file.getvalue()


def test_all_forms_of_an_image_predict_alike(pictures, tmp_path):
    fit = pt.Polr("y ~ cs(img) + x", pictures).fit(seed=0, progress=False, epochs=15)
    assert np.corrcoef(fit.contributions()["cs(img)"], pictures["light"])[0, 1] > 0.95
    assert len(fit.plot.extremes(count=3).images) == 6
    pixels = np.arange(144, dtype=np.uint8).reshape(12, 12)
    picture, turned = Image.fromarray(pixels), Image.Exif()
    turned[0x0112] = 6
    picture.save(tmp_path / "a.png")
    forms = [
        pixels, picture, picture.convert("RGB"), picture.convert("RGBA"), picture.convert("P"), encoded(picture),
        tmp_path / "a.png", str(tmp_path / "a.png"), pixels / 255, pixels[None], {"bytes": encoded(picture)},
        encoded(Image.fromarray(pixels.astype(np.uint16) * 257)), encoded(picture.rotate(90), exif=turned),
    ]  # fmt: skip
    shifts = fit.predict(pd.DataFrame({"img": pd.Series(forms, dtype=object), "x": 0}), "lp")
    assert_allclose(shifts, shifts[0], atol=1e-3)
    assert fit.predict({"img": [picture.resize((40, 25))], "x": [0]}, "lp")[0] == pytest.approx(shifts[0], abs=0.1)
    with pytest.raises(pt.PyontramError, match="another scale"):
        fit.predict({"img": [pixels * 1.0], "x": [0]})


def test_bad_images_are_named_by_row(pictures, tmp_path):
    paths = [str(tmp_path / f"{row}.png") for row in range(200)]
    for path, pixels in zip(paths, pictures["img"]):
        Image.fromarray(pixels).save(path)
    pictures = pictures.assign(img=paths).set_axis(range(1000, 1200))
    with pytest.warns(pt.PyontramWarning, match="row 1005"):
        assert pt.Polr("y ~ cs(img)", pictures.assign(img=pictures["img"].drop(1005))).fit(**QUICK).nobs == 199
    (tmp_path / "3.png").unlink()
    (tmp_path / "8.png").write_text("no picture")
    (tmp_path / "9.png").write_bytes((tmp_path / "9.png").read_bytes()[:90])
    with pytest.raises(pt.PyontramError, match="rows 1003, 1008, 1009"):
        pt.Polr("y ~ cs(img)", pictures).fit(**QUICK)
    with pytest.raises(pt.PyontramError, match=r"inside cs"):
        pt.Polr("y ~ img", pictures.assign(img=b"\xff\xd8"))
    with pytest.raises(pt.PyontramError, match=r"cs\(img\)"):
        pt.Polr("y ~ img", pictures)


def test_streaming_and_inputs_equal_a_column_in_memory(pictures, monkeypatch):
    pictures.loc[4, "x"] = np.nan
    expected = pt.Polr("y ~ ci(img) + x", pictures).fit(**QUICK).predict(pictures)
    monkeypatch.setattr(image, "IN_MEMORY_BYTES", 0)
    inputs, frame = {"img": np.stack(pictures["img"])}, pictures.drop(columns="img")
    assert_array_equal(
        pt.Polr("y ~ ci(img) + x", frame, inputs=inputs).fit(**QUICK).predict(frame, inputs=inputs), expected
    )
    with pytest.raises(pt.PyontramError, match="must match"):
        pt.Polr("y ~ ci(img)", frame[1:], inputs=inputs)


def test_default_augmentation_keeps_left_and_right_apart():
    side = np.arange(200) % 2
    images = np.random.default_rng(0).integers(0, 50, (200, 8, 8), dtype=np.uint8)
    images[side == 0, :, :4] += 150
    images[side == 1, :, 4:] += 150
    y = np.where(np.arange(200) % 10 < 8, side, 1 - side)
    fit = pt.Polr("y ~ cs(img)", {"y": y}, inputs={"img": images}).fit(**QUICK | {"epochs": 10})
    assert (fit.predict(type="class") == side).all()


@pytest.mark.parametrize("finetune", [False, True])
def test_image_text_and_table_together(finetune, backbones, pictures, tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    told = np.where(rng.random(200) < 0.7, pictures["y"], rng.integers(0, 3, 200))
    pictures["note"] = [
        f"{word} wine" + " wine" * (row % 3) for row, word in enumerate(np.array(["poor", "fair", "fine"])[told])
    ]
    nets = {"note": pt.Pretrained(backbones[0], finetune), "img": pt.Pretrained(backbones[1], finetune, size=32)}
    fit = pt.Polr("y ~ cs(img, light) + cs(text(note)) + x", pictures, nets=nets).fit(
        seed=0, progress=False, epochs=12, ensemble=2
    )
    assert np.corrcoef(fit.contributions()["cs(text(note))"], told)[0, 1] > 0.8
    fit.save(tmp_path / "model")
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", None)
    assert_array_equal(pt.load(tmp_path / "model").predict(pictures), fit.predict())
    with zipfile.ZipFile(tmp_path / "model") as file:
        assert str(backbones[0]).encode() not in file.read("model.json")


def test_words_that_memorise_the_outcome_do_not_wreck_beta(backbones):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, (1500, 25)) % 2000
    u = rng.normal(size=2000)[words].sum(axis=1, where=words > 3)
    data = pd.DataFrame({"note": [" ".join(f"w{word}" for word in row) for row in words], "x": rng.normal(size=1500)})
    data["x"] += 0.3 * (u := u / u.std())
    data["y"] = np.digitize(0.7 * data["x"] + 1.5 * u + rng.logistic(size=1500), [-2, 0, 2])
    fit = pt.Polr("y ~ cs(text(note)) + x", data, nets={"note": backbones[0]}).fit(seed=0, progress=False)
    assert abs(fit.params["x"] - 0.7) < min(0.2, 2 * fit.bse["x"])


def test_text_needs_to_be_marked_and_a_backbone_must_suit(backbones, pictures):
    with pytest.raises(pt.PyontramError, match=r"text\(note\)"):
        pt.Polr("y ~ cs(note)", pictures.assign(note=[f"wine {row}" for row in range(200)])).fit(**QUICK)
    with pytest.raises(pt.PyontramError, match="'bert'"):
        pt.Polr("y ~ cs(img)", pictures, nets={"img": str(backbones[0])}).fit(**QUICK)
