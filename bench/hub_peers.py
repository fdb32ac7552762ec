"""Each way to run a model of the transformers suite. An opener returns a runner, as those of peers.py do."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import hub_models
import numpy as np
import workloads
from hub_conversions import folder_of
from workloads import Feeds

Runner = Callable[[Feeds], Callable[[], object]]
Part = Callable[..., list[np.ndarray]]  # one of hub_torch's networks, on some engine
ALL, DECODERS = set(hub_models.TASKS), {"generate", "transcribe"}
HIDDEN = -1e30  # the bias of a key that a query must not see


def workload_of(name: str) -> workloads.Workload:
    return workloads.read_folder(hub_models.FOLDER / name)


def settings_of(name: str) -> dict[str, Any]:
    return json.loads((folder_of(name, "settings") / "settings.json").read_text())


def open_flexor(name: str, threads: int, signature: str = "serving_default", **options: str) -> Runner:
    import flexor

    flexor.set_threads(threads)
    model = flexor.load(workload_of(name).path, signature, **options)
    return lambda case: partial(model, case)


def open_export(way: str, name: str, threads: int) -> Runner:
    """A way of the models suite, on TensorFlow's export."""
    import peers

    return peers.OPENERS[way](workload_of(name), threads)


# ---- Engines that run hub_torch's networks ----


def decode(step: Part, settings: dict, prompt: np.ndarray, mask: np.ndarray, count: int, *heard: np.ndarray) -> Any:
    """Greedily, until each sequence has ended or has `count` new tokens. The prompt takes one step."""
    batch, length = prompt.shape
    sequences = np.pad(prompt.astype("int64"), [(0, 0), (0, count)], constant_values=settings["end"])
    mask = np.pad(mask.astype("int64"), [(0, 0), (0, count)], constant_values=1)
    positions, ended = np.maximum(mask.cumsum(1) - 1, 0), np.zeros(batch, bool)
    bias = np.where(np.tri(length + count) * mask[:, None, None], 0, HIDDEN).astype("float32")
    past = [np.zeros((batch, settings["heads"], 0, settings["head_size"]), "float32")] * (2 * settings["layers"])
    for end in range(length, length + count):
        new = slice(0 if end == length else end - 1, end)
        given = map(np.ascontiguousarray, (sequences[:, new], positions[:, new], bias[:, :, new, :end]))
        logits, *past = step(*given, *past, *heard)
        logits[:, settings["suppressed"] + settings["suppressed_first"] * (end == length)] = -np.inf
        sequences[:, end] = np.where(ended, settings["end"], logits.argmax(1))
        ended |= sequences[:, end] == settings["end"]
        if ended.all():
            break
    return sequences


def runner_of(name: str, open_part: Callable[[str], Part]) -> Runner:
    task = hub_models.MODELS[name].task
    if task == "generate":
        call = partial(decode, open_part("step"), settings_of(name))
        return lambda case: partial(call, case["input_ids"], case["attention_mask"], hub_models.NEW_TOKENS)
    encoder = open_part("encoder")
    if task == "transcribe":
        settings = settings_of(name)
        prompt = np.array([settings["prompt"]])
        call = partial(decode, open_part("step"), settings, prompt, np.ones_like(prompt), transcribed_count(settings))
        return lambda case: lambda: call(*encoder(*case.values()))
    return lambda case: partial(encoder, *(x.astype("int64") if x.dtype.kind == "i" else x for x in case.values()))


def transcribed_count(settings: dict) -> int:
    """TensorFlow's generator counts all of the prompt but its first token as new."""
    return hub_models.NEW_TOKENS + 1 - len(settings["prompt"])


def pack_for_onednn(layer: Any) -> None:
    """A dense layer usually runs in MKL, which is slow on processors that are not Intel's."""
    import torch

    weights = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), None)
    layer.forward = lambda x: torch.ops.mkldnn._linear_pointwise(x, weights, layer.bias, "none", [], "")


def open_torch(name: str, threads: int, onednn: bool) -> Runner:
    import hub_torch
    import torch

    torch.set_num_threads(threads)
    networks = hub_torch.networks_of(name)
    for layer in {layer for network in networks.values() for layer in network.module.modules()}:
        if onednn and isinstance(layer, torch.nn.Linear):
            pack_for_onednn(layer)

    @torch.inference_mode()
    def run(module: torch.nn.Module, *inputs: np.ndarray) -> list[np.ndarray]:
        outputs = module(*map(torch.from_numpy, inputs))
        return [x.numpy() for x in (outputs if isinstance(outputs, tuple) else [outputs])]

    return runner_of(name, lambda part: partial(run, networks[part].module))


def open_onnx(name: str, threads: int, form: str, weights: str) -> Runner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # A session's idle threads would spin while the model's other session runs.
    options.add_session_config_entry(
        "session.force_spinning_stop", str(int(hub_models.MODELS[name].task == "transcribe"))
    )

    def open_part(part: str) -> Part:
        path = folder_of(name, f"onnx {form}") / f"{part}.{weights}.onnx"
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        ports = [(port.name, "int32" if port.type == "tensor(int32)" else None) for port in session.get_inputs()]
        return lambda *inputs: session.run(
            None, {key: np.asarray(x, dtype) for (key, dtype), x in zip(ports, inputs, strict=True)}
        )

    return runner_of(name, open_part)


def open_openvino(name: str, threads: int) -> Runner:
    sys.modules["openvino_telemetry"] = None  # It would report each use to its maker.
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}

    def open_part(part: str) -> Part:
        path = folder_of(name, "openvino") / f"{part}.xml"
        compiled = openvino.Core().compile_model(path, "CPU", options)
        # A step reads the last one's outputs, which lie in its request. So two requests take turns.
        requests = [compiled.create_infer_request() for _ in range(2 if part == "step" else 1)]

        def run(*inputs: np.ndarray) -> list[np.ndarray]:
            requests.reverse()
            return list(requests[0].infer(inputs, share_inputs=True, share_outputs=True).to_tuple())

        return run

    return runner_of(name, open_part)


# ---- CTranslate2, which has its own loop ----


def open_ctranslate2(name: str, threads: int, weights: str) -> Runner:
    import ctranslate2

    settings, folder = settings_of(name), folder_of(name, "ctranslate2")
    options = {"compute_type": weights, "intra_threads": threads}

    def padded(prompts: np.ndarray, new: list[list[int]], count: int) -> np.ndarray:
        return np.hstack([prompts, [tokens + [settings["end"]] * (count - len(tokens)) for tokens in new]])

    if hub_models.MODELS[name].task == "transcribe":
        whisper, count = ctranslate2.models.Whisper(str(folder), **options), transcribed_count(settings)

        def transcribe(features: np.ndarray) -> np.ndarray:
            view = ctranslate2.StorageView.from_array(features)
            (result,) = whisper.generate(view, [settings["prompt"]], beam_size=1, max_length=2 * count)
            return padded(np.array([settings["prompt"]]), result.sequences_ids, count)

        return lambda case: partial(transcribe, *case.values())

    generator, count = ctranslate2.Generator(str(folder), **options), hub_models.NEW_TOKENS
    vocabulary = json.loads((folder / "vocabulary.json").read_text())

    def generate(prompts: np.ndarray, words: list[list[str]]) -> np.ndarray:
        results = generator.generate_batch(words, max_length=count, include_prompt_in_result=False)
        return padded(prompts, [result.sequences_ids[0] for result in results], count)

    def prepare(case: Feeds) -> Callable[[], object]:
        rows = zip(case["input_ids"], case["attention_mask"], strict=True)
        return partial(generate, case["input_ids"], [[vocabulary[i] for i in ids[mask > 0]] for ids, mask in rows])

    return prepare


class Way(NamedTuple):
    open: Callable[[str, int], Runner]
    tasks: set[str] = ALL
    conversion: str | None = None


WAYS = {
    "Flexor": Way(open_flexor),
    "Flexor int8": Way(partial(open_flexor, weights="int8")),
    "Flexor bfloat16": Way(partial(open_flexor, weights="bfloat16")),
    "TensorFlow": Way(partial(open_export, "TensorFlow: inline")),
    "XLA": Way(partial(open_export, "XLA: function")),
    "OpenVINO: from TensorFlow": Way(partial(open_export, "OpenVINO"), ALL - DECODERS),
    "OpenVINO: from PyTorch": Way(open_openvino, conversion="openvino"),
    **{
        f"{contestant}: {form}": Way(partial(open_onnx, form=form, weights=weights), tasks, f"onnx {form}")
        for contestant, weights in [("ONNX Runtime", "float32"), ("ONNX Runtime int8", "int8")]
        for form, tasks in [("plain", ALL), ("optimised", {"embed"}), ("fused", ALL)]
    },
    "PyTorch: eager": Way(partial(open_torch, onednn=False)),
    "PyTorch: oneDNN": Way(partial(open_torch, onednn=True)),
    "CTranslate2": Way(partial(open_ctranslate2, weights="float32"), DECODERS, "ctranslate2"),
    "CTranslate2 int8": Way(partial(open_ctranslate2, weights="int8"), DECODERS, "ctranslate2"),
}
