"""The transformers suite's models as PyTorch modules, which PyTorch runs and OpenVINO and ONNX Runtime convert.

An encoder is transformers' own. A decoder's step is written out over transformers' layers, so that its cache is plain
tensors, which any engine takes, and so that only the last position gets logits.
"""

from typing import Any, NamedTuple

import hub_models
import torch
from torch import Tensor, nn
from torch.nn import functional

transformers = hub_models.import_transformers("TORCH")


class Network(NamedTuple):
    module: nn.Module
    inputs: dict[str, Tensor]  # to trace it with
    outputs: list[str]
    open_axes: dict[str, dict[int, str]]


class Embedder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask[..., None].float()
        return functional.normalize((states * mask).sum(1) / mask.sum(1).clamp(min=1e-9))


class Classifier(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(*inputs).logits


def heads_of(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(2, (heads, -1)).transpose(1, 2)


def attend(query: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.scaled_dot_product_attention(query, keys, values, bias).transpose(1, 2).flatten(2)


def as_linear(layer: Any) -> nn.Linear:
    """GPT-2's dense layers keep their weights transposed."""
    linear = nn.Linear(*layer.weight.shape, device="meta")
    linear.weight, linear.bias = nn.Parameter(layer.weight.T.contiguous()), layer.bias
    return linear


class Gpt2Step(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.heads = model, model.config.n_head
        for block in model.transformer.h:
            block.attn.c_attn, block.attn.c_proj = as_linear(block.attn.c_attn), as_linear(block.attn.c_proj)
            block.mlp.c_fc, block.mlp.c_proj = as_linear(block.mlp.c_fc), as_linear(block.mlp.c_proj)
            block.mlp.act = nn.GELU("tanh")

    def forward(self, tokens: Tensor, positions: Tensor, bias: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        decoder, present = self.model.transformer, []
        x = decoder.wte(tokens) + decoder.wpe(positions)
        for index, block in enumerate(decoder.h):
            parts = block.attn.c_attn(block.ln_1(x)).split(block.attn.embed_dim, 2)
            query, *rows = (heads_of(part, self.heads) for part in parts)
            present += [torch.cat(pair, 2) for pair in zip(past[2 * index :], rows, strict=False)]
            x = x + block.attn.c_proj(attend(query, *present[-2:], bias))
            x = x + block.mlp(block.ln_2(x))
        return self.model.lm_head(decoder.ln_f(x[:, -1])), *present


def keys_and_values(attention: Any, x: Tensor) -> list[Tensor]:
    return [heads_of(project(x), attention.num_heads) for project in (attention.k_proj, attention.v_proj)]


class WhisperEncoder(nn.Module):
    """Gives the keys and values that each of the decoder's layers attends to."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model.model.encoder
        self.attentions = nn.ModuleList(layer.encoder_attn for layer in model.model.decoder.layers)

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        states = self.encoder(features).last_hidden_state
        return tuple(x.contiguous() for attention in self.attentions for x in keys_and_values(attention, states))


class WhisperStep(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.decoder, self.head, self.heads = model.model.decoder, model.proj_out, model.config.decoder_attention_heads

    def forward(self, tokens: Tensor, positions: Tensor, bias: Tensor, *cache: Tensor) -> tuple[Tensor, ...]:
        past, heard, present = cache[: len(cache) // 2], cache[len(cache) // 2 :], []
        x = self.decoder.embed_tokens(tokens) + functional.embedding(positions, self.decoder.embed_positions.weight)
        for index, layer in enumerate(self.decoder.layers):
            own, cross, y = layer.self_attn, layer.encoder_attn, layer.self_attn_layer_norm(x)
            present += [torch.cat(pair, 2) for pair in zip(past[2 * index :], keys_and_values(own, y), strict=False)]
            x = x + own.out_proj(attend(heads_of(own.q_proj(y), self.heads), *present[-2:], bias))
            query = heads_of(cross.q_proj(layer.encoder_attn_layer_norm(x)), self.heads)
            x = x + cross.out_proj(attend(query, *heard[2 * index : 2 * index + 2]))
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.head(self.decoder.layer_norm(x[:, -1])), *present


def text_network(module: nn.Module) -> Network:
    mask = torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
    inputs = {"input_ids": mask * 100, "attention_mask": mask}
    return Network(module, inputs, ["result"], {name: {0: "batch", 1: "time"} for name in inputs})


def step_network(module: nn.Module, config: Any, heard: dict[str, Tensor]) -> Network:
    """With nothing `heard`, its batch is open."""
    batch, heads, names = 1 if heard else 2, config.num_attention_heads, range(2 * config.num_hidden_layers)
    tokens = {name: torch.ones(batch, 3, dtype=torch.int64) for name in ("tokens", "positions")}
    past = {f"past{name}": torch.zeros(batch, heads, 4, config.hidden_size // heads) for name in names}
    axes = dict.fromkeys(tokens, {1: "new"}) | {"bias": {2: "new", 3: "all"}} | dict.fromkeys(past, {2: "old"})
    return Network(
        module,
        tokens | {"bias": torch.zeros(batch, 1, 3, 7)} | past | heard,
        ["logits", *(f"present{name}" for name in names)],
        {name: each | ({} if heard else {0: "batch"}) for name, each in axes.items()},
    )


def networks_of(name: str, attention: str = "sdpa") -> dict[str, Network]:
    """An "encoder", a decoder's "step", or both."""
    repository, task, _ = hub_models.MODELS[name]

    def load(kind: Any, **options: object) -> Any:
        return kind.from_pretrained(repository, attn_implementation=attention, **options).eval()

    if task == "embed":
        return {"encoder": text_network(Embedder(load(transformers.AutoModel, add_pooling_layer=False)).eval())}
    if task == "classify":
        return {"encoder": text_network(Classifier(load(transformers.AutoModelForSequenceClassification)).eval())}
    if task == "label":
        module = Classifier(load(transformers.AutoModelForImageClassification)).eval()
        return {"encoder": Network(module, {"pixel_values": torch.zeros(1, 3, 224, 224)}, ["result"], {})}
    if task == "generate":
        model = load(transformers.AutoModelForCausalLM)
        return {"step": step_network(Gpt2Step(model).eval(), model.config, {})}
    model = load(transformers.WhisperForConditionalGeneration)
    config, features = model.config, {"features": torch.zeros(1, model.config.num_mel_bins, 3000)}
    shape = 1, config.num_attention_heads, config.max_source_positions, config.d_model // config.num_attention_heads
    heard = {f"heard{index}": torch.zeros(shape) for index in range(2 * config.decoder_layers)}
    return {
        "encoder": Network(WhisperEncoder(model).eval(), features, list(heard), {}),
        "step": step_network(WhisperStep(model).eval(), config, heard),
    }
