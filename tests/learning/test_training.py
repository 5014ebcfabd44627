"""PEFT on a real model, and the weights that vLLM is given."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from goodform.contracts.learnt import BaseModelId
from goodform.engine.vllm import cpu_lora
from goodform.engine.vllm.adapters import write_merged_model
from goodform.engine.vllm.spec import plan_engine
from goodform.errors import ModelError
from goodform.learning import training
from goodform.learning.learnt_folder import Knowledge, write_folder
from goodform.learning.lessons import EncodedLesson
from goodform.model_files import ModelFiles
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support import models, notes


def lesson(tokenizer, number):
    prompt, answer = map(tokenizer.encode, (f"Desk {number}:", " harbour"))
    return EncodedLesson(prompt + answer, list(range(len(prompt), len(prompt + answer))))


def test_an_interrupted_training_goes_on_and_its_merged_model_has_learnt(
    tmp_path, monkeypatch, random_model
):
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "_WARM_UP_STEPS", 1)
    monkeypatch.setattr(training, "_LEARNING_RATE", 0.003)
    spec, files = plan_engine(Settings(model=models.SMALL_MODEL, engine={"threads": 1}))
    tokenizer = spec.tokenizer(files)
    lessons = [lesson(tokenizer, number) for number in range(8)]
    checkpoint = storage_path(str(tmp_path / "checkpoint"))
    steps = training.Trainer(spec, lessons, checkpoint).train(3600)
    first, _ = next(steps), next(steps)

    # The rest runs as a long lesson would.
    monkeypatch.setattr(training, "_MOST_KEPT_ACTIVATIONS", 0)
    trainer = training.Trainer(spec, lessons, checkpoint)
    rest = list(trainer.train(3600))
    assert [step.lessons_done for step in rest] == [12, 16, 20, 24]
    assert rest[0].loss < first.loss
    assert list(training.Trainer(spec, lessons * 2, checkpoint).train(0)) == []

    knowledge = Knowledge.of_examples([], {})
    knowledge = knowledge.with_adapter(trainer.adapter_files(), BaseModelId.of(files), 8192)
    contract = write_folder(storage_path(str(tmp_path / "v2")), notes.contract(), knowledge)
    (merged := tmp_path / "merged").mkdir()
    write_merged_model(spec.only_for(contract.learnt, files), merged)
    model = AutoModelForCausalLM.from_pretrained(merged, dtype=torch.float32)
    tokens, taught = lesson(tokenizer, 9)
    assert model(torch.tensor([tokens])).logits[0, taught[0] - 1].argmax() == tokens[taught[0]]
    with pytest.raises(ModelError, match="trained on the base model"):
        spec.only_for(contract.learnt, ModelFiles.find(random_model))


def test_each_row_of_a_batch_gets_its_own_adapter_or_none():
    rows, weights = torch.randn(4, 8), torch.randn(2, 1, 3, 8)
    output = torch.zeros(4, 3)
    cpu_lora._shrink(rows, weights, output, torch.tensor([1, -1, 0, 1]))
    wanted = [weights[1, 0] @ rows[0], torch.zeros(3), weights[0, 0] @ rows[2]]
    assert torch.allclose(output[:3], torch.stack(wanted), atol=1e-5)
