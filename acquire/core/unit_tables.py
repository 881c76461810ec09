"""The units of data, and the rates between them, from "Measuring dataset size in Machine Learning".

The rates are that text's estimates, good to an order of magnitude.
"""

from dataclasses import dataclass

RECORDS = "records"


@dataclass(frozen=True)
class Unit:
    name: str
    base: str  # the unit that it is an exact multiple of
    size: int = 1
    is_record: bool = False  # it counts whole records, such as images


@dataclass(frozen=True)
class Language:
    name: str
    words_per_token: str
    words_per_gb: int
    characters_per_word: int
    bytes_per_character: int
    words_per_hour: int | None = None
    words_per_syllable: str | None = None


LANGUAGES = {
    "en": Language("English", "0.75", 200_000_000, 5, 1, 13_680, "0.73"),
    "zh": Language("Mandarin Chinese", "1", 167_000_000, 2, 3, 9_480, "0.62"),
    "de": Language("German", "0.75", 167_000_000, 6, 1, 10_740, "0.59"),
    "es": Language("Spanish", "0.75", 200_000_000, 6, 1, 13_080, "0.41"),
    "ja": Language("Japanese", "1", 111_000_000, 3, 3, 11_580, "0.43"),
    "ko": Language("Korean", "1", 111_000_000, 3, 3),
}
AUDIO_HOURS_PER_GB = 16

TASKS = {
    "classification": "examples",
    "image-classification": "images",
    "image-captioning": "captions",
    "language-model": "words",
    "translation": "sentence pairs",
    "text-classification": "examples",
    "speech-recognition": "words",
    "reinforcement-learning": "timesteps",
}
TASK_ALIASES = {
    **dict.fromkeys(["regression", "tabular"], "classification"),
    **dict.fromkeys(["image", "images", "vision"], "image-classification"),
    **dict.fromkeys(["captioning", "captions"], "image-captioning"),
    **dict.fromkeys(["text", "text-generation", "lm", "llm", "predictive-language-model"], "language-model"),
    **dict.fromkeys(["language-modeling", "language-modelling"], "language-model"),
    **dict.fromkeys(["speech", "asr", "audio", "text-to-speech", "tts"], "speech-recognition"),
    "machine-translation": "translation",
    "rl": "reinforcement-learning",
}

SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "g": 10**9, "t": 10**12, "tn": 10**12}
SCALE_WORDS = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}


def _spellings() -> dict[str, Unit]:
    named = [
        *[(Unit(name, RECORDS, is_record=True), "") for name in (RECORDS, "rows", "samples", "items", "labels")],
        (Unit("examples", RECORDS, is_record=True), "training example"),
        (Unit("images", "images", is_record=True), "photo,picture"),
        (Unit("captions", "captions", is_record=True), "image caption pair"),
        (Unit("sentence pairs", "sentence pairs", is_record=True), "pair"),
        (Unit("timesteps", "timesteps", is_record=True), "time step,step"),
        (Unit("frames", "timesteps", is_record=True), ""),
        *[(Unit(name, name, is_record=True), "") for name in ("documents", "utterances", "clips", "episodes")],
        (Unit("words", "words"), ""),
        (Unit("tokens", "tokens"), "tok"),
        (Unit("syllables", "syllables"), ""),
        (Unit("characters", "characters"), "char"),
        (Unit("seconds", "seconds"), "s,sec"),
        (Unit("minutes", "seconds", 60), "min"),
        (Unit("hours", "seconds", 3600), "h,hr"),
        (Unit("days", "seconds", 86_400), ""),
        (Unit("bytes", "bytes"), ""),
    ]
    for power, prefix in enumerate(["kilo", "mega", "giga", "tera", "peta"], 1):
        letter = prefix[0].upper()
        named.append((Unit(f"{letter}B", "bytes", 1000**power), f"{prefix}byte"))
        named.append((Unit(f"{letter}iB", "bytes", 1024**power), f"{prefix[:2]}bibyte"))
        if power < 5:
            named.append((Unit(f"{letter}tok", "tokens", 1000**power), "btok" if letter == "G" else ""))
    spellings = {}
    for unit, others in named:
        for word in filter(None, [unit.name.lower().removesuffix("s"), *others.split(",")]):
            spellings[word] = spellings[word + "s"] = unit
    return spellings


UNITS = _spellings()
