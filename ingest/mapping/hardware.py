"""GPUs, from the names that sources give them."""

import re

from ...catalog.digests import Json
from ...catalog.errors import Invalid
from .spelling import UNKNOWN

_ARCHITECTURES = {"B200": "sm_100", "GB200": "sm_100", "H200": "sm_90", "H100": "sm_90", "A100": "sm_80"}
_VENDORS = {
    "amd": re.compile(r"\b(amd|radeon|instinct|mi\d{2,3}[ax]?|gfx\w+)\b"),
    "intel": re.compile(r"\bintel\b"),
    "nvidia": re.compile(r"\b(nvidia|geforce|tesla|quadro|[rg]tx|(g?[abh]|[ltv])\d{1,3}[sg]?)\b"),
}
_SLOT = re.compile(r"(cuda|hip|xpu|gpu|unknown)?[: ]?\d{0,2}", re.IGNORECASE)
_WORDS = {word.lower(): word for word in ("NVIDIA", "GeForce", "PCIe", "Ada", "Arc", "Max", "Pro", "Ti")}


def names_a_model(name: str) -> bool:
    """`cuda:0` names a slot. Taken for a model, it would put every machine's results in one group."""
    return not _SLOT.fullmatch(name)


def hardware(name: str) -> Json:
    """As in KernelIndex, whose digests this must give, only a short code such as B200 has an architecture."""
    if (code := name.removeprefix("NVIDIA_")) in _ARCHITECTURES:
        return {"vendor": "nvidia", "product": f"NVIDIA {code}", "architecture": _ARCHITECTURES[code]}
    product = name.replace("_", " ")
    vendor = next((vendor for vendor, sign in _VENDORS.items() if sign.search(product.lower())), UNKNOWN)
    return {"vendor": vendor, "product": product, "architecture": UNKNOWN}


def typed_hardware(name: str) -> Json:
    """For names that people type: `h100`, `H100` and `Nvidia H100` are one GPU."""
    if not names_a_model(name):
        raise Invalid(f"{name!r} doesn't say which GPU it is. Write its model, such as NVIDIA H100.")
    product = re.sub(r"[^\W_]+", lambda word: _spelled(word[0].lower()), name)
    model = product.removeprefix("NVIDIA ")
    if model in _ARCHITECTURES:
        return hardware(model)
    found = hardware(product)
    maker = _spelled(found["vendor"])
    if found["vendor"] != UNKNOWN and maker not in product:
        found["product"] = f"{maker} {found['product']}"
    return found


def _spelled(word: str) -> str:
    return _WORDS.get(word) or (word.capitalize() if word.isalpha() and len(word) > 4 else word.upper())
