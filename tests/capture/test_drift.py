def test_drawing_from_another_generator_raises(engine):
    generators = [rl.Generator()]
    step = rl.capture(lambda: rl.rand(3, generator=generators[-1]))
    for _ in range(3):
        step()
    generators.append(rl.Generator())
    with pytest.raises(rl.CaptureError, match="generators"):
        step()
