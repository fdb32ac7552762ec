"""The transformers suite's models, which it exports from Hugging Face's hub with open batch and length.

Each becomes a folder as workloads.py describes, whose cases also have TensorFlow's answers, under `out/NAME`.
"""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from race import CACHE
from workloads import Feeds

SENTENCES = [
    "The service was slow, but the food was wonderful.",
    "I would not watch this film again.",
    "Studies have shown that owning a dog is good for you, and that people who walk every day live longer.",
    "It works.",
    "The committee met on Tuesday to discuss the budget for the coming year, and after a long debate it agreed to "
    "postpone the decision until the figures for the last quarter were known.",
    "Where is the nearest railway station?",
    "A small engine runs the graph on two cores.",
    "The weather in the mountains changes quickly in spring.",
]
TEXTS = {"1x13": SENTENCES[:1], "8x38 padded": SENTENCES, "4x109": [" ".join(SENTENCES)] * 4}
PROMPTS = {"batch 1": ["The best way to learn a language is"], "batch 4": SENTENCES[:4]}
NEW_TOKENS = 24
FIRST_TOKEN = "first_token"  # a generator's second signature, which gives the cost of the prompt


class Model(NamedTuple):
    repository: str
    task: str
    rows: list[str]


MODELS = {
    "MiniLM": Model("sentence-transformers/all-MiniLM-L6-v2", "embed", list(TEXTS)),
    "DistilBERT": Model("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "classify", list(TEXTS)),
    "ViT-base": Model("google/vit-base-patch16-224", "label", ["1 image"]),
    "distilgpt2": Model("distilbert/distilgpt2", "generate", list(PROMPTS)),
    "whisper-tiny": Model("openai/whisper-tiny", "transcribe", ["30 s"]),
}

# A change to this file makes the models again.
FOLDER = CACHE / f"hub-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"

# The model, a function for each signature, and the inputs of each row.
Parts = tuple[Any, dict[str, Callable], list[Feeds]]


def import_transformers(framework: str) -> Any:
    """It would import every framework that is installed. So a process has one: "TF" or "TORCH"."""
    os.environ |= {f"USE_{each}": str(int(each == framework)) for each in ("TF", "TORCH", "FLAX")}
    os.environ |= {"TF_USE_LEGACY_KERAS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    import transformers

    return transformers


def import_for_tensorflow() -> Any:
    """transformers 4.57 iterates over a safetensors archive, which is not iterable. So it is given a dict."""
    transformers = import_transformers("TF")
    from transformers import modeling_tf_pytorch_utils as weights

    load = weights.load_pytorch_state_dict_in_tf2_model

    def load_as_dict(model, archive, **options):
        return load(model, {name: archive.get_tensor(name) for name in list(archive.keys())}, **options)

    weights.load_pytorch_state_dict_in_tf2_model = load_as_dict
    return transformers


def tokenise(transformers: Any, repository: str, batches: dict[str, list[str]], side: str = "right") -> list[Feeds]:
    tokeniser = transformers.AutoTokenizer.from_pretrained(repository, padding_side=side)
    tokeniser.pad_token = tokeniser.pad_token or tokeniser.eos_token
    encoded = [tokeniser(batch, padding=True, return_tensors="np") for batch in batches.values()]
    return [{name: each[name].astype("int32") for name in ("input_ids", "attention_mask")} for each in encoded]


def embed(transformers: Any, repository: str) -> Parts:
    import tensorflow as tf

    model = transformers.TFAutoModel.from_pretrained(repository)

    def serve(input_ids, attention_mask):
        states = model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = tf.cast(attention_mask, tf.float32)[..., None]
        mean = tf.reduce_sum(states * mask, 1) / tf.maximum(tf.reduce_sum(mask, 1), 1e-9)
        return {"embedding": tf.math.l2_normalize(mean, -1)}

    return model, {"serving_default": serve}, tokenise(transformers, repository, TEXTS)


def classify(transformers: Any, repository: str) -> Parts:
    model = transformers.TFAutoModelForSequenceClassification.from_pretrained(repository)

    def serve(input_ids, attention_mask):
        return {"logits": model(input_ids=input_ids, attention_mask=attention_mask).logits}

    return model, {"serving_default": serve}, tokenise(transformers, repository, TEXTS)


def label(transformers: Any, repository: str) -> Parts:
    model = transformers.TFAutoModelForImageClassification.from_pretrained(repository)

    def serve(pixel_values):
        return {"logits": model(pixel_values=pixel_values).logits}

    image = np.random.default_rng(0).uniform(-1, 1, (1, 3, 224, 224)).astype("float32")
    return model, {"serving_default": serve}, [{"pixel_values": image}]


def generate(transformers: Any, repository: str) -> Parts:
    model = transformers.TFAutoModelForCausalLM.from_pretrained(repository)
    options = {"do_sample": False, "use_cache": True, "pad_token_id": model.config.eos_token_id}

    def generator(count: int) -> Callable:
        def serve(input_ids, attention_mask):
            tokens = model.generate(input_ids=input_ids, attention_mask=attention_mask, max_new_tokens=count, **options)
            return {"sequences": tokens}

        return serve

    functions = {"serving_default": generator(NEW_TOKENS), FIRST_TOKEN: generator(1)}
    return model, functions, tokenise(transformers, repository, PROMPTS, "left")


def transcribe(transformers: Any, repository: str) -> Parts:
    model = transformers.TFWhisperForConditionalGeneration.from_pretrained(repository)
    processor = transformers.WhisperProcessor.from_pretrained(repository)
    prompt = list(map(list, processor.get_decoder_prompt_ids(language="en", task="transcribe")))

    def serve(input_features):
        return {"sequences": model.generate(input_features, max_new_tokens=NEW_TOKENS, forced_decoder_ids=prompt)}

    time = np.arange(5 * 16000) / 16000
    sound = 0.3 * np.sin(2 * np.pi * 140 * time * (1 + time / 9)) * (np.sin(2 * np.pi * 3 * time) > 0)
    features = np.asarray(processor([sound], sampling_rate=16000).input_features, "float32")
    return model, {"serving_default": serve}, [{"input_features": features}]


# What makes each task's parts, and how many leading axes of its inputs are open. Whisper cannot trace an open batch.
TASKS = {
    "embed": (embed, 2),
    "classify": (classify, 2),
    "label": (label, 1),
    "generate": (generate, 2),
    "transcribe": (transcribe, 0),
}


def export(name: str) -> None:
    """In a worker."""
    transformers = import_for_tensorflow()
    import tensorflow as tf

    make, open_axes = TASKS[MODELS[name].task]
    model, functions, cases = make(transformers, MODELS[name].repository)
    specs = {key: tf.TensorSpec((None,) * open_axes + x.shape[open_axes:], x.dtype, key) for key, x in cases[0].items()}
    signatures = {key: tf.function(function).get_concrete_function(**specs) for key, function in functions.items()}
    module, unfinished = tf.Module(), FOLDER / f"{name}.part"
    module.weights = list(model.weights)  # Tracking the Keras model would trace each layer again.
    tf.saved_model.save(module, str(unfinished / "model"), signatures)
    for index, case in enumerate(cases):
        outputs = signatures["serving_default"](**{key: tf.constant(x) for key, x in case.items()})
        arrays = {f"in/{key}": x for key, x in case.items()} | {f"out/{key}": y.numpy() for key, y in outputs.items()}
        np.savez(unfinished / f"case{index}.npz", **arrays)
    about = {"signature": "serving_default", "tags": ["serve"], "inputs": list(specs), "outputs": list(outputs)}
    (unfinished / "about.json").write_text(json.dumps(about))
    unfinished.rename(FOLDER / name)
