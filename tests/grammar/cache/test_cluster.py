import json


def test_the_actor_on_a_real_cluster(machine):
    command = machine.run(module="tests.support.cache_scenario")
    assert command.code == 0, command.stderr
    assert json.loads(command.stdout) == {
        "compiles for eight askers": 1,
        "refusals": ["/a", "/a"],
        "compiles of a refused grammar": 1,
        "answered while the actor was dead": True,
        "hottest": ["slow"],
        "entries after its return": 2,
        "on the head node": True,
    }
