from saga_engine.audit.estimates import percent


def test_one_exception_in_thousands_is_not_rounded_away():
    shares = (0, 1 / 5500, 0.5, 5499 / 5500, 1)
    assert [percent(share) for share in shares] == ["0.0%", "0.1%", "50.0%", "99.9%", "100.0%"]
