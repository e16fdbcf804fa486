import pytest

from raoloss.compare.ladder import hill_climb

RATES = [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("peak", "expected"), [(1, [1, 2, 3, 4, 5]), (4, [3, 4, 5]), (5, [3, 4, 5, 6]), (7, [3, 4, 5, 6, 7])]
)
def test_climbs_to_the_peak_and_trains_each_rate_on_the_way_once(peak, expected):
    tried = []

    def train(rate):
        tried.append(rate)
        return rate

    assert hill_climb(RATES, train, lambda rate: -abs(rate - peak)) == peak
    assert sorted(tried) == expected


def test_a_tie_keeps_the_middle_rate():
    assert hill_climb(RATES, lambda rate: rate, lambda rate: 0) == 4
