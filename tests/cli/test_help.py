import re

from tests.cli.running import run


def test_the_help_leads_with_the_everyday_commands_and_ends_with_the_papers():
    everyday, papers = run("--help").output.split("The two papers")
    commands = [re.findall(r"(?m)^\W ([a-z]+) ", part) for part in (everyday, papers)]
    assert commands[0][:5] == ["fit", "review", "apply", "predict", "evaluate"]
    assert commands[1] == ["bounds", "reproduce"]
