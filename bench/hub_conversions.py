"""Converts the transformers suite's PyTorch models for the peers, once. Each conversion fills a folder."""

import hashlib
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import hub_models
import race

OPSET = 17  # the one that ONNX Runtime's transformer optimiser is written for


def describe(name: str, folder: Path) -> None:
    """What a loop around a decoder's step must know, so that its process needs no transformers."""
    transformers, repository = hub_models.import_transformers("TORCH"), hub_models.MODELS[name].repository
    config = transformers.AutoConfig.from_pretrained(repository)
    heads = config.num_attention_heads
    settings = {"layers": config.num_hidden_layers, "heads": heads, "head_size": config.hidden_size // heads}
    settings |= {"end": config.eos_token_id, "suppressed": [], "suppressed_first": []}
    if hub_models.MODELS[name].task == "generate":  # A step reads every weight but the table of positions.
        settings["unread_bytes"] = 4 * config.max_position_embeddings * config.hidden_size
    else:
        forced = transformers.WhisperProcessor.from_pretrained(repository).get_decoder_prompt_ids("transcribe", "en")
        settings["prompt"] = [config.decoder_start_token_id, *(token for _, token in forced)]
        settings |= {"suppressed": config.suppress_tokens, "suppressed_first": config.begin_suppress_tokens}
    (folder / "settings.json").write_text(json.dumps(settings))


def to_openvino(name: str, folder: Path) -> None:
    sys.modules["openvino_telemetry"] = None  # It would report each use to its maker.
    import hub_torch
    import openvino
    import torch

    for part, network in hub_torch.networks_of(name).items():
        shapes = [
            [-1 if axis in network.open_axes.get(key, {}) else size for axis, size in enumerate(x.shape)]
            for key, x in network.inputs.items()
        ]
        # OpenVINO calls torch.jit.trace, which PyTorch 2.16 has made private.
        with torch.no_grad(), mock.patch.object(torch.jit, "trace", torch.jit._trace.trace, create=True):
            model = openvino.convert_model(network.module, example_input=tuple(network.inputs.values()), input=shapes)
        for port, key in zip(model.inputs + model.outputs, [*network.inputs, *network.outputs], strict=True):
            port.tensor.set_names({key})
        openvino.save_model(model, folder / f"{part}.xml", compress_to_fp16=False)


def multi_head_attention(heads: int) -> Callable:
    """Exports scaled_dot_product_attention as ONNX Runtime's fused op, whose queries are [batch, time, width]."""
    import torch

    def export(graph, query, keys, values, bias, dropout, is_causal, scale, is_grouped):
        def reshaped(x, *sizes):
            return graph.op("Reshape", x, graph.op("Constant", value_t=torch.tensor(sizes)))

        absent = graph.op("prim::Constant")
        absent.setType(torch._C.OptionalType.ofTensor())
        rows = reshaped(graph.op("Transpose", query, perm_i=[0, 2, 1, 3]), 0, 0, -1)
        inputs = [rows, keys, values, *([] if bias.node().mustBeNone() else [absent, absent, bias])]
        options = {} if scale.node().mustBeNone() else {"scale_f": float(scale.node().t("value"))}
        mixed = graph.op("com.microsoft::MultiHeadAttention", *inputs, num_heads_i=heads, **options)
        mixed.setType(query.type().with_sizes([None] * 3))
        return graph.op("Transpose", reshaped(mixed, 0, 0, heads, -1), perm_i=[0, 2, 1, 3])

    return export


def to_onnx(name: str, folder: Path, form: str) -> None:
    """Each part in float32, and with its products dynamically quantised to int8.

    The forms: "plain" leaves fusing to the session; "optimised" goes through the transformer optimiser, which finds
    attention in BERT alone; "fused" is exported with MultiHeadAttention.
    """
    import hub_torch
    import onnx
    import torch
    from onnxruntime import quantization
    from onnxruntime.transformers import optimizer

    config = hub_torch.transformers.AutoConfig.from_pretrained(hub_models.MODELS[name].repository)
    if form == "fused":
        exporter = multi_head_attention(config.num_attention_heads)
        torch.onnx.register_custom_op_symbolic("aten::scaled_dot_product_attention", exporter, OPSET)
    for part, network in hub_torch.networks_of(name, "sdpa" if form == "fused" else "eager").items():
        path, inputs = str(folder / f"{part}.float32.onnx"), tuple(network.inputs.values())
        names = {"input_names": list(network.inputs), "output_names": network.outputs}
        torch.onnx.export(
            network.module, inputs, path, dynamo=False, opset_version=OPSET, dynamic_axes=network.open_axes, **names
        )
        if form == "optimised":
            optimised = optimizer.optimize_model(path, "bert", config.num_attention_heads, config.hidden_size)
            if optimised.get_fused_operator_statistics()["Attention"] != config.num_hidden_layers:
                raise race.HarnessError(f"ONNX Runtime's optimiser has not fused all the attention of {name}")
            optimised.save_model_to_file(path)
        quantization.quantize_dynamic(
            path,
            folder / f"{part}.int8.onnx",
            ["MatMul", "Attention"],
            per_channel=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


def to_ctranslate2(name: str, folder: Path) -> None:
    """It narrows the weights as it loads them."""
    hub_models.import_transformers("TORCH")
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(hub_models.MODELS[name].repository).convert(str(folder), force=True)


CONVERSIONS = {
    "settings": describe,
    "openvino": to_openvino,
    "ctranslate2": to_ctranslate2,
    **{f"onnx {form}": partial(to_onnx, form=form) for form in ("plain", "optimised", "fused")},
}


def folder_of(name: str, conversion: str) -> Path:
    """Named for all that a conversion depends on."""
    sources = Path(__file__), race.HERE / "hub_torch.py", race.HERE.parent / "requirements-bench.txt"
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
    return hub_models.FOLDER / f"converted-{digest}" / name / conversion


def convert(name: str, conversion: str) -> None:
    """In a worker."""
    folder = folder_of(name, conversion)
    unfinished = folder.with_suffix(".part")
    unfinished.mkdir(parents=True, exist_ok=True)
    CONVERSIONS[conversion](name, unfinished)
    unfinished.rename(folder)
