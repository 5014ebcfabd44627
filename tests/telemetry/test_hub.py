from tests.pipelines.evaluation.test_command import write


def test_every_gateway_shows_the_clusters_totals_through_kills(machine):
    scenario = machine.run(*write(machine.folder), module="tests.telemetry.hub_scenario")
    assert scenario.code == 0, scenario.stderr
    assert machine.outside_contacts() == ""
