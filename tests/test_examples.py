import bayes_bt as bt


def test_tastes_tie_together_a_students_marks_for_one_emotion():
    def correlation(taste):
        frame = bt.examples.emotions(1000, taste=taste).query("left == 'joy'")
        marks = frame.pivot(index="student", columns="right", values="mark")
        return marks["anger"].corr(marks["boredom"])

    # The standard error is 0.03. Tastes alone, with no noise, would give about a half.
    assert abs(correlation(0)) < 0.1
    assert 0.2 < correlation(1) < 0.5
