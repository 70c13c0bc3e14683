"""The same pixels give the same bytes."""

from simdesk.core.images.png import PngEncoder
from simdesk.runner.cases import scenario_case
from simdesk.simulation.simulation import Simulation
from tests.core.images.pictures import Edited

BAND_BYTES = 8 * 1280 * 3


def test_the_bytes_do_not_depend_on_where_the_encoder_is_in_memory():
    pixels = Edited.of(Simulation(scenario_case("expense-form", None)).computer.screenshot()).image.tobytes()
    bands = {pixels[start : start + BAND_BYTES] for start in range(0, len(pixels), BAND_BYTES)}
    encoders = [PngEncoder() for _ in range(500)]
    assert len({tuple(map(encoder.compress_band, bands)) for encoder in encoders}) == 1
