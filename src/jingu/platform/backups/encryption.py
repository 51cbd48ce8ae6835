"""Encrypts a backup under a passphrase, as a stream.

The file is `MAGIC`, a 16-byte salt, and the ZIP under Cobblestone-256 (c2sp.org/chunked-encryption), with `MAGIC`
as its context. The key is scrypt (N=2^17, r=8, p=1) of the passphrase, in NFKC and UTF-8.
"""

from __future__ import annotations

import os
import unicodedata
from pathlib import Path
from typing import IO

from jingu.platform.errors import Invalid
from jingu.platform.store.base import BATCH_BYTES

MAGIC = b"jingu-encrypted-backup/1\n"
SHORTEST_PASSPHRASE = 12
_SALT_BYTES = 16
_HEADER_BYTES = 56
"""Cobblestone's own salt and its commitment to the key, which tells a wrong key from damaged content."""


def is_encrypted(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def encrypt(source: IO[bytes], target: IO[bytes], passphrase: str) -> None:
    from cryptography.cobblestone import Cobblestone256Encryptor

    salt = os.urandom(_SALT_BYTES)
    cipher = Cobblestone256Encryptor(_key(passphrase, salt), context=MAGIC)
    target.write(MAGIC + salt)
    while chunk := source.read(BATCH_BYTES):
        target.write(cipher.update(chunk))
    target.write(cipher.finalize())


def decrypt(path: Path, target: IO[bytes], passphrase: str) -> None:
    """Writes the ZIP to `target`, or raises `Invalid`."""
    from cryptography.cobblestone import Cobblestone256Decryptor
    from cryptography.exceptions import InvalidTag

    if not passphrase:
        raise Invalid(f"{path} is encrypted. Set JINGU_BACKUP_PASSPHRASE, or run this in a terminal.")
    with path.open("rb") as source:
        source.seek(len(MAGIC))
        cipher = Cobblestone256Decryptor(_key(passphrase, source.read(_SALT_BYTES)), context=MAGIC)
        try:
            target.write(cipher.update(source.read(_HEADER_BYTES)))
        except InvalidTag:
            raise Invalid(f"The passphrase is wrong for {path}, or its first bytes are damaged.") from None
        try:
            while chunk := source.read(BATCH_BYTES):
                target.write(cipher.update(chunk))
            target.write(cipher.finalize())
        except InvalidTag:
            raise Invalid(f"{path} was cut short or altered. Use another copy.") from None


def _key(passphrase: str, salt: bytes) -> bytes:
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    typed = unicodedata.normalize("NFKC", passphrase).encode("utf-8", "surrogateescape")
    return Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed)
