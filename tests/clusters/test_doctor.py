import json


def test_doctor_tries_a_real_engine_that_drafts_in_bfloat16(machine, random_model):
    vllm = {"kv_cache_memory_bytes": 64 << 20, "dtype": "bfloat16"}
    engine = json.dumps({"speculate": True, "vllm": vllm})
    command = machine.run("doctor", "--model", random_model, GOODFORM_ENGINE=engine)
    assert command.code == 0, command.stdout + command.stderr
    *lines, last = command.stdout.splitlines()
    checks = ["versions", "driver", "compiler", "model", "memory"]
    checks += ["start", "constraints", "extraction"]
    assert [line.split()[:2] for line in lines] == [["passed", check] for check in checks]
    assert "tokens a second" in lines[-2]
    assert last == "Every check passed."
    assert (machine.processes(), machine.outside_contacts()) == ([], "")
