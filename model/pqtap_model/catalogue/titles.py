"""Algorithms' names in print, such as ML-DSA-65."""

import re

from pqtap_model.catalogue.tables import Algorithm

# The first that matches a whole name rewrites it.
_FORMS = {
    r"MLKEM(\d+)": "ML-KEM-{0}",
    r"mldsa(\d+)": "ML-DSA-{0}",
    r"slhdsa_(\w+)_(\w+)": "SLH-DSA-{upper[0]}-{1}",
    r"rsa:(\d+)": "RSA-{0}",
    r"ecdsa_p(\d+)": "ECDSA P-{0}",
    r"kyber90s(\d+)": "Kyber{0}-90s",
    r"dilithium(\d)_aes": "Dilithium{0}-AES",
    r"(?:ed|kyber|dilithium|mayo)\d+|saber": "{title}",
    r"(light|fire)saber": "{capital[0]}Saber",
    r"falcon(\d+)": "Falcon-{0}",
    r"(hqc|bike)(\w+)": "{upper[0]}-{upper[1]}",
    r"frodo(\d+)(\w+)": "FrodoKEM-{0}-{upper[1]}",
    r"(sike|sidh)(\w+)": "{upper[0]}{1}",
    r"ntru_(\w+)": "NTRU-{upper[0]}",
    r"sphincs(haraka)(\d{3}[fs])(\w+)": "SPHINCS+-Haraka-{1}-{2}",
    r"sphincs(\w+)(\d{3}[fs])(\w+)": "SPHINCS+-{upper[0]}-{1}-{2}",
    r"CROSS(rsdpg?)(\d+)(\w+)": "CROSS-{upper[0]}-{1}-{2}",
    r"OV_([IVsp]+)": "UOV-{0}",
    r"OV_([IVsp]+)_(pkc)": "UOV-{0}-pkc",
    r"OV_([IVsp]+)_(pkc_skc)": "UOV-{0}-pkc-skc",
    r"rainbow([IV]+)classic": "Rainbow-{0}",
    r"picnic(\d?)(l\d)(\w*)": "Picnic{0}-{upper[1]}{upper[2]}",
}


def title(entry: Algorithm) -> str:
    """As its specification spells it."""
    if entry.classical and entry.post_quantum and "_" in entry.name:  # The others have IANA's names.
        return f"{title(entry.classical).removeprefix('ECDSA ')}/{title(entry.post_quantum)}"
    for pattern, form in _FORMS.items():
        if match := re.fullmatch(pattern, entry.name):
            parts = match.groups()
            upper, capital = ([change(part) for part in parts] for change in (str.upper, str.title))
            return form.format(*parts, upper=upper, capital=capital, title=entry.name.capitalize())
    return entry.name
