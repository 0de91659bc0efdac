"""Conley's errors against a sum over all pairs of rows."""

import dense
import numpy as np
import pytest
from panels import by_term, with_outcome, write_csv

# The latitudes and longitudes that places are drawn from, and a cutoff in km.
REGIONS = {
    "a country": ((30, 45), (-120, -100), 250),
    "the date line": ((-5, 5), (172, 188), 300),
    "the north pole": ((86, 90), (-180, 180), 150),
    "the globe": ((-90, 90), (-180, 180), 2000),
    "a street": ((52.5, 52.502), (13.4, 13.403), 0.03),
}


def draw(region, regressors=2):
    random = np.random.default_rng(len(region))
    latitudes, longitudes, _ = REGIONS[region]
    site = random.integers(150, size=400)
    frame = with_outcome(random, {"site": site, "year": random.integers(4, size=400)}, regressors)
    lon = random.uniform(*longitudes, 150)[site]
    lon -= 360 * ((lon > 180) & (site % 2 == 0))
    return frame | {"lat": random.uniform(*latitudes, 150)[site], "lon": lon, "w": random.uniform(1, 3, 400)}


def kernel(frame, km, tapers):
    lat, lon = np.radians(frame["lat"]), np.radians(frame["lon"])
    across = np.cos(lat[:, None]) * np.cos(lat) * np.sin((lon[:, None] - lon) / 2) ** 2
    distance = 2 * 6376 * np.arcsin(np.sqrt(np.sin((lat[:, None] - lat) / 2) ** 2 + across))
    return np.maximum(1 - distance / km, 0) if tapers else 1.0 * (distance <= km)


def dense_errors(frame, names, km, tapers):
    model = dense.Model(frame["y"], {}, [dense.Effect(frame["year"])], weights=frame["w"])
    within = dense.demean(model, np.column_stack([frame[name] for name in [*names, "y"]]))
    x = within[:, :-1]
    influence = (x * dense.residuals(within[:, -1:], x)) @ np.linalg.inv(x.T @ x)
    scales = dense.deviations(np.column_stack([frame[name] for name in names]), frame["w"])
    influence *= scales
    values, vectors = np.linalg.eigh(influence.T @ kernel(frame, km, tapers) @ influence)
    variances = vectors**2 @ np.maximum(values, 0) / scales**2 * len(x) / (len(x) - len(names) - 4)
    return dict(zip(names, np.sqrt(variances), strict=True)), values.min() < 0


def fit_conley(fereg, frame, names, folder, *options):
    formula = f"y ~ {' + '.join(names)} | year"
    return fereg.fit(
        write_csv(folder / "a.csv", frame), formula, "--coordinates", "lat,lon", "--weights", "w", *options
    )


@pytest.mark.parametrize("kind", ["", ":bartlett"])
@pytest.mark.parametrize("region", REGIONS)
def test_errors_equal_a_sum_over_all_pairs(fereg, device, tmp_path, region, kind):
    frame, km = draw(region), REGIONS[region][2]
    fit = fit_conley(fereg, frame, ["x1", "x2"], tmp_path, "--vcov", f"conley:{km}{kind}", "--device", device)
    assert by_term(fit, "std_error") == pytest.approx(
        dense_errors(frame, ["x1", "x2"], km, kind)[0], rel=1e-7
    )
    assert (fit["vcov_type"], fit["df_residual"]) == ("conley", 394)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_many_regressors_with_negative_eigenvalues(fereg, device, tmp_path, precision):
    frame, names = draw("a country", 19), [f"x{j}" for j in range(1, 20)]
    options = ["--vcov", "conley:600", "--device", device, "--precision", precision]
    expected, is_indefinite = dense_errors(frame, names, 600, False)
    assert is_indefinite
    fit = fit_conley(fereg, frame, names, tmp_path, *options)
    assert by_term(fit, "std_error") == pytest.approx(expected, rel=1e-7 if precision == "double" else 1e-4)


@pytest.mark.parametrize(
    ("columns", "message"),
    [("b,a", "line 3: the latitude is -120.5, but"), ("a,c", "line 4: the longitude is 400, but")],
)
def test_coordinates_out_of_range(fereg, columns, message):
    rows = "y,x,a,b,c\n1,1,30,10,1\n2,3,31,-120.5,2\n4,2,32,3,400\n3,5,33,4,5\n"
    assert message in fereg.fails(
        "-", "y ~ x", "--vcov", "conley:99", "--coordinates", columns, input=rows, status=1
    )
