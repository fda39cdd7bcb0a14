"""CatBoost: three trees grown on the GPU, against the same grown on the CPU."""

import catboost
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("proof")

POINTS = np.random.default_rng(1).integers(0, 8, (300, 4))
VALUES = POINTS[:, 0] + POINTS[:, 1] ** 2 / 5
# Without these the two devices have other defaults, and draw other random numbers.
ALIKE = {
    "boosting_type": "Plain",
    "bootstrap_type": "No",
    "random_strength": 0,
    "score_function": "L2",
    "learning_rate": 0.5,
}


def test_regression():
    def fit(device):
        model = catboost.CatBoostRegressor(
            3, depth=2, task_type=device, allow_writing_files=False, **ALIKE
        )
        return model.fit(POINTS, VALUES).predict(POINTS)

    np.testing.assert_allclose(fit("GPU"), fit("CPU"), atol=1e-4)
