"""A short shift, with real kills. `python -m benchmarks.shift` runs a whole day."""

from test.support.shift import Shift, check_shift, run_shift


def test_shift_with_kills_delivers_each_parcel_once(tmp_path):
    run_shift(shift := Shift(tmp_path, hours=1.5, delivery_count=25, kill_count=3), timeout=120)
    counts, faults = check_shift(shift)
    assert faults == []
    assert (counts["kill"], counts["load"], counts["unload"]) == (3, 25, 25)
    assert all(counts[name] for name in ("scan", "charge", "edit"))
