from tests.tasks.paper_compiler import SOURCE, Paper


def test_a_gain_that_is_only_logging_reopens_the_edit(tmp_path):
    paper = Paper.new(tmp_path / "repo")
    paper.write("src/slow.cpp", SOURCE + "const int COST_Log = 560000;\n")
    paper.begin("goal.gain=30%")
    assert paper.receipts("profile-release")[-1]["message"].endswith("36% in logging")
    assert "Logging is 36% of the Release samples" in next(paper.run_folder.glob("forms/analysis*")).read_text()

    assert "is a saving in logging" in paper.edit(Log=0).text
    assert "is a saving in logging" in paper.hand_in("edit", {}).text
    assert paper.edit(Log=500000, FindUsers=0).code == 0
    assert "The step `logging` stopped it" in paper.report
    assert "Logging is 56% of the Pass's samples." in paper.report
    assert "Logging was 36% of the Pass's samples before, and 56% after" in paper.report
