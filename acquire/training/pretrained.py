"""Finds a pretrained model, on the Hugging Face hub or in a folder, and runs it on text, images or audio."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from acquire.core import media
from acquire.core.errors import InputError
from acquire.core.media import File, Medium
from acquire.training.media import digest

# Small enough for a laptop's cores, and openly licensed.
SUGGESTED: dict[Medium, str] = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "images": "facebook/dinov2-small",
    "audio": "openai/whisper-tiny",
}
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LIBRARIES = ("huggingface_hub", "transformers", "sentence_transformers")
RECIPE = 2  # goes up when the same model would give a record another vector, so that kept ones are not mixed in
# What these families' model cards ask for before a text that is to be classified. Their files do not say so.
_PREFIXES = {r"(multilingual-)?e5-(small|base|large)(-v2)?": "query: ", r"nomic-embed-text-.*": "classification: "}
_WINDOW = 30  # seconds of audio at a time: Whisper takes no more, and other models' memory grows with its square
_Run = Callable[[Sequence[Any]], np.ndarray]


def is_installed() -> bool:
    """Whether the `encoders` extra is there."""
    return all(map(find_spec, _LIBRARIES))


@dataclass(frozen=True)
class Pretrained:
    """One version of one model. It is loaded only when something has to be encoded."""

    name: str  # on the hub, or the absolute path of its folder
    version: str  # the hub's commit, or a digest of the folder
    is_folder: bool

    def find_file(self, name: str) -> Path | None:
        if self.is_folder:
            return path if (path := Path(self.name, name)).is_file() else None
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        try:
            return Path(hf_hub_download(self.name, name, revision=self.version))
        except EntryNotFoundError:
            return None

    def encode(self, items: Sequence[File], medium: Medium) -> np.ndarray:
        """A vector of length 1 for each text, image or recording."""
        try:
            vectors = np.asarray(_load(self, medium)(items), dtype=np.float32)
        except InputError:
            raise
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")[:200]
            raise InputError(
                f'encoder "{self.name}" cannot be used on {medium}: {cause}. '
                f'Name a model of {medium}, such as "{SUGGESTED[medium]}".'
            ) from error
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def find(name: str, folder: Path) -> Pretrained:
    """The model in the folder `name`, which is relative to `folder`, or else the hub's: "name" or "name@revision"."""
    if not is_installed():
        raise InputError(
            f'encoder "{name}" needs the "encoders" extra. Where you installed acquire from, run: '
            'pip install ".[encoders]"'
        )
    if version := _folder_digest(name, folder):
        return Pretrained(str(_place(name, folder).resolve()), version, is_folder=True)
    if name.startswith((".", "~")) or Path(name).is_absolute():
        raise InputError(f"encoder: {_place(name, folder)} is not a folder. Name the folder that holds the model.")
    name, _, revision = name.partition("@")
    return Pretrained(name, _commit(name, revision or None), is_folder=False)


def _folder_digest(name: str, folder: Path) -> str | None:
    """Stands for the content of a model's folder; None if `name` is no folder."""
    if not (place := _place(name, folder)).is_dir():
        return None
    files = (path for path in sorted(place.rglob("*")) if path.is_file())
    shown = (path for path in files if not any(part.startswith(".") for part in path.relative_to(place).parts))
    return hashlib.sha256(b"".join(digest(str(path)) for path in shown)).hexdigest()


def _place(name: str, folder: Path) -> Path:
    return folder / Path(name).expanduser()


@cache
def _commit(name: str, revision: str | None) -> str:
    """Vectors of two versions of a model must never be mixed. With no network, this is the version last downloaded."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:
        written = f"{name}@{revision}" if revision else name
        raise InputError(
            f'encoder "{written}" is not a folder, and the Hugging Face hub gave no model of that name. Check the name '
            f'(one that exists is "{SUGGESTED["text"]}"), your connection and, for a private model, HF_TOKEN.'
        ) from error


@lru_cache(maxsize=2)
def _load(model: Pretrained, medium: Medium) -> _Run:
    if medium == "text" and (quick := _quick_text(model)):
        return quick
    options = {"revision": None if model.is_folder else model.version, "trust_remote_code": False}
    with _quietly():
        return {"text": _text, "images": _images, "audio": _audio}[medium](model.name, options)


def _quick_text(model: Pretrained) -> _Run | None:
    """None where the model's own library will have to do, or has a GPU to do it on."""
    import torch

    from acquire.training import bert

    if torch.accelerator.current_accelerator(check_available=True) or not (encode := bert.load(model.find_file)):
        return None
    prefix = _prefix(model.name, {}) or ""
    return lambda texts: encode([prefix + text for text in texts])


def _text(name: str, options: dict[str, Any]) -> _Run:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, **options)
    _require("text", model.modalities)
    prefix = _prefix(name, model.prompts)
    return lambda texts: model.encode(list(texts), prompt=prefix, show_progress_bar=False)


def _prefix(name: str, prompts: dict[str, str]) -> str | None:
    """None leaves it to the model's own default."""
    if own := prompts.get("classification") or prompts.get("Classification"):
        return own
    return next((prefix for family, prefix in _PREFIXES.items() if re.fullmatch(family, Path(name).name)), None)


def _images(name: str, options: dict[str, Any]) -> _Run:
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor

    model = _transformer(name, options, "image")
    prepare = AutoImageProcessor.from_pretrained(name, **options)
    size = prepare(Image.new("RGB", (512, 512)), return_tensors="pt")["pixel_values"].shape[:-3:-1]
    has_class_token = any(key.endswith("cls_token") for key, _ in model.named_parameters())

    @torch.inference_mode()
    def run(files: Sequence[File]) -> np.ndarray:
        # Left to itself, the processor would keep only the middle of each image.
        images = [media.read_image(file, max(size)).resize(size, reducing_gap=3) for file in files]
        inputs = prepare(images, do_resize=False, do_center_crop=False, return_tensors="pt").to(model.device)
        if hasattr(model, "get_image_features"):  # a model of both images and text, such as CLIP
            return model.get_image_features(**inputs).pooler_output.cpu().numpy()
        # `pooler_output` will not do: a checkpoint that was trained to classify leaves the pooler's weights random.
        states = model(**inputs).last_hidden_state.cpu().numpy()
        if states.ndim == 4:
            return states.mean(axis=(2, 3))
        return states[:, 0] if has_class_token else states.mean(axis=1)

    return run


def _audio(name: str, options: dict[str, Any]) -> _Run:
    import torch
    from scipy.signal import resample_poly
    from transformers import AutoFeatureExtractor

    model = _transformer(name, options, "audio")
    listen = model.get_encoder() if model.config.is_encoder_decoder else model
    prepare = AutoFeatureExtractor.from_pretrained(name, **options)
    rate = prepare.sampling_rate

    @torch.inference_mode()
    def frames(sound: np.ndarray) -> np.ndarray:
        sound = np.pad(sound, (0, max(0, rate // 10 - len(sound))))
        inputs = prepare(sound, sampling_rate=rate, return_tensors="pt").to(model.device)
        states = listen(**inputs).last_hidden_state[0].cpu().numpy()
        padded = getattr(prepare, "n_samples", len(sound))  # Whisper fills its window with silence
        return states[: max(1, len(states) * len(sound) // padded)]

    def mean_frame(file: File) -> np.ndarray:
        samples, its_rate = media.read_audio(file)
        sound = resample_poly(samples, rate, its_rate)
        windows = np.array_split(sound, -(-len(sound) // (_WINDOW * rate)))
        return np.concatenate([frames(window) for window in windows]).mean(axis=0)

    # One recording at a time: padding in a batch would make its vector depend on the others.
    return lambda files: np.array([mean_frame(file) for file in files])


def _transformer(name: str, options: dict[str, Any], modality: str) -> Any:
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(name, dtype=torch.float32, **options)
    _require(modality, model.input_modalities)
    return model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")


def _require(modality: str, modalities: Any) -> None:
    if modality not in modalities:
        raise ValueError(f"it takes {modalities if isinstance(modalities, str) else modalities[0]} input")


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading prints a table of the weights that an encoder has no use for."""
    from transformers.utils import logging

    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
